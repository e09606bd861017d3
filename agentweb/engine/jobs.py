"""Runs jobs as tasks of this process, and releases each committed change's events and jobs."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from agentweb.actions.change import Effects, Job
from agentweb.engine import events
from agentweb.engine.turns import advance_conversation
from agentweb.engine.writes import execute_call

logger = logging.getLogger(__name__)

FUNCTIONS: dict[Job, Callable[[str], Awaitable[None]]] = {
    Job.ADVANCE: advance_conversation,
    Job.EXECUTE: execute_call,
}


class Runner:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.tasks: dict[asyncio.Task[None], Job] = {}
        self.takes_jobs = True

    def release(self, effects: Effects, **signal: Any) -> None:
        """Receives `committed`, on any thread."""
        if effects.events or effects.jobs:
            # A job must not inherit the language, actor or span of the request that caused it.
            self.loop.call_soon_threadsafe(self._release, effects, context=contextvars.Context())

    async def drain(self) -> None:
        """Let writes finish. Turns are cancelled, since the next sweep anywhere resumes them."""
        self.takes_jobs = False
        for task, job in self.tasks.items():
            if job != Job.EXECUTE:
                task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)

    def _release(self, effects: Effects) -> None:
        events.publish(*effects.events)
        for job, row_id in effects.jobs if self.takes_jobs else ():
            task = asyncio.create_task(_run(job, row_id))
            self.tasks[task] = job
            task.add_done_callback(self.tasks.pop)


async def _run(job: Job, row_id: str) -> None:
    try:
        await FUNCTIONS[job](row_id)
    except Exception:
        logger.exception("Job %s of %s failed. The sweep will hand it back.", job, row_id)
