"""What a tool is handed, and what it hands back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from asgiref.sync import async_to_sync


class ToolError(Exception):
    """Nothing happened, and this text is safe to show to the model and to people."""


@dataclass(frozen=True)
class Preview:
    """What approvers see. If a fact changes before the write runs, they are asked again."""

    title: str
    facts: Mapping[str, Any] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    resource: str | None = None


@dataclass(frozen=True)
class ToolContext:
    user: Any
    conversation_id: str
    call_id: str
    _call_read: Callable[[str, dict[str, Any]], Awaitable[Any]] = field(repr=False)

    @property
    def idempotency_key(self) -> str:
        """The same on every attempt at this call, and different for every other call."""
        return f"agentweb-{self.call_id}"

    async def acall(self, name: str, /, **arguments: Any) -> Any:
        """Run a read as this user and return its value as JSON data, or raise `ToolError`."""
        return await self._call_read(name, arguments)

    def call(self, name: str, /, **arguments: Any) -> Any:
        """`acall` for sync tools."""
        return async_to_sync(self.acall)(name, **arguments)
