from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, call_command


class Command(BaseCommand):
    help = "Migrate, then serve pages, sockets and the API, and run background work."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        from agentweb.project.server import run_server

        call_command("migrate", verbosity=0)
        run_server(host, port, on_ready=lambda port: print(f"http://{host}:{port}/", flush=True))
