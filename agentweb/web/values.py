"""Shows a tool's values whole, with nothing in them that the eye would miss."""

import json
import re
from html import escape
from typing import Any

from django.utils.safestring import SafeString

from agentweb.policy.invisible import INVISIBLE

BRIEF = 120


def revealed(value: Any) -> SafeString:
    """Text as it is written, and any other value as JSON."""
    if isinstance(value, str) and not value.isspace():
        return SafeString(_marked(value))
    return SafeString(f"<code>{_marked(json.dumps(value, ensure_ascii=False, indent=2))}</code>")


def brief(arguments: dict[str, Any]) -> str:
    """Enough to tell one read from another. Sorted, since PostgreSQL keeps no order."""
    values = (arguments[name] for name in sorted(arguments))
    given = (str(value)[:BRIEF] for value in values if value not in ("", None))
    return ", ".join(given)[:BRIEF]


def label_of(name: str) -> str:
    words = name.replace("_", " ").strip() or name
    return words[:1].upper() + words[1:]


def readable(result: str) -> str:
    """A result that is JSON, indented. It is never written back, which could round a number."""
    try:
        json.loads(result)
    except (ValueError, RecursionError):
        return result
    if "\n" in result:
        return result
    pieces, depth = [], 0
    for piece in re.findall(r'"(?:[^"\\]|\\.)*+"?|\[\]|\{\}|, ?|[\[\]{}]|[^"\[\]{},]+', result):
        if piece in ("}", "]"):
            depth -= 1
            pieces.append("\n" + "  " * min(depth, 10))
        depth += piece in ("{", "[")
        opens_line = piece in ("{", "[", ",", ", ")
        pieces.append(piece.strip() + "\n" + "  " * min(depth, 10) if opens_line else piece)
    return "".join(pieces)


def _marked(text: str) -> str:
    return INVISIBLE.sub(lambda found: f"<mark>U+{ord(found[0]):04X}</mark>", escape(text))
