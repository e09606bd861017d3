"""Procrastinate carries jobs between processes. It only delivers: leases keep them safe."""

from collections.abc import Callable
from typing import Any

from procrastinate import App, PsycopgConnector
from procrastinate.contrib.django import app as django_app
from procrastinate.contrib.django.utils import connector_params

from agentweb.actions.change import Effects, Job

QUEUE, TASK = "agentweb", "agentweb.job"
# A job normally starts as it commits, but a worker misses one announced while it is looking.
POLL_SECONDS = 0.2


def defer_jobs(effects: Effects, **signal: Any) -> None:
    """Receives `staged`, so the jobs commit or roll back with their action."""
    if effects.jobs:
        jobs: list[Any] = [{"job": job.value, "row_id": row_id} for job, row_id in effects.jobs]
        django_app.configure_task(TASK, queue=QUEUE).batch_defer(*jobs)


async def take_jobs(start: Callable[[Job, str], None]) -> None:
    """Hand each job to `start`, until cancelled or until the database goes away."""
    # An app of its own: on Django's, a worker's connector would take deferring out of transactions.
    pool: dict[str, Any] = {"min_size": 1, "max_size": 2, "timeout": 3}
    app = App(connector=PsycopgConnector(kwargs=connector_params(), **pool))

    @app.task(name=TASK, queue=QUEUE)
    async def deliver(job: str, row_id: str) -> None:
        start(Job(job), row_id)

    # Only a worker that has a periodic task notices that it has stopped listening, and returns.
    @app.periodic(cron="*/10 * * * *")
    @app.task(name="agentweb.tidy", queue=QUEUE)
    async def redeliver_stalled(timestamp: int) -> None:
        for job in await app.job_manager.get_stalled_jobs(queue=QUEUE):
            await app.job_manager.retry_job(job)

    async with app.open_async():
        await app.run_worker_async(
            queues=[QUEUE],
            concurrency=2,
            delete_jobs="always",
            install_signal_handlers=False,
            fetch_job_polling_interval=POLL_SECONDS,
        )
