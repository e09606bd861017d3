"""Keeps what a model is sent within its window, by whole turns. The transcript is untouched."""

from collections.abc import Sequence
from operator import attrgetter

from agentweb.actions import notes, results, transcript
from agentweb.actions.change import Effects
from agentweb.conf import conf
from agentweb.models import Conversation, Message
from agentweb.models.calls import UNSETTLED
from agentweb.models.prepared import Prepared, Slot

# Trimming well below the limit leaves the prefix, and so the provider's cache, alone for a while.
TRIM_TO = 0.7

_messages_from = Prepared(
    lambda: Message.objects.filter(
        conversation=Slot("conversation", Conversation._meta.pk),
        position__gte=Slot("start", Message._meta.get_field("position")),
    ).order_by("position")
)


def window_size(conversation: Conversation, model: str) -> int:
    return min(conf.context_tokens, conversation.window_tokens.get(model, conf.context_tokens))


def load_window(
    effects: Effects, conversation: Conversation, model: str, known: Sequence[Message] = ()
) -> list[Message]:
    """The messages to send. They pass the window's size only if the present turn alone does.

    A job has them as `known` after its first step, since only the lease's holder adds any.
    """
    stored = known or _messages_from(conversation=conversation.pk, start=conversation.window_start)
    added = [row for row in effects.changed.values() if isinstance(row, Message)]
    messages = [
        message
        for message in {message.pk: message for message in [*stored, *added]}.values()
        if message.state == Message.State.COMPLETE and message.role != Message.Role.NOTE
    ]
    messages.sort(key=attrgetter("position"))
    size, left = window_size(conversation, model), sum(message.tokens for message in messages)
    if left <= size:
        return messages

    start = 0
    for index, message in enumerate(messages):
        if message.role == Message.Role.USER:
            start = index
            if left <= size * TRIM_TO:
                break
        left -= message.tokens
    if start:
        _trim(effects, conversation, messages[start:])
    return messages[start:]


def _trim(effects: Effects, conversation: Conversation, kept: list[Message]) -> None:
    effects.write()
    unsettled = conversation.calls.filter(effect="write", state__in=UNSETTLED)
    left_behind = unsettled.exclude(turn=conversation.turn).order_by("created_at")
    conversation.window_start = kept[0].position or 0
    conversation.window_notice = results.window_notice_text(list(left_behind))
    transcript.append_note(effects, conversation, notes.TRIMMED)
