"""What a server says about a tool, and what a tool of its answers."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from agentweb.mcp.schemas import find_problem
from agentweb.toolkit.context import ToolError
from agentweb.toolkit.definition import digest
from agentweb.toolkit.values import to_data

LONGEST_NAME = 200


@dataclass(frozen=True)
class RemoteTool:
    """JSON data only, so that it can be stored."""

    server: str
    remote_name: str
    description: str
    input_schema: Any
    # The server's own claim. It only advises.
    read_only_hint: bool = False
    listed_twice: bool = False
    needs_task: bool = False

    @classmethod
    def from_listing(cls, server: str, entries: list[dict[str, Any]]) -> "RemoteTool":
        """`entries` are all that the server lists under one name."""
        entry = to_data(entries[0])
        return cls(
            server=server,
            remote_name=entry["name"],
            description=str(entry.get("description") or entry.get("title") or ""),
            input_schema=entry.get("inputSchema") or {},
            read_only_hint=_inner(entry, "annotations", "readOnlyHint") is True,
            listed_twice=any(other != entries[0] for other in entries),
            needs_task=_inner(entry, "execution", "taskSupport") == "required",
        )

    @property
    def name(self) -> str:
        name = f"{self.server}_{self.remote_name}"
        return (
            name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 9]}_{digest(name)[:8]}"
        )

    @cached_property
    def fingerprint(self) -> str:
        # PostgreSQL hands 1e30 back as an integer, so all numbers are compared as floats.
        schema = json.loads(json.dumps(self.input_schema), parse_int=float)
        flags = [self.read_only_hint, self.listed_twice, self.needs_task]
        return digest([self.server, self.remote_name, self.description, schema, flags])

    @cached_property
    def problem(self) -> str:
        """Why it cannot be offered, or nothing."""
        if self.listed_twice:
            return "The server lists different tools under this name."
        if self.needs_task:
            return "It runs only as an MCP task, which Agentweb does not support."
        return find_problem(self.input_schema)


def _inner(entry: dict[str, Any], outer: str, key: str) -> Any:
    return entry[outer].get(key) if isinstance(entry.get(outer), dict) else None


def read_result(result: Any) -> Any:
    """A `CallToolResult` as text or data, saying each thing once."""
    text = "\n".join(map(_as_text, result.content))
    data = result.structured_content
    if result.is_error:
        raise ToolError(text or (json.dumps(data) if data else "The tool reported an error."))
    # Beside other kinds of content, the data tends to repeat their bytes.
    if data is None or any(block.type != "text" for block in result.content):
        return text
    parsed = None
    with suppress(ValueError, RecursionError):
        parsed = json.loads(text)
    if not text or parsed == data:
        return data
    if isinstance(data, dict) and list(data.values()) in ([text], [parsed]):
        return text
    return {"text": text, "data": data}


def _as_text(block: Any) -> str:
    if block.type == "resource_link":
        return f"[Link: {block.name}, {block.uri}]"
    content = getattr(block, "resource", block)
    if hasattr(content, "text"):
        return content.text
    return f"[{block.type.capitalize()} left out: {content.mime_type or 'binary data'}]"
