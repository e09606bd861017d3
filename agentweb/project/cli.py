"""`agentweb COMMAND`, and `manage.py COMMAND` in a checkout."""

import gc
import os
import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands, load_command_class

from agentweb.mcp.config import ConfigError
from agentweb.toolkit.definition import DeclarationError

# These need no database, or see to it themselves.
SELF_SUFFICIENT = {"checkmodel", "backup", "serve", "worker", "demo"}
DJANGO_COMMANDS = {"changepassword", "clearsessions", "createsuperuser"}


def main() -> None:
    # Imports make much that lasts and little garbage, so collecting meanwhile is wasted time.
    gc.disable()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "agentweb.project.settings")
    command = sys.argv[1] if sys.argv[1:] else "help"
    try:
        if command in ("--version", "version"):
            from importlib.metadata import version

            print(version("agentweb"))
            return
        if command == "demo":
            from agentweb.project.demo import enter_demo

            enter_demo()
        django.setup()
        gc.freeze()
        gc.enable()
        if sys.argv[1:] in ([], ["-h"], ["--help"]):
            print(_overview())
            return
        if _needs_database(command):
            from agentweb.project.preparing import prepare_database

            # A check of the audit trail must run however wrong the trail looks.
            prepare_database(check_key=sys.argv[1:3] != ["audit", "verify"])
        execute_from_command_line(sys.argv)
    except (ImproperlyConfigured, DeclarationError) as error:
        sys.exit(str(error))
    except ConfigError as error:
        sys.exit(f"AGENTWEB_MCP_CONFIG: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _overview() -> str:
    """Django's own help buries these among dozens of others."""
    ours = sorted(name for name, app in get_commands().items() if app == "agentweb")
    lines = [f"  {name:<12}{load_command_class('agentweb', name).help}" for name in ours]
    closing = "Each takes --help. The command `help` lists Django's too."
    return "\n".join(["Agentweb's commands:", "", *lines, "", closing])


def _needs_database(command: str) -> bool:
    is_ours = get_commands().get(command) == "agentweb" and command not in SELF_SUFFICIENT
    return (is_ours or command in DJANGO_COMMANDS) and not {"-h", "--help"} & set(sys.argv)
