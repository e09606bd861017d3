"""All that an approver sees of a conversation: one message, and the calls of its turn."""

from uuid import UUID

from django.http import Http404
from django.utils.safestring import SafeString

from agentweb.models import Call, Message, User
from agentweb.policy.access import visible_requests
from agentweb.web.approvals.cards import Card, cards_of
from agentweb.web.drawing import Viewer, draw


def visible_card(user: User, call_id: UUID) -> Card:
    if not (cards := cards_of(visible_requests(user).filter(pk=call_id))):
        raise Http404
    return cards[0]


def draw_origin(call: Call, viewer: Viewer) -> SafeString:
    turn = Call.objects.filter(conversation=call.conversation_id, turn=call.turn)
    return draw(
        "approvals/origin",
        id=str(call.id),
        message=Message.objects.filter(pk=call.turn).first() if call.turn else None,
        calls=turn.exclude(pk=call.pk).defer("result").order_by("created_at", "position"),
        root=viewer.root,
    )
