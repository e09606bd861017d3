"""The leases that this process's jobs hold."""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID, uuid4

from django.db.models import QuerySet
from django.utils import timezone

from agentweb.actions.upkeep import hand_back_conversation, renew_leases
from agentweb.engine.threads import in_upkeep
from agentweb.models import Conversation

held: dict[UUID, asyncio.Task[Any] | None] = {}


@contextmanager
def new_lease(lease: UUID | None = None) -> Iterator[UUID]:
    """While it is held it is renewed, and this process's sweep leaves its row alone."""
    lease = lease or uuid4()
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
        await in_upkeep(renew_leases, list(held))


def on_conversations(leases: Collection[UUID]) -> set[UUID | None]:
    """Those of these that still hold a conversation."""
    return set(_leased(leases).values_list("lease", flat=True))


def give_up(leases: Collection[UUID]) -> None:
    """Hand these turns to another job now, rather than when their leases run out."""
    for pk in list(_leased(leases).values_list("pk", flat=True)):
        _leased(leases).filter(pk=pk).update(lease_expires_at=timezone.now())
        hand_back_conversation(pk)


def _leased(leases: Collection[UUID]) -> QuerySet[Conversation]:
    return Conversation.objects.filter(lease_expires_at__isnull=False, lease__in=leases)
