"""Draws a conversation's messages and calls.

Each part names its container and its order there, so that a page can place it alone.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils.safestring import SafeString

from agentweb.models import Call, Conversation, Message, State
from agentweb.web import markdown
from agentweb.web.approvals.cards import cards_of
from agentweb.web.drawing import Viewer, draw, state_labels
from agentweb.web.values import brief

Role = Message.Role
PAGE_OF_MESSAGES = 60
QUEUED_ORDER = 10**9
LONGEST_PROBLEM = 400

# A complete answer never changes, and pages are loaded far more often than answers are written.
_rendered = lru_cache(256)(markdown.render)


def draw_message(message: Message, viewer: Viewer, inner: str = "") -> SafeString:
    """`inner` is the drawing of its calls."""
    values: dict[str, Any] = {"id": str(message.id), "order": str(_order_of(message))}
    if message.role == Role.ASSISTANT:
        return draw(
            "chat/answer",
            html=message.text and _rendered(message.text),
            reasoning=message.data.get("reasoning"),
            is_cut_off=message.text and message.state == Message.State.BROKEN,
            inner=inner,
            **values,
        )
    if message.role == Role.USER:
        return draw(
            "chat/question",
            text=message.text,
            files=message.data.get("attachments"),
            is_queued=message.position is None,
            root=viewer.root,
            **values,
        )
    state = state_labels(viewer.language).get(message.data.get("state"))
    return draw("chat/note", message=message, state=state, root=viewer.root, **values)


def draw_read(call: Call, viewer: Viewer, inner: str = "") -> SafeString:
    """A read, or a write that was refused before it became a request."""
    has_failed = call.state in (State.FAILED, State.REFUSED)
    return draw(
        "chat/read",
        id=str(call.id),
        container=str(call.parent or call.step),
        order=str(_order_of(call)),
        tool=call.tool,
        brief=brief(call.arguments),
        state=str(call.state),
        label=state_labels(viewer.language)[call.state],
        span=f"{_milliseconds(call.started_at)} {_milliseconds(call.finished_at)}",
        problem=call.result[:LONGEST_PROBLEM] if has_failed else "",
        root=viewer.root,
        inner=inner,
    )


def draw_page(conversation: Conversation, viewer: Viewer, *, before: int | None) -> SafeString:
    """The latest messages, or those before a position, in a fixed number of queries."""
    end = conversation.length if before is None else before
    start = max(end - PAGE_OF_MESSAGES, 0)
    wanted = Q(position__gte=start, position__lt=end)
    if before is None:
        wanted |= Q(position=None)
    messages = sorted(
        conversation.messages.filter(wanted).exclude(role=Role.RESULTS), key=_order_of
    )
    inside = _draw_calls(conversation, messages, viewer)
    parts = [draw_message(message, viewer, inside.get(message.id, "")) for message in messages]
    if start:
        earlier = {"id": str(conversation.id), "before": str(start), "root": viewer.root}
        parts.insert(0, draw("chat/earlier", **earlier))
    return SafeString("".join(parts))


def status_of(conversation: Conversation) -> dict[str, Any]:
    return {
        "status": conversation.status,
        "retry": conversation.can_retry,
        "title": conversation.title,
        "archived": conversation.archived,
        "assistant": str(conversation.assistant_id or ""),
    }


def _draw_calls(
    conversation: Conversation, messages: Sequence[Message], viewer: Viewer
) -> dict[UUID, SafeString]:
    steps = [message for message in messages if message.role == Role.ASSISTANT]
    if not steps:
        return {}
    chained = Q(step=None, created_at__gte=steps[0].created_at)
    calls = list(conversation.calls.filter(Q(step__in=[step.id for step in steps]) | chained))
    requests = Call.objects.filter(pk__in=[call.id for call in calls if call.is_request])
    cards = {card.call.id: card for card in cards_of(requests)}
    children = defaultdict(list)
    for call in sorted(calls, key=lambda call: (_order_of(call), str(call.id))):
        children[call.parent or call.step].append(call)

    def inside(container: UUID) -> SafeString:
        drawn = [
            cards[call.id].draw(viewer, "chat", inner=inside(call.id))
            if call.is_request
            else draw_read(call, viewer, inside(call.id))
            for call in children[container]
        ]
        return SafeString("".join(drawn))

    return {step.id: inside(step.id) for step in steps}


def _order_of(row: Message | Call) -> int:
    if isinstance(row, Call):
        return _milliseconds(row.created_at) if row.parent else row.position
    return QUEUED_ORDER + row.version if row.position is None else row.position


def _milliseconds(moment: datetime | None) -> int:
    return round(moment.timestamp() * 1000) if moment else 0
