"""A call as the engine has prepared it, before an action makes it a row or a new revision."""

import re
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from agentweb.models import Call
from agentweb.policy.masking import Secrets
from agentweb.toolkit.definition import Arguments, Tool, digest

FRACTION = re.compile(r"-?\d+\.\d+")


@dataclass
class Draft:
    id: UUID
    name: str
    position: int = 0
    tool: Tool | None = None
    arguments: Arguments = field(default_factory=dict)
    preview: dict[str, Any] | None = None
    resource: str = ""
    # Why it must not run.
    refusal: str = ""
    # The sensitive values of the tools that chained it, which they may have passed on.
    inherited: Secrets = field(default_factory=dict)

    def apply_to(self, call: Call) -> None:
        call.tool, call.arguments = self.name, self.arguments
        call.signature = digest([self.name, self._comparable_arguments()])
        call.sensitive.update({name: list(values) for name, values in self.inherited.items()})
        if not self.tool:
            return
        call.domain, call.effect = self.tool.domain, self.tool.effect
        for name in set(self.tool.sensitive) & self.arguments.keys():
            if self.arguments[name] not in (values := call.sensitive.setdefault(name, [])):
                values.append(self.arguments[name])
        if self.preview and not self.refusal:
            call.preview, call.resource = self.preview, self.resource
            call.fingerprint = self.tool.fingerprint

    def changes_from(self, call: Call) -> list[dict[str, Any]]:
        """How this differs from the revision that approvers saw."""
        assert self.tool and self.preview and call.preview
        compared = {
            "argument": (call.arguments, self.arguments),
            "fact": (dict(call.preview["facts"]), dict(self.preview["facts"])),
            "resource": ({"": call.resource}, {"": self.resource}),
        }
        changes = [
            {"kind": kind, "name": name, "before": before.get(name), "after": after.get(name)}
            for kind, (before, after) in compared.items()
            for name in {**after, **before}
            if _differ(before.get(name, ...), after.get(name, ...))
        ]
        # Compared whole, since a server could search for a definition with the same start.
        if call.fingerprint != self.tool.fingerprint:
            starts = {"before": call.fingerprint[:8], "after": self.tool.fingerprint[:8]}
            changes.append({"kind": "definition", "name": "", **starts})
        return changes

    def _comparable_arguments(self) -> Arguments:
        """40, 40.0 and "40.00" are one amount, but "1.10" and "1.1" are two strings."""
        schemas = self.tool.parameters.get("properties", {}) if self.tool else {}
        comparable = dict(self.arguments)
        for name, value in self.arguments.items():
            is_text = isinstance(schemas.get(name), dict) and schemas[name].get("type") == "string"
            if isinstance(value, str | int | float) and not is_text:
                text = str(value)
                comparable[name] = (
                    text.rstrip("0").rstrip(".") if FRACTION.fullmatch(text) else text
                )
        return comparable


def _differ(before: Any, after: Any) -> bool:
    if isinstance(before, dict) and isinstance(after, dict) and before.keys() == after.keys():
        return any(_differ(before[name], after[name]) for name in before)
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        return any(map(_differ, before, after))
    # In Python, True equals 1.
    return before != after or isinstance(before, bool) != isinstance(after, bool)
