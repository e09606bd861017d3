"""What the API takes and gives."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel, ConfigDict, StrictInt


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid")


class NewConversation(Input):
    assistant: str | None = None


class NewMessage(Input):
    text: str
    client_id: str | None = None


class AtRevision(Input):
    revision: StrictInt


class Rejection(AtRevision):
    reason: str = ""


class Edit(AtRevision):
    arguments: dict[str, Any]


class Settlement(Input):
    outcome: Literal["succeeded", "failed"]
    note: str = ""


class Output(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Created(Output):
    id: UUID


class Call(Output):
    id: UUID
    conversation_id: UUID
    tool: str
    effect: str
    arguments: dict[str, Any]
    state: str
    revision: int
    result: str | None
    preview: dict[str, Any] | None
    awaits_requester: bool
    contradicted: bool
    alerts: bool
    created_at: datetime
    expires_at: datetime | None


class Calls(Output):
    items: list[Call]
    count: int


class Message(Output):
    role: Literal["user", "assistant", "notice"]
    text: str


class Conversation(Output):
    id: UUID
    title: str
    status: Literal["working", "waiting", "idle"]
    can_retry: bool
    messages: list[Message]
    tool_calls: list[Call]


class Error(Output):
    detail: str
