from argparse import ArgumentParser
from typing import Any

from django.contrib.auth import get_user_model
from django.core.management import BaseCommand, CommandError
from django.db import connection

from agentweb.conf import conf, is_own_site
from agentweb.engine.cluster import is_clustered
from agentweb.models import Grant
from agentweb.policy.catalogue import current_catalogue
from agentweb.project import starting
from agentweb.project.preparing import prepare_database

LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Command(BaseCommand):
    help = "Migrate, then serve pages, sockets and the API, and run background work."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
        parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
        parser.add_argument(
            "--no-worker", action="store_true", help="leave all jobs to `worker` processes"
        )

    def handle(
        self, *, port: int, host: str = "127.0.0.1", no_worker: bool = False, **options: Any
    ) -> None:
        if not is_own_site():
            raise CommandError("This runs Agentweb's own site. Start your project's ASGI server.")
        if no_worker and not is_clustered():
            raise CommandError("--no-worker needs workers: set DATABASE_URL and REDIS_URL.")
        starting.check_configuration()

        from agentweb.project.server import listen, run_server

        listener = listen(host, port)
        name = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(
            host, f"[{host}]" if ":" in host else host
        )
        address = f"http://{name}:{listener.getsockname()[1]}"
        if not conf.url and host in LOOPBACK:
            conf.url = address
        prepare_database()
        welcome = "\n".join(self.welcome(address))
        connection.close()

        def on_ready() -> None:
            starting.settle_in()
            print(welcome, flush=True)

        run_server(listener, on_ready=on_ready, runs_jobs=not no_worker)
        starting.exit_soon()

    def welcome(self, address: str) -> list[str]:
        command = starting.command_name()
        lines = [f"Agentweb is serving at {address}/"]
        if conf.url not in ("", address):
            lines.append(f"Its public address is {conf.url}/")
        if not conf.url:
            lines.append("Other machines are refused until AGENTWEB_URL is the address they use.")
        if not get_user_model().objects.exists():
            lines.append(f"Nobody can sign in yet. Run: {command} adduser NAME --admin")
        if not current_catalogue().listings and not conf.mcp_config:
            lines.append("There are no tools yet. Set AGENTWEB_TOOLS or AGENTWEB_MCP_CONFIG.")
        if not Grant.objects.exists():
            lines.append(
                "Nobody may use a tool yet, administrators included. Add grants at"
                f" {conf.url or address}/admin/ or run: {command} policy apply FILE"
            )
        return lines
