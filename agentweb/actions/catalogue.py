"""Keeping the catalogue: what exists, what is admitted, and how it is described."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from django.utils.translation import gettext as _

from agentweb.actions.change import Effects, change
from agentweb.actions.errors import Conflict, Invalid
from agentweb.models import DescriptionVersion, McpServer, Step, ToolEntry, User
from agentweb.models.catalogue import TEXT_FIELDS
from agentweb.policy.access import is_within
from agentweb.policy.catalogue import current_catalogue
from agentweb.policy.validation import check_scope, did_you_mean
from agentweb.toolkit.decorator import RESERVED_NAMES
from agentweb.toolkit.registry import registry
from agentweb.toolkit.values import storable

if TYPE_CHECKING:
    from agentweb.mcp.servers import RemoteTool

GONE = "It no longer exists."
LONGEST_NAME = 300


def sync_python_tools(*, actor: User | None) -> None:
    """Give each Python tool an entry, for administrators to find it by."""
    tools = registry.tools()
    with change(actor=actor):
        entries = {entry.name: entry for entry in ToolEntry.objects.all()}
        for name, tool in tools.items():
            entry = entries.get(name) or ToolEntry(name=name)
            ours = {"server": "", "definition": "", "admitted_definition": "", "problem": ""}
            _update(entry, domain=tool.domain, effect=tool.effect, **ours)


def sync_server(
    server: str, found: Sequence["RemoteTool"] | None, *, error: str = "", actor: User | None
) -> list[str]:
    """Record what a server lists, or why it is down. Returns the names that clash, and why."""
    with change(actor=actor) as effects:
        _record_health(effects, server, storable(error))
        if found is None:
            return []
        entries = {entry.name: entry for entry in ToolEntry.objects.all()}
        listed, clashes = set(), []
        for remote in found:
            name = storable(remote.name)
            entry = entries.get(name) or ToolEntry(name=name, server=server)
            if entry.server != server or name in listed or name in RESERVED_NAMES:
                clashes.append(f"{name} is left out: another tool has that name.")
            elif len(name) > LONGEST_NAME:
                clashes.append(f"{name[:50]}… is left out: its name is too long.")
            else:
                listed.add(name)
                definition = json.dumps(asdict(remote))
                _update(
                    entry, domain=server, definition=definition, problem=storable(remote.problem)
                )
        for entry in entries.values():
            if entry.server == server and entry.name not in listed:
                _update(entry, problem=GONE)
    return clashes


def forget_servers_except(servers: Sequence[str], *, actor: User | None) -> None:
    with change(actor=actor):
        McpServer.objects.exclude(name__in=servers).delete()
        for entry in ToolEntry.objects.exclude(server__in=["", *servers]):
            _update(entry, problem=GONE)


def admit_tool(entry: ToolEntry, *, as_read: bool, actor: User | None) -> None:
    """Switch on an MCP tool as `entry` shows it, which is what the administrator has read."""
    if not entry.server:
        raise Invalid(_("%(name)s is a Python tool, and needs no admission.") % {"name": entry})
    with change(actor=actor) as effects:
        now = _locked(effects, entry)
        if now.definition != entry.definition:
            raise Conflict(_("%(name)s has changed again. Read it once more.") % {"name": entry})
        effect = "read" if as_read else "write"
        _update(now, admitted_definition=now.definition, effect=effect, enabled=True)


def admit_scopes(scopes: Sequence[str], *, actor: User | None) -> dict[str, str]:
    """Admit new and changed MCP tools as writes. Returns what became of each tool, in words."""
    for scope in scopes:
        check_scope(scope)
    with change(actor=actor):
        remote = ToolEntry.objects.exclude(server="")
        entries = [entry for entry in remote if is_within(scopes, entry.name, entry.domain)]
        if not entries:
            raise Invalid(_("That holds no MCP tool, and Python tools need no admission."))
        return {
            entry.name: _why_left(entry, is_named=entry.name in scopes)
            or _admit(entry, as_read=entry.is_admitted and entry.effect == "read", actor=actor)
            for entry in entries
        }


def admit_by_name(names: Sequence[str], *, as_read: bool, actor: User | None) -> dict[str, str]:
    """All of them or none. No scopes: nothing becomes a read unless someone has named it."""
    with change(actor=actor):
        entries = {entry.name: entry for entry in ToolEntry.objects.exclude(server="")}
        for name in names:
            if name not in entries:
                message = _("No MCP tool has exactly the name “%(name)s”.") % {"name": name}
                raise Invalid(message + did_you_mean(name, entries))
            if cause := _why_unusable(entries[name]):
                raise Invalid(f"{name}: {cause}")
        return {name: _admit(entries[name], as_read=as_read, actor=actor) for name in names}


def reword_tool(entry: ToolEntry, texts: Mapping[str, Any], *, actor: User | None) -> None:
    """Change any of `TEXT_FIELDS`, keeping a version. Reverting is rewording to an old version."""
    with change(actor=actor) as effects:
        entry = _locked(effects, entry)
        before = {field: getattr(entry, field) for field in TEXT_FIELDS}
        after = {field: storable(texts.get(field, before[field])) for field in TEXT_FIELDS}
        if after == before:
            return
        if not entry.versions.exists():
            DescriptionVersion.objects.create(entry=entry, texts=before)
        DescriptionVersion.objects.create(entry=entry, texts=after, author=actor)
        _update(entry, **after)


def correct_choice(step: Step, right_tool: str, *, actor: User) -> None:
    """A reviewer names the tool that the model should have chosen. Empty takes that back."""
    if right_tool and right_tool not in current_catalogue().listings:
        raise Invalid(_("There is no tool called %(name)s.") % {"name": right_tool})
    with change(actor=actor) as effects:
        Step.objects.filter(pk=step.pk).update(right_tool=right_tool)
        details = {"step": step.pk, "chosen": step.chosen}
        effects.record("routing.corrected", details).tool = right_tool
        effects.versions.add("catalogue_version")


def _locked(effects: Effects, entry: ToolEntry) -> ToolEntry:
    """The audit head is the lock on every entry."""
    effects.lock_head()
    return ToolEntry.objects.get(pk=entry.pk)


def _why_unusable(entry: ToolEntry) -> str:
    cause = entry.problem or (entry.retired_at and _("It is retired."))
    return _("Not admitted. %(cause)s") % {"cause": cause} if cause else ""


def _why_left(entry: ToolEntry, *, is_named: bool) -> str:
    """A wide scope undoes nothing that an administrator decided about one tool."""
    if cause := _why_unusable(entry):
        return cause
    if not entry.enabled and not is_named:
        return _("Left switched off. Admit it by name to switch it on.")
    if entry.is_on:
        return _("Already a read.") if entry.effect == "read" else _("Already a write.")
    return ""


def _admit(entry: ToolEntry, *, as_read: bool, actor: User | None) -> str:
    admit_tool(entry, as_read=as_read, actor=actor)
    if as_read:
        return _("Admitted as a read: it runs with no approval.")
    if entry.effect == "read" and not entry.is_admitted:
        return _("Admitted as a write. It was a read, but its definition has changed.")
    return _("Admitted as a write: each call waits for approval.")


def _record_health(effects: Effects, server: str, error: str) -> None:
    # Its row is the lock on its tools, for processes that sync together.
    known, _created = McpServer.objects.select_for_update().get_or_create(name=server)
    if bool(known.error) != bool(error):
        effects.record("server.down" if error else "server.up", {"server": server, "error": error})
        effects.versions.add("catalogue_version")
    McpServer.objects.filter(pk=known.pk).update(error=error)


def _update(entry: ToolEntry, **values: Any) -> None:
    """Saving is what audits it; only these fields, so an administrator's edit is never undone."""
    changed = [field for field, value in values.items() if getattr(entry, field) != value]
    for field in changed:
        setattr(entry, field, values[field])
    entry.save(update_fields=changed if entry.pk else None)
