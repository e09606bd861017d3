"""What routing knows of a tool."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ToolDocument:
    name: str
    domain: str
    description: str
    parameters: dict[str, Any]
    use_when: str = ""
    avoid_when: str = ""
    examples: Sequence[str] = ()
    keywords: str = ""
    owner: str = ""
    pinned: bool = False


def schema_nodes(schema: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield every part of a JSON Schema with its property name, or "" where it has none.

    References are not followed, since definitions are visited where they stand.
    """
    nodes: list[tuple[str, Any]] = [("", schema)]
    for name, node in nodes:
        if isinstance(node, list):
            nodes.extend(("", item) for item in node)
        elif node is True:  # the schema that accepts anything
            yield name, {}
        elif isinstance(node, dict):
            yield name, node
            for key, value in node.items():
                if key == "properties" and isinstance(value, dict):
                    nodes.extend(value.items())
                elif key in ("$defs", "definitions") and isinstance(value, dict):
                    nodes.append(("", list(value.values())))
                elif key in ("items", "prefixItems", "anyOf", "oneOf", "allOf"):
                    nodes.append(("", value))


def parameter_text(document: ToolDocument) -> str:
    """The names, descriptions and choices of a tool's parameters, at any depth."""
    parts: list[Any] = []
    for name, node in schema_nodes(document.parameters):
        parts += [name, node.get("description")]
        if isinstance(node.get("enum"), list):
            parts += node["enum"]
    return " ".join(part for part in parts if part and isinstance(part, str))
