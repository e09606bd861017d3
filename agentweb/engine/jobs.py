"""Runs jobs as tasks of this process, and releases each committed change's events and jobs."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from uuid import UUID, uuid4

from agentweb.actions.change import Effects, Job
from agentweb.actions.steps import claim_turn
from agentweb.engine import events, leases
from agentweb.engine.cluster import is_clustered
from agentweb.engine.notifications import deliver_notification
from agentweb.engine.threads import hand_to_loop, in_database
from agentweb.engine.turns import advance_conversation
from agentweb.engine.writes import execute_call
from agentweb.models import Conversation

logger = logging.getLogger(__name__)

FUNCTIONS: dict[Job, Callable[..., Awaitable[None]]] = {
    Job.ADVANCE: advance_conversation,
    Job.EXECUTE: execute_call,
    Job.NOTIFY: deliver_notification,
}
# How long a stopping process waits for notifications. One that is cut off is sent again.
NOTIFY_SECONDS = 5


class Runner:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.tasks: dict[asyncio.Task[None], Job] = {}
        self._starts_own_jobs = not is_clustered()
        self._unheld: set[UUID] = set()

    def claim(self, effects: Effects, conversation: Conversation, **signal: Any) -> None:
        """Receives `turn_opened`. Claiming in the message's transaction spares a turn a commit."""
        if self._starts_own_jobs and (step := claim_turn(conversation.pk, uuid4())):
            effects.claims[Job.ADVANCE, str(conversation.pk)] = step

    def release(self, effects: Effects, **signal: Any) -> None:
        """Receives `committed`, on any thread."""
        if effects.events or effects.jobs:
            hand_to_loop(self.loop, partial(self._release, effects))

    def start(self, job: Job, row_id: str, *claim: Any) -> None:
        # A job must not inherit the language, actor or span of the request that caused it.
        task = asyncio.create_task(_run(job, row_id, *claim), context=contextvars.Context())
        self.tasks[task] = job
        task.add_done_callback(self.tasks.pop)

    async def end_stopped_turns(self) -> None:
        """End turns whose Stop was lost on its way here, or that another process took over."""
        turns = self._turn_leases()
        unheld = turns - await in_database(leases.on_conversations, turns) if turns else set()
        # Twice running, since a job has its lease a moment before its conversation does.
        for lease in unheld & self._unheld:
            leases.cancel_holder(lease)
        self._unheld = unheld

    async def drain(self) -> None:
        """Hand turns over at once, and let writes finish."""
        self._starts_own_jobs = False
        # Jobs that were started a moment ago take their leases.
        await asyncio.sleep(0)
        given_up = self._turn_leases()
        turns = [task for task, job in self.tasks.items() if job == Job.ADVANCE]
        for task in turns:
            task.cancel()
        await asyncio.gather(*turns, return_exceptions=True)
        try:
            await in_database(leases.give_up, given_up)
        except Exception:
            logger.exception("Turns could not be handed over. A sweep will take them.")
        if writes := [task for task, job in self.tasks.items() if job == Job.EXECUTE]:
            logger.warning("Stopping once the running writes (%s) have ended.", len(writes))
            await asyncio.wait(writes)
        if self.tasks:
            await asyncio.wait(self.tasks, timeout=NOTIFY_SECONDS)

    def _turn_leases(self) -> set[UUID]:
        held = leases.held.items()
        return {lease for lease, task in held if task and self.tasks.get(task) == Job.ADVANCE}

    def _release(self, effects: Effects) -> None:
        events.publish(*effects.events)
        for job in effects.jobs if self._starts_own_jobs else ():
            self.start(*job, *([effects.claims[job]] if job in effects.claims else ()))


async def _run(job: Job, row_id: str, *claim: Any) -> None:
    try:
        await FUNCTIONS[job](row_id, *claim)
    except Exception:
        logger.exception("Job %s of %s failed. The sweep will hand it back.", job, row_id)
