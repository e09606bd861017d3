"""Who is owed news of a request, and the record of trying to deliver it."""

import hashlib
import os
from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.db.models import QuerySet
from django.utils import timezone

from agentweb.actions.change import Effects, Job, change
from agentweb.conf import conf
from agentweb.models import AuditEntry, Call, Notification, State
from agentweb.policy.standing import Standing, standings_of

Event = Notification.Event
EVENTS = {
    "request.opened": Event.OPENED,
    "request.returned": Event.REVISED,
    "request.edited": Event.REVISED,
    "request.accepted": Event.REVISED,
    "request.escalated": Event.ESCALATED,
    "request.approved": Event.APPROVED,
    "request.rejected": Event.REJECTED,
    "request.expired": Event.EXPIRED,
    "call.refused": Event.FAILED,
    "write.failed": Event.FAILED,
    "write.unknown": Event.UNKNOWN,
    "write.settled": Event.SETTLED,
    "write.contradicted": Event.CONTRADICTED,
}
# These ask someone to act, which is worth saying only while the request is in this state.
ASKS: dict[str, State] = {
    Event.OPENED: State.PENDING,
    Event.REVISED: State.PENDING,
    Event.EDITED: State.PENDING,
    Event.ESCALATED: State.PENDING,
    Event.UNKNOWN: State.UNKNOWN,
}
# With the longest pause, about a day of trying.
MOST_ATTEMPTS = 30
LONGEST_PAUSE_SECONDS = 3600
HANDED_BACK_AT_ONCE = 200


def channels() -> dict[str, str]:
    """The Apprise URLs, by digest."""
    return {hashlib.sha256(url.encode()).hexdigest(): url for url in conf.notify_urls}


def sends_email() -> bool:
    return bool(getattr(settings, "EMAIL_URL", os.environ.get("EMAIL_URL")))


def stage_notifications(effects: Effects, **signal: Any) -> None:
    """Receives `staged`, and stores a row and a job for each destination."""
    entries = [entry for entry in effects.entries if entry.kind in EVENTS]
    if not entries or not (conf.notify_urls or sends_email()):
        return
    news = {
        (call, event): entry
        for entry in entries
        if isinstance(call := effects.changed.get((Call, entry.call)), Call) and call.is_request
        if is_current(event := _event_of(entry, call), call, call.revision)
    }
    standings = standings_of([call for call, _ in news]) if sends_email() else {}
    times = {"not_before": effects.now, "hand_back_at": effects.lease_end}
    rows = []
    for (call, event), entry in news.items():
        people = email_addresses(audience(event, standings[call.pk])) if standings else {}
        destinations = [
            *({"channel": digest} for digest in channels()),
            *({"recipient_id": pk} for pk in people if not _did_it_herself(pk, event, entry)),
        ]
        rows += [
            Notification(call_id=call.pk, revision=call.revision, event=event, **times, **where)
            for where in destinations
        ]
    Notification.objects.bulk_create(rows)
    for row in rows:
        effects.enqueue(Job.NOTIFY, row.pk)


def is_current(event: str, call: Call, revision: int) -> bool:
    if call.revision != revision or (event == Event.EDITED and not call.awaits_requester):
        return False
    return event not in ASKS or call.state == ASKS[event]


def audience(event: str, standing: Standing) -> set[Any]:
    call = standing.call
    eligible = {person for people in standing.counted for person in people}
    if event in (Event.OPENED, Event.REVISED):
        return eligible - standing.voters
    if event == Event.ESCALATED:
        rules = [need.rule for need in standing.needs if need.rule]
        groups = [rule.escalate_to_id for rule in rules if rule.pk in (call.escalated or ())]
        members = _users().filter(groups__in=groups).values_list("pk", flat=True)
        return eligible.intersection(members) - standing.voters
    if event in (Event.UNKNOWN, Event.CONTRADICTED):
        return eligible | {call.requester_id}
    return {call.requester_id}


def email_addresses(people: Collection[Any]) -> dict[Any, str]:
    users = _users().filter(pk__in=people, is_active=True)
    field = users.model.get_email_field_name()
    return {pk: address for pk, address in users.values_list("pk", field) if address}


def claim_notification(row: Notification) -> bool:
    """False if another job has it, or its back-off is not over."""
    due = _as_seen(row).filter(not_before__lte=timezone.now())
    row.attempts += 1
    return _postpone(due, conf.lease_seconds, attempts=row.attempts)


def renew_notification(row: Notification) -> None:
    _postpone(_as_seen(row), conf.lease_seconds)


def retry_notification(row: Notification) -> bool:
    """False if it is given up instead."""
    if row.attempts >= MOST_ATTEMPTS:
        end_notification(row)
        return False
    pause = min(conf.retry_seconds * 4 ** (row.attempts - 1), LONGEST_PAUSE_SECONDS)
    _postpone(_as_seen(row), pause)
    return True


def end_notification(row: Notification) -> None:
    Notification.objects.filter(pk=row.pk).delete()


def hand_back_overdue() -> None:
    """Give a job to each notification whose back-off is over, or whose job was lost."""
    overdue = Notification.objects.filter(hand_back_at__lte=timezone.now())
    oldest = overdue.order_by("hand_back_at").values_list("pk", flat=True)[:HANDED_BACK_AT_ONCE]
    if found := sorted(oldest):
        with change(actor=None) as effects:
            for pk in found:
                if overdue.filter(pk=pk).update(hand_back_at=effects.lease_end):
                    effects.enqueue(Job.NOTIFY, pk)


def _event_of(entry: AuditEntry, call: Call) -> str:
    event = EVENTS[entry.kind]
    return Event.EDITED if event == Event.REVISED and call.awaits_requester else event


def _did_it_herself(person: Any, event: str, entry: AuditEntry) -> bool:
    return event not in ASKS and str(person) == entry.actor


def _users() -> Any:
    return get_user_model()._default_manager


def _as_seen(row: Notification) -> QuerySet[Notification]:
    return Notification.objects.filter(pk=row.pk, attempts=row.attempts)


def _postpone(rows: QuerySet[Notification], seconds: float, **fields: Any) -> bool:
    until = timezone.now() + timedelta(seconds=seconds)
    return bool(rows.update(not_before=until, hand_back_at=until, **fields))
