"""What follows from a request's change of state, whichever action made it."""

from collections.abc import Collection
from typing import Any

from agentweb.actions import transcript
from agentweb.actions.change import Effects, Job
from agentweb.models import Call, Conversation, Revision, State, User
from agentweb.models.calls import OPEN


def move(effects: Effects, call: Call, state: State, kind: str, **details: Any) -> None:
    """Put a locked request in a state, audit it as `kind`, and release whatever waited on it."""
    conversation = effects.lock(call.conversation_id)
    held_up_others = call.state in (State.APPROVED, State.RUNNING, State.UNKNOWN)
    call.state, call.blocked = state, False
    if state != State.RUNNING:
        call.lease = call.lease_expires_at = None
    if state == State.APPROVED:
        call.lease_expires_at = effects.lease_end
        effects.enqueue(Job.EXECUTE, call.pk)
    if not call.is_open:
        call.finished_at, call.told = effects.now, conversation.deleted
    effects.save(call)
    effects.audit(kind, call, **details)

    if held_up_others and state != State.RUNNING:
        wake_next(effects, call)
    update_status(effects, conversation)
    if call.is_open or conversation.busy or conversation.deleted:
        return
    wake = call.step == conversation.open_step and state not in transcript.SILENT
    if transcript.move_on(effects, conversation, wake=wake):
        transcript.hand_to_job(effects, conversation)


def next_in_line(effects: Effects, call: Call) -> Call | None:
    """The oldest approved request for what this one needs to itself."""
    effects.write(Call)
    # Not `Call.requests()`, whose index would go through every past write with no resource.
    line = Call.objects.filter(state=State.APPROVED, resource=call.resource)
    if not call.resource:
        line = line.filter(conversation=call.conversation_id)
    return line.order_by("created_at", "position", "pk").only("pk").first()


def wake_next(effects: Effects, call: Call) -> None:
    if following := next_in_line(effects, call):
        effects.enqueue(Job.EXECUTE, following.pk)


def update_status(effects: Effects, conversation: Conversation) -> None:
    """`waiting` means for a person: to vote, or to settle the unknown write that is in the way."""
    effects.write(Call)
    untold = conversation.calls.filter(told=False, effect="write")
    rows = [row for row in untold.values_list("state", "blocked", "resource") if row[0] in OPEN]
    held: Collection[str] = ()
    if wanted := {resource for _, blocked, resource in rows if blocked and resource}:
        unknown = Call.objects.filter(state=State.UNKNOWN, resource__in=wanted)
        held = set(unknown.values_list("resource", flat=True))
    moving = [state != State.PENDING and resource not in held for state, _, resource in rows]
    conversation.requests_status = "working" if any(moving) else "waiting" if moving else "idle"


def revise(
    effects: Effects, call: Call, changes: list[dict[str, Any]], *, author: User | None
) -> None:
    """Start a new revision, which voids the votes so far. With no author, the last check did."""
    call.revision += 1
    call.decided_at = None
    cause = "edit" if author else "check"
    Revision.objects.create(
        call=call, number=call.revision, cause=cause, author=author, changes=changes
    )
    kind = "request.edited" if author else "request.returned"
    details = {"changes": changes, "arguments": call.arguments, "preview": call.preview}
    move(effects, call, State.PENDING, kind, **details)
