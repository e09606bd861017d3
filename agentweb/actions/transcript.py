"""Parts of actions that extend a locked conversation's transcript and decide if it goes on."""

from typing import Any

from agentweb.actions import results
from agentweb.actions.change import Effects, Job
from agentweb.models import Call, Conversation, Message, State
from agentweb.models.prepared import Prepared, Slot

Role = Message.Role
# These endings are nobody's answer, so they are no reason for the model to speak.
SILENT = (State.EXPIRED, State.WITHDRAWN)

_untold = Prepared(
    lambda: Call.objects.filter(
        told=False, conversation=Slot("conversation", Conversation._meta.pk)
    ).order_by("position")
)


def estimate_tokens(text: str) -> int:
    # Three bytes make a Chinese character, and rather less than an English token.
    return len(text.encode()) // 3 + 4


def append(effects: Effects, conversation: Conversation, message: Message) -> Message:
    message.conversation_id = conversation.pk
    message.position = conversation.length
    conversation.length += 1
    effects.save(message)
    return message


def append_note(
    effects: Effects,
    conversation: Conversation,
    template: str,
    *,
    is_error: bool = False,
    **values: Any,
) -> None:
    data = {"template": template, "values": values, "is_error": is_error}
    append(effects, conversation, Message(role=Role.NOTE, text=template % values, data=data))


def untold_calls(effects: Effects, conversation: Conversation) -> list[Call]:
    """The calls whose ending the model has not heard."""
    stored = {call.pk: call for call in _untold(conversation=conversation.pk)}
    for row in effects.changed.values():
        if isinstance(row, Call) and row.conversation_id == conversation.pk:
            stored[row.pk] = row
    return sorted((call for call in stored.values() if not call.told), key=lambda c: c.position)


def move_on(
    effects: Effects, conversation: Conversation, *, wake: bool, new: Message | None = None
) -> bool:
    """Bring the transcript to a step boundary if it can be, and say if the model is to answer.

    `wake` means that the open step's results call for an answer. `new` is a person's message.
    """
    calls = untold_calls(effects, conversation) if conversation.length else []
    waits = any(call.is_open and call.step == conversation.open_step for call in calls)
    has_message = bool(new or conversation.queued)
    if waits and not has_message:
        return False

    goes_on = wake and not waits and not new
    has_news = tell(effects, conversation, calls)
    if goes_on or not has_message:
        return goes_on or has_news
    begin_turn(effects, conversation, new or next_queued(effects, conversation))
    return True


def tell(effects: Effects, conversation: Conversation, calls: list[Call]) -> bool:
    """Give the open step its results, and earlier requests their notices. True if those wake."""
    step = [call for call in calls if call.step == conversation.open_step]
    ended = [call for call in calls if call.step != conversation.open_step and not call.is_open]
    if step:
        given: list[dict[str, Any]] = [
            {
                "call_id": str(call.pk),
                "text": results.result_text(call),
                "is_error": not call.is_open and call.state != State.SUCCEEDED,
            }
            for call in step
        ]
        tokens = sum(estimate_tokens(each["text"]) for each in given)
        message = Message(role=Role.RESULTS, data={"results": given}, tokens=tokens)
        append(effects, conversation, message)
    conversation.open_step = None

    for call in ended:
        text = results.notice_text(call)
        data = {"call_id": str(call.pk), "tool": call.tool, "title": str(call), "state": call.state}
        message = Message(role=Role.NOTICE, text=text, data=data, tokens=estimate_tokens(text))
        append(effects, conversation, message)
    for call in [*step, *ended]:
        if not call.is_open:
            call.told = True
            effects.save(call)
    for signature in {call.signature for call in step if call.state in ("failed", "refused")}:
        conversation.turn_failures[signature] = conversation.turn_failures.get(signature, 0) + 1
    return any(call.state not in SILENT for call in ended)


def next_queued(effects: Effects, conversation: Conversation) -> Message:
    effects.write(Message)
    conversation.queued -= 1
    return conversation.messages.filter(position=None).earliest("version")


def begin_turn(effects: Effects, conversation: Conversation, message: Message) -> None:
    message.state = Message.State.COMPLETE
    append(effects, conversation, message)
    conversation.turn = message.pk
    conversation.turn_steps = conversation.turn_calls = conversation.turn_tokens = 0
    conversation.turn_failures = {}


def hand_to_job(effects: Effects, conversation: Conversation) -> None:
    conversation.busy, conversation.can_retry = True, False
    conversation.lease, conversation.lease_expires_at = None, effects.lease_end
    effects.save(conversation)
    effects.enqueue(Job.ADVANCE, conversation.pk)


def rest(effects: Effects, conversation: Conversation) -> None:
    conversation.busy = False
    conversation.lease = conversation.lease_expires_at = None
    effects.save(conversation)


def abandon_step(effects: Effects, conversation: Conversation) -> bool:
    """End the stream and the reads of a job that will not finish. True if there was a stream."""
    effects.write()
    stream = conversation.messages.filter(state=Message.State.STREAMING).first()
    if stream:
        stream.state = Message.State.BROKEN
        effects.save(stream)
    for call in map(effects.current, conversation.calls.filter(effect="read", told=False)):
        # The model never gets a broken message, so it is owed no result for its calls.
        call.told = stream is not None
        if call.state == State.RUNNING:
            call.state, call.finished_at = State.CANCELLED, effects.now
            effects.audit("call.cancelled", call)
        effects.save(call)
    return stream is not None
