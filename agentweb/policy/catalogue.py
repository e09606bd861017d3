"""Which tools and assistants exist now: the code's, the MCP servers' and administrators' say."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from agentweb.conf import conf
from agentweb.llm.connect import choose_model
from agentweb.llm.transcript import ToolSpec
from agentweb.models import Assistant, AuditHead, Budget, McpServer, ToolEntry, User
from agentweb.models.prepared import Prepared
from agentweb.policy.access import Access, scopes_of
from agentweb.routing import ToolDocument
from agentweb.toolkit.definition import Tool
from agentweb.toolkit.registry import registry

if TYPE_CHECKING:
    from agentweb.mcp.servers import Servers


@dataclass(frozen=True)
class Listing:
    """A tool, with what administrators have decided about it."""

    tool: Tool
    entry: ToolEntry
    is_reachable: bool = True

    @cached_property
    def document(self) -> ToolDocument:
        """Its texts, administrators' wording first."""
        tool, entry = self.tool, self.entry
        parameters = tool.parameters
        if reworded := entry.parameter_descriptions:
            properties = {
                name: {**schema, "description": reworded[name]} if reworded.get(name) else schema
                for name, schema in parameters.get("properties", {}).items()
            }
            parameters = {**parameters, "properties": properties}
        return ToolDocument(
            name=tool.name,
            domain=tool.domain,
            description=entry.description or tool.description,
            parameters=parameters,
            use_when=entry.use_when or tool.use_when,
            avoid_when=entry.avoid_when or tool.avoid_when,
            examples=tool.examples,
            keywords=entry.keywords,
            owner=entry.owner or tool.owner,
            pinned=entry.pinned,
        )

    @cached_property
    def spec(self) -> ToolSpec:
        document = self.document
        lines = [
            document.description,
            document.use_when and f"Use when: {document.use_when}",
            document.avoid_when and f"Do not use when: {document.avoid_when}",
            "A write: it waits for a person's approval." if self.tool.effect == "write" else "",
        ]
        return ToolSpec(self.tool.wire_name, "\n".join(filter(None, lines)), document.parameters)


@dataclass(frozen=True, eq=False)
class Catalogue:
    version: int
    python_tools: Mapping[str, Tool]
    # Tools that are switched off too.
    listings: Mapping[str, Listing]
    assistants: Mapping[int, Assistant]
    budgets: Sequence[Budget]
    _usable: dict[Any, frozenset[str]] = field(default_factory=dict)

    @cached_property
    def by_wire_name(self) -> dict[str, Listing]:
        return {listing.tool.wire_name: listing for listing in self.listings.values()}

    @cached_property
    def scopes(self) -> frozenset[str]:
        """Every scope that means something."""
        tools = [listing.tool for listing in self.listings.values()]
        return frozenset({"*"}.union(*(scopes_of(tool.name, tool.domain) for tool in tools)))

    def usable(self, access: Access, assistant: Assistant | None = None) -> frozenset[str]:
        """The tools that may be offered to someone with these grants."""
        key = access.scopes["use"], access.scopes["deny"], assistant and assistant.pk
        if key not in self._usable:
            self._usable[key] = frozenset(
                name
                for name, listing in self.listings.items()
                if listing.entry.is_on
                and listing.is_reachable
                and access.may_call(name, listing.tool.domain, assistant)
            )
        return self._usable[key]

    def assistant(self, assistant_id: int | None) -> Assistant | None:
        return self.assistants.get(assistant_id) if assistant_id else None

    def assistants_of(self, user: User) -> list[Assistant]:
        if not self.assistants:
            return []
        hers = set(user.groups.all())
        return [
            assistant
            for assistant in self.assistants.values()
            if not (groups := assistant.groups.all()) or hers.intersection(groups)
        ]


_head = Prepared(AuditHead.objects.all)
_current: Catalogue | None = None


def audit_head() -> AuditHead:
    [head] = _head()
    return head


def current_catalogue() -> Catalogue:
    """One query, unless something has changed."""
    global _current
    version, python_tools = audit_head().catalogue_version, registry.tools()
    known = _current
    if known is None or known.version != version or known.python_tools is not python_tools:
        known = _current = Catalogue(
            version,
            python_tools,
            _listings(python_tools),
            {each.pk: each for each in Assistant.objects.prefetch_related("groups")},
            list(Budget.objects.all()),
        )
    return known


def site_model() -> str:
    """Empty if there is none to choose. `serve` says why, and so does a turn."""
    try:
        return choose_model(conf.model, os.environ)
    except ValueError:
        return ""


@cache
def mcp_servers() -> "Servers":
    from agentweb.mcp.config import read_config
    from agentweb.mcp.servers import Servers

    return Servers(read_config(conf.mcp_config) if conf.mcp_config else {})


def _listings(python_tools: Mapping[str, Tool]) -> dict[str, Listing]:
    from agentweb.mcp.servers import RemoteTool

    entries = {entry.name: entry for entry in ToolEntry.objects.all()}
    listings = {
        name: Listing(tool, entries.get(name) or ToolEntry(name=name))
        for name, tool in python_tools.items()
    }
    down = set(McpServer.objects.exclude(error="").values_list("name", flat=True))
    for name, entry in entries.items():
        if entry.server and name not in listings and not entry.problem:
            effect: Any = entry.effect
            tool = mcp_servers().as_tool(RemoteTool(**json.loads(entry.definition)), effect)
            listings[name] = Listing(tool, entry, is_reachable=entry.server not in down)
    return dict(sorted(listings.items()))
