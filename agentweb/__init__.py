"""What tool authors import."""

from agentweb.toolkit.chat_text import defuse
from agentweb.toolkit.context import Preview, ToolContext, ToolError
from agentweb.toolkit.decorator import tool

__all__ = ["Preview", "ToolContext", "ToolError", "defuse", "tool"]
