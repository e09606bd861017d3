"""Finds what is overdue or was left behind, and hands each to its action."""

import logging
import time
from collections.abc import Callable
from functools import partial

from django.db.models import Min
from django.utils import timezone

from agentweb.actions import upkeep
from agentweb.engine import leases
from agentweb.engine.threads import in_background, in_database
from agentweb.models import Call, Conversation, Rule, State
from agentweb.models.calls import OPEN
from agentweb.policy.standing import standings_of

logger = logging.getLogger(__name__)
_last_sweep: float | None = None


def sweep_age() -> float | None:
    """Seconds since this process last finished a sweep."""
    return None if _last_sweep is None else time.monotonic() - _last_sweep


async def sweep() -> None:
    global _last_sweep
    for action in await in_background(_overdue):
        try:
            await in_database(action)
        except Exception:
            # One bad row must not keep the others waiting.
            logger.exception("The sweep could not run %s", action)
    _last_sweep = time.monotonic()


def _overdue() -> list[Callable[[], None]]:
    now, found = timezone.now(), []
    late = Conversation.objects.filter(lease_expires_at__lte=now).values_list("pk", "lease")
    for pk, lease in late:
        if lease not in leases.held:
            found.append(partial(upkeep.hand_back_conversation, pk))

    calls = Call.objects.filter(state__in=OPEN).only("conversation", "lease")
    for call in calls.filter(lease_expires_at__lte=now):
        if call.lease not in leases.held:
            found.append(partial(upkeep.hand_back_call, call))
    for call in calls.filter(expires_at__lte=now).exclude(state=State.RUNNING):
        found.append(partial(upkeep.expire_request, call))

    if soonest := Rule.objects.aggregate(soonest=Min("escalate_after"))["soonest"]:
        old = Call.objects.filter(state=State.PENDING, created_at__lte=now - soonest)
        for standing in standings_of(list(old)).values():
            if upkeep.rules_to_escalate(standing):
                found.append(partial(upkeep.escalate_request, standing.call))
    return list(found)
