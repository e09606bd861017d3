"""The provider-neutral transcript, and what every model takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str  # Ours: a UUID that the adapter makes when it first sees the call.
    provider_id: str
    name: str
    arguments: str  # As the model wrote them, so possibly not JSON.


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str
    media_type: str  # image/png, image/jpeg, image/gif, image/webp, application/pdf or text/plain
    data: bytes  # UTF-8, if text.


@dataclass(frozen=True, slots=True)
class UserMessage:
    text: str
    attachments: Sequence[Attachment] = ()


@dataclass(frozen=True, slots=True)
class Notice:
    """Agentweb's own words to the model, such as how an earlier request ended."""

    text: str


@dataclass(frozen=True, slots=True)
class AssistantMessage:
    text: str
    calls: Sequence[ToolCall] = ()
    # The provider's own blocks as JSON. Only the adapter that made them reads them.
    native: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Result:
    call_id: str
    text: str
    is_error: bool = False


@dataclass(frozen=True, slots=True)
class Results:
    """One result for each call of the message before, in its order."""

    results: Sequence[Result]


Entry = UserMessage | Notice | AssistantMessage | Results


@dataclass(frozen=True, slots=True)
class Prompt:
    system: str
    entries: Sequence[Entry]
    tools: Sequence[ToolSpec] = ()


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0  # Cached ones included.
    cached_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Response:
    """A response that the provider completed. Anything less is a `ProviderError`."""

    message: AssistantMessage
    reasoning: str = ""
    usage: Usage = field(default_factory=Usage)


Failure = Literal[
    "key",  # The key is missing, wrong or not allowed to do this.
    "address",  # Nothing answers at the base URL, or not in this protocol.
    "model",  # The provider knows no such model.
    "rate_limit",
    "overloaded",
    "too_long",  # The prompt passes the model's window.
    "attachment",  # The model cannot take an attachment.
    "output_limit",
    "refusal",
    "stalled",
    "broken",  # The stream ended early, or reported an error.
    "rejected",  # Any other refusal of the request.
]


class ProviderError(Exception):
    """The response did not complete. `detail` is safe to show: it never holds a key."""

    def __init__(self, kind: Failure, detail: str = "", usage: Usage | None = None) -> None:
        super().__init__(f"{kind}: {detail}")
        self.kind = kind
        self.detail = detail
        self.usage = usage or Usage()


class Listener(Protocol):
    """Hears a response while it streams. Called on the event loop, so it must not block."""

    def on_text(self, text: str) -> None: ...

    def on_reasoning(self, text: str) -> None: ...

    def on_call(self, index: int, call: ToolCall) -> None:
        """The arguments of the response's call number `index` now form a whole JSON object."""


class Model(Protocol):
    name: str  # As in AGENTWEB_MODEL.

    async def respond(self, prompt: Prompt, listener: Listener) -> Response: ...

    async def close(self) -> None: ...
