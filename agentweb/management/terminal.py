"""What the commands for administrators share."""

import io
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError

from agentweb.actions.errors import Declined

# Control characters, line separators, and the marks that reorder text.
_CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """A server's or a user's words, unable to move the cursor or to forge a line."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def refusal(*lines: str) -> CommandError:
    return CommandError("\n".join(map(printable, lines)))


class Command(BaseCommand):
    """Writes UTF-8 on every system, and turns an action's refusal into a message and status 1."""

    requires_system_checks = ()

    def execute(self, *args: Any, **options: Any) -> Any:
        for stream in () if options.get("stdout") else (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
        try:
            return super().execute(*args, **options)
        except Declined as error:
            raise refusal(str(error)) from error
        except ValidationError as error:
            raise refusal(*error.messages) from error

    def say(self, *lines: str) -> None:
        for line in lines:
            self.stdout.write(printable(line))

    def warn(self, *lines: str) -> None:
        for line in lines:
            self.stderr.write(f"Warning: {printable(line)}", self.style.WARNING)

    def table(self, rows: Iterable[Sequence[str]]) -> None:
        cells = [[printable(cell) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for row in cells:
            self.stdout.write("  ".join(map(str.ljust, row, widths)).rstrip())
