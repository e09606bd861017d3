"""What a wire protocol has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from .draft import Draft
from .transcript import Prompt, UserMessage

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Target:
    name: str  # As in AGENTWEB_MODEL.
    model_id: str
    host: str
    options: Mapping[str, Any]


class Adapter(ABC):
    """One exchange: writes the request's body, then reads the response's events into `draft`."""

    path: ClassVar[str]

    def __init__(self, target: Target, prompt: Prompt, draft: Draft) -> None:
        self.target = target
        self.prompt = prompt
        self.draft = draft
        self.ended = False  # The final event has come.

    @property
    def has_files(self) -> bool:
        """Whether the prompt holds an attachment that is not sent as text."""
        messages = (entry for entry in self.prompt.entries if isinstance(entry, UserMessage))
        return any(file.media_type != "text/plain" for m in messages for file in m.attachments)

    @abstractmethod
    def body(self) -> Json: ...

    @abstractmethod
    def read(self, event: Json) -> None: ...

    @abstractmethod
    def finish(self) -> Json | None:
        """Raise unless the response is complete. Return what `AssistantMessage.native` keeps."""


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Json:
    """Merge as JSON Merge Patch does: objects by key, and null removes a key."""
    result = dict(base)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, Mapping):
            inner = result.get(key)
            result[key] = merged(inner if isinstance(inner, Mapping) else {}, value)
        else:
            result[key] = value
    return result
