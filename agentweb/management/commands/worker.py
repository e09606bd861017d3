import asyncio
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import connection

from agentweb.conf import is_own_site
from agentweb.engine.background import Background
from agentweb.engine.cluster import is_clustered
from agentweb.project import starting
from agentweb.project.preparing import check_audit_key, prepare_database


class Command(BaseCommand):
    help = "Run turns, writes and notifications. It needs PostgreSQL and Redis."
    requires_system_checks = ()

    def handle(self, **options: Any) -> None:
        if not is_clustered():
            raise CommandError(
                "A worker needs PostgreSQL and Redis: set DATABASE_URL and REDIS_URL."
                " Without them, the server does all the work itself."
            )
        starting.check_configuration()
        # A host project runs its own migrations.
        if is_own_site():
            prepare_database()
        else:
            check_audit_key()
        connection.close()
        # Not asyncio.run, which would wait for tools that ignore their cancellation.
        asyncio.new_event_loop().run_until_complete(_work())
        starting.exit_soon()


async def _work() -> None:
    background, stop = Background(), asyncio.Event()
    starting.stop_on_signals(asyncio.get_running_loop(), stop)
    await background.start()
    starting.settle_in()
    print("The Agentweb worker is taking jobs.", flush=True)
    await stop.wait()
    await background.stop()
