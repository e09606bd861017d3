"""What the passing of time does: leases run out, and requests escalate and expire."""

from collections.abc import Collection
from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from agentweb.actions import notes, states, transcript
from agentweb.actions.calls import Outcome, end_read
from agentweb.actions.change import Job, change
from agentweb.actions.writes import handle_doubt
from agentweb.conf import conf
from agentweb.models import Call, Conversation, Rule, State
from agentweb.models.calls import WAITING
from agentweb.policy.standing import Standing, standing_of


def renew_leases(leases: Collection[UUID]) -> None:
    end = timezone.now() + timedelta(seconds=conf.lease_seconds)
    for rows in (
        Conversation.objects.filter(lease_expires_at__isnull=False, lease__in=leases),
        Call.objects.filter(state=State.RUNNING, lease__in=leases),
    ):
        # One row a statement: holding several locks in no fixed order could deadlock.
        for pk in list(rows.values_list("pk", flat=True)):
            rows.filter(pk=pk).update(lease_expires_at=end)


def end_all_leases() -> None:
    """For a server that knows it is the only one, and so that every holder is dead."""
    Conversation.objects.filter(lease_expires_at__isnull=False).update(
        lease_expires_at=timezone.now()
    )
    Call.objects.filter(state__in=[State.APPROVED, State.RUNNING]).update(
        lease_expires_at=timezone.now()
    )


def hand_back_conversation(conversation_id: UUID) -> None:
    with change(actor=None) as effects:
        conversation = effects.lock(conversation_id)
        if not conversation.lease_expires_at or conversation.lease_expires_at > effects.now:
            return
        if conversation.lease and transcript.abandon_step(effects, conversation):
            transcript.append_note(effects, conversation, notes.INTERRUPTED)
        transcript.hand_to_job(effects, conversation)


def hand_back_call(call: Call) -> None:
    with change(actor=None) as effects:
        call = effects.lock_call(call)
        if not (call.is_open and call.lease_expires_at and call.lease_expires_at <= effects.now):
            return
        cause = "The process that ran it stopped."
        if call.effect == "read":
            end_read(effects, call, Outcome(State.CANCELLED, cause))
        elif call.lease:
            handle_doubt(effects, call, cause, crashed=True)
        else:
            Call.objects.filter(pk=call.pk).update(lease_expires_at=effects.lease_end)
            effects.enqueue(Job.EXECUTE, call.pk)


def expire_request(call: Call) -> None:
    with change(actor=None) as effects:
        call = effects.lock_call(call)
        if call.state in WAITING and call.expires_at and call.expires_at <= effects.now:
            states.move(effects, call, State.EXPIRED, "request.expired")


def escalate_request(call: Call) -> None:
    with change(actor=None) as effects:
        call = effects.lock_call(call)
        for rule in rules_to_escalate(standing_of(call)):
            call.escalated = [*(call.escalated or ()), rule.pk]
            effects.save(call)
            effects.audit("request.escalated", call, rule=rule.name, to=str(rule.escalate_to))


def rules_to_escalate(standing: Standing) -> list[Rule]:
    call, now = standing.call, timezone.now()
    return [
        rule
        for need in standing.needs
        if call.state == State.PENDING
        and (rule := need.rule)
        and rule.escalate_after
        and rule.escalate_to_id
        and rule.pk not in (call.escalated or ())
        and call.created_at + rule.escalate_after <= now
    ]
