"""Sends an answer to its pages as it streams: the first token at once, the rest in batches."""

import asyncio
import time
from collections.abc import Callable
from uuid import UUID

from agentweb.actions.change import conversation_group
from agentweb.engine import events
from agentweb.llm.transcript import ToolCall
from agentweb.toolkit.values import storable

BATCH_SECONDS = 0.05
# By conversation id, for pages that open mid-answer.
streaming: dict[str, "Relay"] = {}


class Relay:
    def __init__(
        self, conversation_id: UUID, message_id: UUID, on_call: Callable[[int, ToolCall], None]
    ) -> None:
        self._conversation_id, self._message_id = str(conversation_id), str(message_id)
        self._on_call = on_call
        self._pieces: list[str] = []
        self._pieces_sent = self._characters_sent = 0
        self._timer: asyncio.TimerHandle | None = None
        self.first_token_at: float | None = None
        # Reasoning and calls' arguments.
        self.unshown: list[str] = []

    def __enter__(self) -> "Relay":
        streaming[self._conversation_id] = self
        return self

    def __exit__(self, *error: object) -> None:
        if streaming.get(self._conversation_id) is self:
            del streaming[self._conversation_id]
        if self._timer:
            self._timer.cancel()

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def on_text(self, text: str) -> None:
        self._pieces.append(text)
        if self._timer is None:
            self._note_token()
            self._send_batch()

    def on_reasoning(self, text: str) -> None:
        self.unshown.append(text)
        self._note_token()

    def on_call(self, index: int, call: ToolCall) -> None:
        self.unshown.append(call.arguments)
        self._note_token()
        self._on_call(index, call)

    def replay(self) -> None:
        self._publish(0, "".join(self._pieces[: self._pieces_sent]))

    def _note_token(self) -> None:
        self.first_token_at = self.first_token_at or time.monotonic()

    def _send_batch(self) -> None:
        self._timer = None
        if text := "".join(self._pieces[self._pieces_sent :]):
            self._publish(self._characters_sent, text)
            self._pieces_sent = len(self._pieces)
            self._characters_sent += len(text)
            self._timer = asyncio.get_running_loop().call_later(BATCH_SECONDS, self._send_batch)

    def _publish(self, offset: int, text: str) -> None:
        event = {"message": self._message_id, "offset": offset, "text": storable(text)}
        events.publish(
            (conversation_group(self._conversation_id), {"type": "answer.text", **event})
        )
