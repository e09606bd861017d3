"""Starts and stops all that a server does besides answering requests."""

import asyncio
import gc
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

from asgiref.sync import sync_to_async
from channels.layers import get_channel_layer
from django.core.exceptions import ImproperlyConfigured
from django.db import InterfaceError, OperationalError, close_old_connections, connection

from agentweb.actions import attachments, notifications, summaries, tracking, upkeep
from agentweb.actions.change import JOBS, committed
from agentweb.actions.conversations import turn_opened
from agentweb.conf import conf
from agentweb.engine import cluster, events, leases, locks, ranking, relay, turns
from agentweb.engine.catalogue import sync_declared, sync_servers
from agentweb.engine.jobs import Runner
from agentweb.engine.sweep import sweep
from agentweb.engine.threads import (
    in_background,
    in_database,
    in_upkeep,
    keep_own_connection,
)
from agentweb.policy.catalogue import mcp_servers, site_model

logger = logging.getLogger(__name__)
HOUSEKEEPING_SECONDS = 30


class Background:
    def __init__(self, *, runs_jobs: bool = True) -> None:
        self._runs_jobs = runs_jobs
        self._is_alone = not cluster.shares_events()
        self._tasks: list[asyncio.Task[Any]] = []
        self._taking_jobs: list[asyncio.Task[Any]] = []

    async def start(self) -> None:
        """Raises `ImproperlyConfigured` if this process cannot work beside the others."""
        await _check_layer()
        await self._keep_place()
        await sync_to_async(_prepare_shared_thread)()
        self.runner = Runner()
        committed.disconnect(cluster.send_events_now)
        committed.connect(self.runner.release)
        turn_opened.connect(self.runner.claim)
        if self._is_alone:
            await in_database(upkeep.end_all_leases)
        await in_database(locks.one_at_a_time()(sync_declared))
        await sweep()
        self._tasks = [
            _repeat(_follow_signals, lambda: 1),
            _repeat(leases.renew, lambda: conf.lease_seconds / 4),
            _repeat(self.runner.end_stopped_turns, lambda: conf.lease_seconds / 8),
            _repeat(sweep, lambda: conf.sweep_seconds),
            _repeat(_hand_back_notifications, lambda: conf.sweep_seconds),
            _repeat(self._keep_place, lambda: conf.lease_seconds / 2),
            _repeat(sync_servers, lambda: HOUSEKEEPING_SECONDS),
            _repeat(_keep_house, lambda: HOUSEKEEPING_SECONDS),
        ]
        if self._runs_jobs:
            self._tasks.append(asyncio.create_task(_warm_up()))
        if self._runs_jobs and cluster.is_clustered():
            self._taking_jobs = [_repeat(self._take_jobs, lambda: 1)]

    async def stop(self) -> None:
        await _cancel(self._taking_jobs)
        await self.runner.drain()
        await _cancel(self._tasks)
        await events.flush()
        await mcp_servers().close()
        await turns.close_models()
        committed.disconnect(self.runner.release)
        turn_opened.disconnect(self.runner.claim)

    async def _keep_place(self) -> None:
        await in_upkeep(locks.take_place, is_alone=self._is_alone)
        # Nothing else would drop the shared thread's connection after a database restart.
        await sync_to_async(close_old_connections)()

    async def _take_jobs(self) -> None:
        from agentweb.engine.queue import take_jobs

        await take_jobs(self.runner.start)


def _repeat(work: Callable[[], Awaitable[Any]], pause: Callable[[], float]) -> asyncio.Task[None]:
    async def repeat() -> None:
        while not task.cancelling():
            try:
                await work()
            except (OperationalError, InterfaceError) as error:
                cause = str(error).partition("\n")[0]
                logger.warning("%s is waiting for the database: %s", work.__name__, cause)
            except Exception:
                logger.exception("%s failed, and will be tried again.", work.__name__)
            await asyncio.sleep(pause())

    task = asyncio.create_task(repeat())
    return task


async def _cancel(tasks: list[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks, timeout=5)


async def _check_layer() -> None:
    if (layer := get_channel_layer()) is None:
        raise ImproperlyConfigured("Agentweb needs a default layer in CHANNEL_LAYERS.")
    try:
        await layer.group_send(JOBS, {"type": "process.started"})
    except Exception as error:
        raise ImproperlyConfigured(f"Cannot use Redis. Check REDIS_URL: {error}") from None


def _prepare_shared_thread() -> None:
    """Async tools query on Django's shared thread, which must not wait for blocking tools."""
    connection.close()
    keep_own_connection()


async def _follow_signals() -> None:
    """Hear Stop, and pages that open mid-answer, from whichever process has them."""
    layer = get_channel_layer()
    channel = await layer.new_channel()

    async def join() -> None:
        await layer.group_add(JOBS, channel)

    # Membership of a group lapses unless it is renewed.
    joining = _repeat(join, lambda: conf.heartbeat_seconds)
    try:
        while True:
            _obey(await layer.receive(channel))
    finally:
        joining.cancel()
        await layer.group_discard(JOBS, channel)


async def _hand_back_notifications() -> None:
    await in_background(notifications.hand_back_overdue)


def _obey(signal: dict[str, Any]) -> None:
    if signal["type"] == "job.cancel":
        leases.cancel_holder(UUID(signal["lease"]))
    elif answer := relay.streaming.get(signal.get("conversation", "")):
        answer.replay()


async def _keep_house() -> None:
    await in_background(tracking.audit_differences)
    await in_background(attachments.forget_unsent)
    await ranking.in_routing(ranking.relearn)
    await in_background(summaries.refresh_summaries)


async def _warm_up() -> None:
    """Import the provider's SDK before the first turn needs it, but after the first page."""
    await asyncio.sleep(0.3)
    with suppress(turns.NoModel):
        await turns.model_named(site_model())
    if gc.get_freeze_count():
        gc.freeze()
