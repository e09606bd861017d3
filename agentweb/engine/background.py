"""Starts and stops all that a server does besides answering requests."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

from channels.layers import get_channel_layer

from agentweb.actions import tracking, upkeep
from agentweb.actions.change import JOBS, committed
from agentweb.conf import conf
from agentweb.engine import leases, ranking, relay, turns
from agentweb.engine.catalogue import sync_declared, sync_servers
from agentweb.engine.jobs import Runner
from agentweb.engine.sweep import sweep
from agentweb.engine.threads import in_background, in_database, in_own_pool
from agentweb.policy.catalogue import mcp_servers, site_model

logger = logging.getLogger(__name__)
HOUSEKEEPING_SECONDS = 30


class Background:
    """Make it on the event loop. `is_alone` says that no other process can hold a lease."""

    def __init__(self, *, is_alone: bool) -> None:
        self._is_alone = is_alone
        self.runner = Runner()
        self._tasks: list[asyncio.Task[Any]] = []
        committed.connect(self.runner.release)

    async def start(self) -> None:
        if self._is_alone:
            await in_database(upkeep.end_all_leases)
        await in_database(sync_declared)
        await sweep()
        self._tasks = [
            asyncio.create_task(work)
            for work in (
                _repeat(_follow_signals, lambda: 1),
                _repeat(leases.renew, lambda: conf.lease_seconds / 4),
                _repeat(sweep, lambda: conf.sweep_seconds),
                _repeat(sync_servers, lambda: HOUSEKEEPING_SECONDS),
                _repeat(_keep_house, lambda: HOUSEKEEPING_SECONDS),
                _warm_up(),
            )
        ]

    async def stop(self) -> None:
        await self.runner.drain()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await mcp_servers().close()
        committed.disconnect(self.runner.release)


async def _repeat(work: Callable[[], Awaitable[Any]], pause: Callable[[], float]) -> None:
    while True:
        try:
            await work()
        except Exception:
            logger.exception("%s failed, and will be tried again.", work.__name__)
        await asyncio.sleep(pause())


async def _follow_signals() -> None:
    """Hear Stop, and pages that open mid-answer, from whichever process has them."""
    layer = get_channel_layer()
    channel = await layer.new_channel()
    try:
        while True:
            # Membership of a group lapses unless it is renewed.
            await layer.group_add(JOBS, channel)
            with suppress(TimeoutError):
                async with asyncio.timeout(HOUSEKEEPING_SECONDS):
                    while True:
                        _obey(await layer.receive(channel))
    finally:
        await layer.group_discard(JOBS, channel)


def _obey(signal: dict[str, Any]) -> None:
    if signal["type"] == "job.cancel":
        leases.cancel_holder(UUID(signal["lease"]))
    elif answer := relay.streaming.get(signal["conversation"]):
        answer.replay()


async def _keep_house() -> None:
    await in_background(tracking.audit_differences)
    await in_own_pool("routing index", ranking.relearn)


async def _warm_up() -> None:
    """Import the provider's SDK before the first turn needs it, but after the first page."""
    await asyncio.sleep(0.3)
    with suppress(turns.NoModel):
        await turns.model_named(site_model())
