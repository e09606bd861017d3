from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from agentweb.conf import conf
from agentweb.llm.connect import OFFLINE
from agentweb.management.commands import serve
from agentweb.project.demo import ACCOUNTS, furnish


class Command(serve.Command):
    help = "Serve a seeded shop with accounts and a policy, in a data directory of its own."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")

    def handle(self, **options: Any) -> None:
        if not conf.demo:
            raise CommandError("The demo has settings of its own. Run: agentweb demo")
        super().handle(**options)

    def welcome(self, address: str) -> list[str]:
        password = furnish(conf.data_dir)
        model = conf.model
        if model == OFFLINE:
            model += (
                ", a rule-based stand-in. For a real one set ANTHROPIC_API_KEY or OPENAI_API_KEY."
            )
        return [
            f"The Agentweb demo is at {address}/",
            "",
            *(f"  {name:<10}{role}".rstrip() for name, _, role in ACCOUNTS),
            "",
            f"Password: {password}",
            "Sign in as agent, and as approver in a private window.",
            f"Model: {model}",
            f"To start afresh, delete {conf.data_dir}",
        ]
