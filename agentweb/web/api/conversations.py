from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import F
from django.shortcuts import get_object_or_404
from ninja import Router, Status

from agentweb.actions import conversations as actions
from agentweb.actions.errors import Invalid
from agentweb.models import Call, Conversation, Message
from agentweb.policy.access import own_conversations
from agentweb.policy.catalogue import current_catalogue
from agentweb.web.api import schemas
from agentweb.web.api.calls import ERRORS, as_json

router = Router(tags=["Conversations"])
ROLES = {"user": "user", "assistant": "assistant", "notice": "notice", "note": "notice"}


@router.post("", response={201: schemas.Created, **ERRORS})
def start(request: Any, body: schemas.NewConversation | None = None) -> Any:
    assistant_id = None
    if body and body.assistant:
        hers = {each.name: each.pk for each in current_catalogue().assistants_of(request.auth)}
        if not (assistant_id := hers.get(body.assistant)):
            raise Invalid(f"There is no such assistant. Yours are: {', '.join(hers) or 'none'}.")
    return Status(201, actions.start_conversation(assistant_id=assistant_id, actor=request.auth))


@router.get("/{conversation_id}", response={200: schemas.Conversation, **ERRORS})
def read(request: Any, conversation_id: UUID) -> Any:
    """Its status is read first, so the messages and calls are at least as new."""
    conversation = _own(request, conversation_id)
    whole = [Message.State.COMPLETE, Message.State.QUEUED]
    messages = conversation.messages.filter(role__in=ROLES, state__in=whole).exclude(text="")
    in_order = messages.order_by(F("position").asc(nulls_last=True), "version")
    return {
        **{name: getattr(conversation, name) for name in ("id", "title", "status", "can_retry")},
        "messages": [{"role": ROLES[each.role], "text": _text(each)} for each in in_order],
        "tool_calls": map(as_json, _calls_in_order(conversation)),
    }


@router.post("/{conversation_id}/messages", response={202: schemas.Created, **ERRORS})
def send(request: Any, conversation_id: UUID, body: schemas.NewMessage) -> Any:
    """A repeated `client_id` starts nothing new."""
    conversation = _own(request, conversation_id)
    return Status(202, actions.send_message(conversation.pk, **dict(body), actor=request.auth))


@router.post("/{conversation_id}/stop", response={200: schemas.Created, **ERRORS})
def stop(request: Any, conversation_id: UUID) -> Any:
    conversation = _own(request, conversation_id)
    actions.stop_turn(conversation.pk, actor=request.auth)
    return conversation


@router.post("/{conversation_id}/retry", response={200: schemas.Created, **ERRORS})
def retry(request: Any, conversation_id: UUID) -> Any:
    conversation = _own(request, conversation_id)
    actions.retry_turn(conversation.pk, actor=request.auth)
    return conversation


def _text(message: Message) -> str:
    # A notice's own text is addressed to the model.
    if message.role == Message.Role.NOTICE and "state" in message.data:
        return "An earlier request has ended as {state}: {title}".format_map(message.data)
    return message.text


def _calls_in_order(conversation: Conversation) -> list[Call]:
    """As the model made them. A step's reads are stored before its other calls."""
    calls = list(conversation.calls.order_by("created_at"))
    began: dict[UUID, datetime] = {}
    for call in calls:
        began.setdefault(call.step or call.pk, call.created_at)
    return sorted(calls, key=lambda call: (began[call.step or call.pk], call.position))


def _own(request: Any, conversation_id: UUID) -> Conversation:
    return get_object_or_404(own_conversations(request.auth), pk=conversation_id)
