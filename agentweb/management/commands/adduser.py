import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from django.contrib.auth.models import Group
from django.contrib.auth.password_validation import validate_password
from django.db import transaction

from agentweb.actions import accounts
from agentweb.management import terminal


class Command(terminal.Command):
    help = "Add a user. The password is asked for, or read from standard input."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument(
            "--group", action="append", default=[], help="join it, creating it if need be"
        )
        parser.add_argument("--admin", action="store_true", help="may use the admin's pages")
        parser.add_argument(
            "--token", action="store_true", help="set no password, and print an API token"
        )

    def handle(self, *, name: str, group: list[str], admin: bool, token: bool, **_: Any) -> None:
        user, password = accounts.new_user(name), None
        if not token:
            validate_password(password := _ask_password(), user)
        known = set(Group.objects.values_list("name", flat=True))
        with transaction.atomic():
            user = accounts.add_user(name, password=password, groups=group, admin=admin, actor=None)
            secret = accounts.create_token(user, name="adduser", actor=None) if token else ""
        for created in user.groups.exclude(name__in=known):
            self.say(f"Created the group {created.name}, which has no grants yet.")
        self.say(f"Added {user.get_username()}.")
        if token:
            self.say("The API token, which cannot be shown again:", secret)


def _ask_password() -> str:
    if sys.stdin and sys.stdin.isatty():
        password = getpass("Password: ")
        if password != getpass("Password (again): "):
            raise terminal.refusal("The two passwords differ.")
        if not password:
            raise terminal.refusal("The password is empty.")
    elif not (password := sys.stdin.readline().rstrip("\r\n") if sys.stdin else ""):
        raise terminal.refusal(
            "There is no terminal to ask for a password."
            " Pipe one to standard input, or use --token."
        )
    return password
