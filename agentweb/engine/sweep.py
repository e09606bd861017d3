"""Finds what is overdue or was left behind, and hands each to its action."""

import logging
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial

from django.utils import timezone

from agentweb.actions import upkeep
from agentweb.engine import leases
from agentweb.engine.threads import in_background, in_database
from agentweb.models import Call, Conversation, Rule, State
from agentweb.models.calls import OPEN
from agentweb.policy.access import scopes_of
from agentweb.policy.standing import STANDING_FIELDS, standings_of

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
    for standing in standings_of(_old_enough_to_escalate(now)).values():
        if upkeep.rules_to_escalate(standing):
            found.append(partial(upkeep.escalate_request, standing.call))
    return list(found)


def _old_enough_to_escalate(now: datetime) -> list[Call]:
    """The requests that a rule in whose scope they are would escalate, if it matched."""
    escalating = Rule.objects.exclude(escalate_to=None).values_list("pk", "scope", "escalate_after")
    due = [(pk, scope, now - after) for pk, scope, after in escalating if after]
    if not due:
        return []
    old = Call.objects.filter(state=State.PENDING, created_at__lte=max(by for _, _, by in due))
    return [
        call
        for call in old.only(*STANDING_FIELDS, "conversation", "created_at")
        if any(
            call.created_at <= by
            and pk not in (call.escalated or ())
            and scope in scopes_of(call.tool, call.domain)
            for pk, scope, by in due
        )
    ]
