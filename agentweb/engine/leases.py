"""The leases that this process's jobs hold."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID, uuid4

from agentweb.actions.upkeep import renew_leases
from agentweb.engine.threads import in_database

held: dict[UUID, asyncio.Task[Any] | None] = {}


@contextmanager
def new_lease() -> Iterator[UUID]:
    """While it is held it is renewed, and this process's sweep leaves its row alone."""
    lease = uuid4()
    held[lease] = asyncio.current_task()
    try:
        yield lease
    finally:
        del held[lease]


def cancel_holder(lease: UUID) -> None:
    if task := held.get(lease):
        task.cancel()


async def renew() -> None:
    if held:
        await in_database(renew_leases, list(held))
