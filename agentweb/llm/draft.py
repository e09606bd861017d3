"""A response while it streams, whatever the protocol."""

import json
import math
import re
from typing import Any
from uuid import uuid4

from .transcript import AssistantMessage, Listener, Response, ToolCall, Usage

_STRUCTURE = re.compile(r'[{}"\\]')


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(f"{number} is not a JSON number")
    return value


_strict_json = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


def parse_object(text: str) -> dict[str, Any] | None:
    """The JSON object that is the whole of `text`, if there is one."""
    try:
        value = _strict_json.decode(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


class CallDraft:
    """A call whose arguments arrive in fragments. Each fragment is scanned once."""

    def __init__(self, index: int) -> None:
        self.index = index
        self.id = str(uuid4())
        self.provider_id = ""
        self.name = ""
        self.closed = False  # The outermost brace has closed.
        self.checked = False
        self.length = 0
        self._fragments: list[str] = []
        self._depth = 0
        self._in_string = False
        self._escaped_position = -1

    @property
    def arguments(self) -> str:
        return "".join(self._fragments)

    def add(self, fragment: str) -> None:
        for match in () if self.closed else _STRUCTURE.finditer(fragment):
            position, character = self.length + match.start(), match[0]
            if position == self._escaped_position:
                continue
            if character == "\\":
                self._escaped_position = position + 1
            elif character == '"':
                self._in_string = not self._in_string
            elif not self._in_string:
                self._depth += 1 if character == "{" else -1
                if self._depth <= 0:
                    self.closed = True
                    break
        self._fragments.append(fragment)
        self.length += len(fragment)

    def as_call(self) -> ToolCall:
        # Servers stream no arguments at all for a tool that has no parameters.
        return ToolCall(self.id, self.provider_id, self.name, self.arguments.strip() or "{}")


class Draft:
    """Collects a response and tells the listener of each part."""

    def __init__(self, listener: Listener) -> None:
        self.calls: list[CallDraft] = []
        self.usage = Usage()
        self.heard = False  # The listener has been told something, so no retry may follow.
        self._listener = listener
        self._text: list[str] = []
        self._reasoning: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._text)

    @property
    def reasoning(self) -> str:
        return "".join(self._reasoning)

    def add_text(self, text: Any) -> None:
        if text := _text_of(text):
            self.heard = True
            self._text.append(text)
            self._listener.on_text(text)

    def add_reasoning(self, text: Any) -> None:
        if text := _text_of(text):
            self.heard = True
            self._reasoning.append(text)
            self._listener.on_reasoning(text)

    def end_paragraph(self) -> None:
        """Keep the next part of the text apart from the one before."""
        if self._text:
            self.add_text("\n\n")

    def end_thought(self) -> None:
        if self._reasoning and self._reasoning[-1] != "\n\n":
            self.add_reasoning("\n\n")

    def open_call(self) -> CallDraft:
        self.calls.append(CallDraft(len(self.calls)))
        return self.calls[-1]

    def add_to_call(
        self, call: CallDraft, arguments: Any = None, *, provider_id: Any = None, name: Any = None
    ) -> None:
        """Add a fragment. The first id and the first name that a call is given stay."""
        call.provider_id = call.provider_id or str(provider_id or "")
        call.name = call.name or str(name or "")
        if arguments is not None:
            call.add(as_text(arguments))
        if call.closed and call.name and not call.checked:
            call.checked = True
            if parse_object(call.arguments) is not None:
                self.heard = True
                self._listener.on_call(call.index, call.as_call())

    def as_response(self, native: dict[str, Any] | None) -> Response:
        message = AssistantMessage(self.text, [call.as_call() for call in self.calls], native)
        return Response(message, self.reasoning, self.usage)


def as_text(arguments: Any) -> str:
    """Some servers send arguments as an object, not as the text of one."""
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def _text_of(field: Any) -> str:
    if field and not isinstance(field, str):
        raise TypeError(f"expected text, not {type(field).__name__}")
    return field or ""
