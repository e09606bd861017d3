"""Audit entries as people read them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agentweb.actions.erasure import ERASURE
from agentweb.admin.pages import Person, people
from agentweb.admin.text import NOTHING, visible
from agentweb.models import AuditEntry, State
from agentweb.policy.trail import masked_details

SUMMARY_CHARACTERS = 120
STATES = dict(State.choices)
LABELS = {
    "read.started": _("Read started"),
    "read.succeeded": _("Read succeeded"),
    "read.failed": _("Read failed"),
    "read.cancelled": _("Read cancelled"),
    "call.refused": _("Call refused"),
    "call.cancelled": _("Call cancelled"),
    "request.opened": _("Requested"),
    "request.voted": _("Voted to approve"),
    "request.approved": _("Approved"),
    "request.rejected": _("Rejected"),
    "request.edited": _("Edited"),
    "request.accepted": _("Edit accepted"),
    "request.returned": _("Returned by the last check"),
    "request.escalated": _("Escalated"),
    "request.withdrawn": _("Withdrawn"),
    "request.expired": _("Expired"),
    "write.claimed": _("Claimed for running"),
    "write.waiting": _("Waited for its resource"),
    "write.started": _("Write started"),
    "write.interrupted": _("Write interrupted"),
    "write.succeeded": _("Write succeeded"),
    "write.failed": _("Write failed"),
    "write.unknown": _("Outcome unknown"),
    "write.settled": _("Settled"),
    "write.late_result": _("Late result"),
    "write.contradicted": _("Settlement contradicted"),
    "write.alert_dismissed": _("Alert dismissed"),
    "token.created": _("API token created"),
    "token.revoked": _("API token revoked"),
    "conversation.deleted": _("Conversation deleted"),
    ERASURE: _("Personal data erased"),
    "audit.key_changed": _("Audit key changed"),
    "routing.corrected": _("Choice of tool corrected"),
    "server.down": _("MCP server down"),
    "server.up": _("MCP server up"),
}
THINGS = {
    "account": _("Account"),
    "grant": _("Grant"),
    "rule": _("Rule"),
    "budget": _("Token budget"),
    "tool": _("Tool"),
    "assistant": _("Assistant"),
}
CHANGES = {
    "added": _("%(thing)s added"),
    "changed": _("%(thing)s changed"),
    "removed": _("%(thing)s removed"),
}
_TELLING = ("reason", "note", "cause", "result", "arguments", "name", "server")


@dataclass(frozen=True)
class Event:
    entry: AuditEntry
    actor: Person | None
    subject: Person | None

    @cached_property
    def details(self) -> dict[str, Any]:
        return masked_details(self.entry)

    @property
    def time(self) -> str:
        return f"{timezone.localtime(self.entry.created_at):%Y-%m-%d %H:%M:%S}"

    @property
    def label(self) -> Any:
        thing, _dot, change = self.entry.kind.partition(".")
        if thing in THINGS and change in CHANGES:
            return CHANGES[change] % {"thing": THINGS[thing]}
        return LABELS.get(self.entry.kind, self.entry.kind)

    @property
    def by(self) -> str:
        """Her name at the time, which outlasts her account."""
        return self.details.get("by") or str(self.actor or "Agentweb")

    @property
    def outcome(self) -> Any:
        return STATES.get(self.entry.outcome, "")

    @property
    def summary(self) -> str:
        details = self.details
        if not self.entry.payload:
            return gettext("Erased")
        if details.get("before") and details.get("after"):
            text = "; ".join(f"{name}: {old} → {new}" for name, old, new in self.changes)
        elif row := details.get("before") or details.get("after"):
            text = _in_line(row)
        else:
            told = next((details[key] for key in _TELLING if details.get(key)), "")
            text = self.title or _in_line(told)
        return text if len(text) <= SUMMARY_CHARACTERS else text[:SUMMARY_CHARACTERS] + "…"

    @property
    def title(self) -> str:
        preview = self.details.get("preview")
        return visible(preview.get("title", "")) if isinstance(preview, dict) else ""

    @cached_property
    def changes(self) -> list[tuple[str, str, str]]:
        """Each field's name, with its value before and after."""
        before, after = self.details.get("before") or {}, self.details.get("after") or {}
        found = [(name, before.get(name), after.get(name)) for name in after | before]
        listed = self.details.get("changes")
        for each in listed if isinstance(listed, list) else ():
            found.append(
                (each.get("name") or each.get("kind"), each.get("before"), each.get("after"))
            )
        return [
            (visible(name), _or_nothing(old), _or_nothing(new))
            for name, old, new in found
            if _or_nothing(old) != _or_nothing(new) or listed
        ]

    @property
    def arguments(self) -> list[tuple[str, str]]:
        return _pairs(self.details.get("arguments"))

    @property
    def facts(self) -> list[tuple[str, str]]:
        """All else that the entry holds."""
        preview = self.details.get("preview")
        # Masking replaces any part that has the name of a sensitive argument.
        parts = preview.values() if isinstance(preview, dict) else ()
        shown = [pair for part in parts if isinstance(part, list) for pair in part]
        apart = ("by", "before", "after", "changes", "arguments", "preview", "conversation")
        rest = {k: v for k, v in self.details.items() if k not in apart and v not in ("", [], None)}
        return [(visible(name), visible(value, 2)) for name, value in shown] + _pairs(rest)


def events_of(entries: Sequence[AuditEntry]) -> list[Event]:
    known = people(key for entry in entries for key in (entry.actor, entry.subject) if key)
    return [Event(entry, known.get(entry.actor), known.get(entry.subject)) for entry in entries]


def _pairs(values: Any) -> list[tuple[str, str]]:
    values = values if isinstance(values, dict) else {}
    return [(visible(name), visible(value, 2)) for name, value in values.items()]


def _in_line(value: Any) -> str:
    if not isinstance(value, dict):
        return visible(value)
    pairs = {name: each for name, each in value.items() if each not in ("", None, [], {})}
    return ", ".join(f"{visible(name)}: {visible(each)}" for name, each in pairs.items())


def _or_nothing(value: Any) -> str:
    return NOTHING if value in (None, "", [], {}) else visible(value)
