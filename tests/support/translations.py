"""Collects the marked strings into the Chinese catalogue, and compiles it. Needs GNU gettext.

Run `python -m tests.support.translations`, translate what it lists, and run it again.
"""

import ast
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCES = ("agentweb", "templates", "tools")
CATALOGUE = ROOT / "agentweb/locale/zh_Hans/LC_MESSAGES/django.po"
# django-axes has no Chinese, and its pages are part of our admin.
BORROWED = (
    *("access attempt", "access attempts", "access failure", "access failures", "access log"),
    *("access logs", "Access lock out", "Attempt Remaining", "Attempt Time", "Failed Logins"),
    *("Clean up expired attempts", "Form Data", "GET Data", "IP Address", "Locked Out"),
    *("Logout Time", "Meta Data", "Path", "POST Data", "User Agent", "Username"),
)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, **options)
    if done.returncode:
        raise RuntimeError((done.stdout + done.stderr).decode())
    return done.stdout


def calls_in_f_strings(directory):
    """Before version 0.23, xgettext does not look inside an f-string."""
    for path in sorted(directory.rglob("*.py")):
        for field in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(field, ast.FormattedValue):
                calls = (node for node in ast.walk(field) if isinstance(node, ast.Call))
                yield from map(ast.unparse, calls)


def collected(root=ROOT, catalogue=CATALOGUE):
    """The catalogue, with exactly the strings that are marked in the source now."""
    # makemessages walks, and writes into, the directory that it runs in, so it gets a copy.
    with tempfile.TemporaryDirectory() as directory:
        copy = Path(directory)
        for source in SOURCES:
            skipped = shutil.ignore_patterns("__pycache__", "locale", "migrations")
            shutil.copytree(root / source, copy / source, ignore=skipped)
        more = [*calls_in_f_strings(copy), *(f"_({text!r})" for text in BORROWED)]
        (copy / "more.py").write_text("\n".join(more), "utf-8")
        merged = copy / "locale/zh_Hans/LC_MESSAGES/django.po"
        merged.parent.mkdir(parents=True)
        shutil.copy(catalogue, merged)
        options = ("--locale=zh_Hans", "--no-location", "--no-obsolete", "--no-wrap")
        env = {**os.environ, "DJANGO_SETTINGS_MODULE": ""}
        run(sys.executable, "-m", "django", "makemessages", *options, cwd=copy, env=env)
        # Sorted, so that moving code moves nothing here.
        lines = run("msgcat", "--sort-output", "--no-wrap", merged).splitlines(keepends=True)
    noise = (b'"POT-Creation-Date:', b'"Report-Msgid-Bugs-To:')
    return b"".join(line for line in lines if not line.startswith(noise))


def unfinished(catalogue):
    """The entries that have no translation, or only gettext's guess at one."""
    return "".join(
        run("msgattrib", kind, "--no-wrap", input=catalogue).decode().partition("\n\n")[2]
        for kind in ("--untranslated", "--only-fuzzy")
    )


def compiled(catalogue):
    """Raises where a translation's placeholders differ from its source's."""
    options = ("--check-format", "--endianness=little", "--no-hash", "--output-file=-")
    return run("msgfmt", *options, "-", input=catalogue)


def main():
    catalogue = collected()
    CATALOGUE.write_bytes(catalogue)
    CATALOGUE.with_suffix(".mo").write_bytes(compiled(catalogue))
    if entries := unfinished(catalogue):
        sys.exit(
            f"{entries}\nTranslate these in {CATALOGUE.relative_to(ROOT)}, and run this again."
        )


if __name__ == "__main__":
    main()
