"""Running an approved write: the claim, the last check, and the record of how it ended."""

from collections.abc import Callable
from copy import copy
from datetime import timedelta
from uuid import UUID

from django.db import IntegrityError, transaction

from agentweb.actions import states
from agentweb.actions.calls import Outcome, audited_text, why_not_permitted
from agentweb.actions.change import Effects, Job, change
from agentweb.actions.drafts import Draft
from agentweb.actions.steps import LeaseLost
from agentweb.conf import conf
from agentweb.models import Call, State
from agentweb.policy import rules
from agentweb.policy.access import access_of
from agentweb.policy.catalogue import current_catalogue
from agentweb.policy.standing import standing_of

MOST_RETURNS = 2
ATOMIC_ATTEMPTS = 3
IDEMPOTENT_ATTEMPTS = 5
IDEMPOTENT_WINDOW = timedelta(hours=1)


def claim_write(call_id: UUID, lease: UUID) -> Call | None:
    """None if it is not this job's to run. A call that has `started_at` is a retry."""
    with change(actor=None) as effects:
        call = effects.lock_call(Call.objects.only("conversation").get(pk=call_id))
        if call.state == State.RUNNING and not call.lease:
            return _claim_retry(effects, call, lease)
        if call.state != State.APPROVED:
            return None
        if call.expires_at and call.expires_at <= effects.now:
            states.move(effects, call, State.EXPIRED, "request.expired")
            return None

        first = states.next_in_line(effects, call)
        if first and first.pk != call.pk:
            effects.enqueue(Job.EXECUTE, first.pk)
        elif _take_resource(call):
            call.lease, call.lease_expires_at = lease, effects.lease_end
            states.move(effects, call, State.RUNNING, "write.claimed")
            return call
        _wait_in_line(effects, call)
        return None


def why_no_longer_permitted(call: Call) -> str:
    # Deleting withdraws what waits, but may find a write claimed and not yet started.
    if call.conversation.deleted:
        return "Its conversation was deleted."
    access, assistant_id = access_of(call.requester_id), call.conversation.assistant_id
    return why_not_permitted(call.tool, current_catalogue(), access, assistant_id)


def start_write(call: Call, lease: UUID, fresh: Draft) -> Call | None:
    """The last check. `fresh` is the call validated and previewed again, under the claim."""
    with change(actor=None) as effects:
        call = _lock_held(effects, call, lease)
        # Changes of policy commit under this lock, so none falls between the check and the start.
        effects.lock_head()
        if refusal := why_no_longer_permitted(call) or fresh.refusal:
            _refuse(effects, call, refusal)
            return None

        assert fresh.tool
        changes = fresh.changes_from(call)
        if not standing_of(call).has_enough_votes:
            changes.append({"kind": "votes", "name": "", "before": None, "after": None})
        if changes and call.returns >= MOST_RETURNS:
            _refuse(effects, call, "What was approved changed three times before it ran.")
            return None
        if changes:
            claimed = copy(call)
            fresh.apply_to(call)
            call.returns += 1
            states.revise(effects, call, changes, author=None)
            call.expires_at = effects.now + rules.lifetime(standing_of(call).needs)
            effects.save(call)
            if claimed.resource != call.resource:
                states.wake_next(effects, claimed)
            return None

        call.safety = "atomic" if fresh.tool.atomic else "idempotent" * fresh.tool.idempotent
        call.started_at = effects.now
        _count_attempt(effects, call)
    return call


def run_atomically(call: Call, lease: UUID, run: Callable[[], Outcome]) -> None:
    """The tool's effect and its success record commit together, or neither does."""
    with change(actor=None) as effects:
        # Not now: a tool that hangs must not keep its timeout from being recorded.
        effects.locks_later = call.conversation_id
        outcome = run()
        _end(effects, _lock_held(effects, call, lease), outcome)


def finish_write(call: Call, lease: UUID, outcome: Outcome) -> None:
    """Record an attempt's outcome. After the lease is lost, it is a late result."""
    with change(actor=None) as effects:
        call = effects.lock_call(call)
        if call.state != State.RUNNING or call.lease != lease:
            if call.safety != "atomic":
                _record_late(effects, call, outcome)
        elif outcome.state == State.UNKNOWN:
            handle_doubt(effects, call, outcome.text)
        elif outcome.state == State.FAILED and _was_retried(call):
            # "Nothing happened" speaks for this attempt, not for those before it.
            _end(effects, call, Outcome(State.UNKNOWN, outcome.text))
        else:
            _end(effects, call, outcome)


def handle_doubt(effects: Effects, call: Call, cause: str, *, crashed: bool = False) -> None:
    """A claimed write gave no answer. What follows depends on what its tool declared."""
    if not call.started_at or (
        crashed and call.safety == "atomic" and call.attempts < ATOMIC_ATTEMPTS
    ):
        call.started_at = None
        states.move(effects, call, State.APPROVED, "write.interrupted", cause=cause)
    elif call.safety == "atomic":
        _end(effects, call, Outcome(State.FAILED, f"{cause} It was rolled back."))
    elif call.safety == "idempotent" and call.attempts < IDEMPOTENT_ATTEMPTS:
        pause = timedelta(seconds=conf.retry_seconds * 4 ** (call.attempts - 1))
        call.lease, call.lease_expires_at = None, effects.now + pause
        call.retry_at = call.lease_expires_at
        # The wait for a dead process's lease was pause enough.
        if crashed:
            call.retry_at = effects.now
            effects.enqueue(Job.EXECUTE, call.pk)
        effects.save(call)
        effects.audit("write.interrupted", call, cause=cause)
    else:
        _end(effects, call, Outcome(State.UNKNOWN, cause))


def _claim_retry(effects: Effects, call: Call, lease: UUID) -> Call | None:
    assert call.started_at and call.retry_at
    if effects.now < call.retry_at:
        return None
    listing = current_catalogue().listings.get(call.tool)
    if not listing or listing.tool.fingerprint != call.fingerprint:
        _end(effects, call, Outcome(State.UNKNOWN, "Its tool changed before it could be retried."))
    elif effects.now - call.started_at > IDEMPOTENT_WINDOW:
        _end(effects, call, Outcome(State.UNKNOWN, "It could not be retried within an hour."))
    else:
        call.lease, call.lease_expires_at = lease, effects.lease_end
        _count_attempt(effects, call)
        return call
    return None


def _take_resource(call: Call) -> bool:
    try:
        with transaction.atomic():
            Call.objects.filter(pk=call.pk).update(state=State.RUNNING)
    except IntegrityError:
        return False
    return True


def _wait_in_line(effects: Effects, call: Call) -> None:
    if not call.blocked:
        call.blocked = True
        effects.save(call)
        effects.audit("write.waiting", call, resource=call.resource)
    conversation = effects.lock(call.conversation_id)
    status = conversation.requests_status
    states.update_status(effects, conversation)
    if conversation.requests_status != status:
        effects.save(conversation)


def _lock_held(effects: Effects, call: Call, lease: UUID) -> Call:
    call = effects.lock_call(call)
    if call.state != State.RUNNING or call.lease != lease:
        raise LeaseLost
    return call


def _count_attempt(effects: Effects, call: Call) -> None:
    call.attempts += 1
    effects.save(call)
    effects.audit("write.started", call, arguments=call.arguments, attempt=call.attempts)


def _was_retried(call: Call) -> bool:
    return call.safety == "idempotent" and call.attempts > 1


def _refuse(effects: Effects, call: Call, reason: str) -> None:
    call.result = reason
    states.move(effects, call, State.REFUSED, "call.refused", reason=reason)


def _end(effects: Effects, call: Call, outcome: Outcome, kind: str = "") -> None:
    call.result = outcome.text
    result = audited_text(call, conf.result_characters)
    states.move(effects, call, outcome.state, kind or f"write.{outcome.state}", result=result)


def _record_late(effects: Effects, call: Call, outcome: Outcome) -> None:
    is_final = outcome.state == State.SUCCEEDED or (
        outcome.state == State.FAILED and not _was_retried(call)
    )
    if is_final and call.state in (State.RUNNING, State.UNKNOWN):
        _end(effects, call, outcome)
    elif is_final and call.state != outcome.state:
        call.contradicted = call.alerts = True
        _end(effects, call, outcome, "write.contradicted")
    else:
        effects.save(call)
        effects.audit("write.late_result", call, reported=outcome.state, result=outcome.text)
