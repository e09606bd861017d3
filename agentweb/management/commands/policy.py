import io
import json
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from agentweb.actions.policy_file import InvalidPolicy, apply_policy
from agentweb.management import terminal
from agentweb.policy.file import export_policy

MOST_BYTES = 2_000_000


class Command(terminal.Command):
    help = "Replace the grants and rules with a TOML file's, or print them as one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        apply = verbs.add_parser("apply", help="replace the whole policy, and show what changes")
        apply.add_argument("file", help="a path, or - for standard input")
        apply.add_argument("--dry-run", action="store_true", help="show it, but change nothing")
        verbs.add_parser("export", help="print the policy")

    def handle(self, *, verb: str, **options: Any) -> None:
        if verb == "export":
            self.stdout.write(export_policy(), ending="")
        else:
            self._apply(options["file"], dry_run=options["dry_run"])

    def _apply(self, file: str, *, dry_run: bool) -> None:
        try:
            applied = apply_policy(_read(file), actor=None, dry_run=dry_run)
        except InvalidPolicy as error:
            raise terminal.refusal(f"{file}: nothing was changed.", *error.errors) from error
        self.say(*applied.changes)
        self.warn(*applied.warnings)
        if not applied.changes:
            self.say("Nothing changes: the policy is already as the file says.")
        elif dry_run:
            self.say("This was a dry run: nothing was changed.")
        else:
            self.say(f"Applied. Changes: {len(applied.changes):,}.")


def _read(file: str) -> str:
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as source:
            data = source.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise InvalidPolicy([f"It is larger than {MOST_BYTES // 1_000_000} MB."])
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except OSError as error:
        raise InvalidPolicy([f"{error.strerror}."]) from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidPolicy([f"Line {line} is not UTF-8. Save the file as UTF-8."]) from error
