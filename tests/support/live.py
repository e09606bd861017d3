"""The real server, on a thread of the test process, so tests can declare tools and see rows."""

import asyncio
import threading
from concurrent.futures import Future

from django.db import OperationalError, connection, transaction
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from agentweb.engine import breaker, leases, ranking
from agentweb.models import AuditHead
from agentweb.models.guards import install_guards, remove_guards
from agentweb.policy import catalogue
from tests.support.people import until

KEPT_TABLES = ("django_migrations", "django_content_type", "auth_permission", "agentweb_audithead")


class LiveServer:
    """Twisted's reactor cannot start twice, so one of these serves every test."""

    def __init__(self):
        from agentweb.project.server import listen, run_server

        ready, listener, self._stop = Future(), listen("127.0.0.1", 0), asyncio.Event()
        self.port = listener.getsockname()[1]

        def on_ready():
            ready.set_result(asyncio.get_running_loop())

        def serve():
            try:
                run_server(listener, on_ready=on_ready, stop=self._stop)
            except Exception as error:
                ready.set_exception(error)

        self._thread = threading.Thread(target=serve, daemon=True)
        self._thread.start()
        self.loop = ready.result(60)
        self.url = f"http://127.0.0.1:{self.port}"

    def run(self, coroutine):
        """Run it on the server's event loop."""
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(60)

    def cancel_jobs(self):
        """As a crash would: they record no result."""

        def none_left():
            for lease in list(leases.held):
                self.loop.call_soon_threadsafe(leases.cancel_holder, lease)
            return not leases.held

        until(none_left, "the jobs to end")

    def stop(self):
        self.loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(10)


# PostgreSQL may find it in a deadlock with the server's sweep.
@retry(retry=retry_if_exception_type(OperationalError), stop=stop_after_attempt(3), reraise=True)
def wipe():
    """Empty the database, and what the process remembers of it."""
    tables = [
        table
        for table in connection.introspection.table_names()
        if table not in KEPT_TABLES and not table.startswith("procrastinate")
    ]
    with transaction.atomic(), connection.cursor() as cursor:
        remove_guards(connection)
        for table in tables:
            cursor.execute(f'DELETE FROM "{table}"')
        AuditHead(pk=1).save()
        connection.check_constraints()
        install_guards(connection)
    catalogue._current = ranking._built = None
    breaker.breakers.clear()
