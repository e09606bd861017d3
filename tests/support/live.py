"""The real server, on a thread of the test process, so tests can declare tools and see rows."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial

from django.db import OperationalError, connection, transaction
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from agentweb.engine import breaker, jobs, leases, ranking, threads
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
        self._takes_jobs, self._jobs = False, set()
        for job, function in jobs.FUNCTIONS.items():
            jobs.FUNCTIONS[job] = partial(self._run_job, function)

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

    @contextmanager
    def taking_jobs(self):
        """Afterwards no job is left, not even one that was queued, to disturb the next test."""
        self._takes_jobs = True
        try:
            yield self
        finally:
            self._takes_jobs = False
            self.run(self._end_jobs())

    def stop(self):
        self.loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(10)

    async def _run_job(self, function, *arguments):
        if self._takes_jobs:
            self._jobs.add(task := asyncio.current_task())
            task.add_done_callback(self._jobs.discard)
            await function(*arguments)

    async def _end_jobs(self):
        while self._jobs:
            for task in self._jobs:
                task.cancel()
            await asyncio.wait(self._jobs, timeout=0.05)
        # An action goes on after its job is cancelled. None is left once all its threads meet.
        meeting = threading.Barrier(threads._database_pool()._max_workers, timeout=30)
        await asyncio.gather(*(threads.in_database(meeting.wait) for _ in range(meeting.parties)))


# PostgreSQL may find it in a deadlock with the server's sweep.
@retry(retry=retry_if_exception_type(OperationalError), stop=stop_after_attempt(3), reraise=True)
def wipe():
    """Empty the database, and what the process remembers of it."""
    names = connection.introspection.table_names()
    tables = [each for each in names if each not in KEPT_TABLES and "procrastinate" not in each]
    with transaction.atomic(), connection.cursor() as cursor:
        remove_guards(connection)
        for table in tables:
            cursor.execute(f'DELETE FROM "{table}"')
        if "procrastinate_jobs" in names:
            cursor.execute("DELETE FROM procrastinate_jobs WHERE status = 'todo'")
        AuditHead(pk=1).save()
        connection.check_constraints()
        install_guards(connection)
    catalogue._current = ranking._built = None
    breaker.breakers.clear()
