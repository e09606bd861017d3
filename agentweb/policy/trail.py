"""Reading the audit trail out, a page at a time, with sensitive arguments masked."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from django.db.models import Max, QuerySet

from agentweb.models import AuditEntry
from agentweb.policy.masking import mask
from agentweb.policy.people import usernames

PAGE = 500
FORMATS = ("csv", "jsonl")
COLUMNS = (
    *("number", "time", "event", "actor", "actor_name", "subject", "subject_name"),
    *("call", "tool", "outcome", "details", "erased", "digest"),
)
# Ours, never an argument's. Masking a digit in an id would only give that digit away.
_NEVER_SECRET = ("by", "conversation", "parent", "revision", "attempt")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")

Progress = Callable[[int], Any]


def pages(entries: QuerySet[AuditEntry], size: int = PAGE) -> Iterator[list[AuditEntry]]:
    """Oldest first. Each page is a query of its own, so no cursor or transaction stays open."""
    ordered = rest = entries.order_by("number")
    while page := list(rest[:size]):
        yield page
        if len(page) < size:
            return
        rest = ordered.filter(number__gt=page[-1].number)


def masked_details(entry: AuditEntry) -> dict[str, Any]:
    details = entry.details
    secrets = details.pop("sensitive", {})
    ours = {key: details.pop(key) for key in _NEVER_SECRET if key in details}
    return ours | mask(details, secrets)


def export_chunks(
    entries: QuerySet[AuditEntry], format: str, *, progress: Progress = lambda count: None
) -> Iterator[str]:
    """The entries that exist when it starts, as `csv` or `jsonl`."""
    write = {"csv": _as_csv, "jsonl": _as_json_lines}[format]
    last = AuditEntry.objects.aggregate(last=Max("number", default=0))["last"]
    if format == "csv":
        yield ",".join(COLUMNS) + "\r\n"
    for page in pages(entries.defer(None).filter(number__lte=last)):
        names = usernames({entry.subject for entry in page} - {""})
        yield write(_record(entry, names) for entry in page)
        progress(len(page))


def _record(entry: AuditEntry, names: dict[str, str]) -> dict[str, Any]:
    details = masked_details(entry)
    return {
        "number": entry.number,
        "time": entry.created_at.isoformat(),
        "event": entry.kind,
        "actor": entry.actor,
        "actor_name": details.pop("by", ""),
        "subject": entry.subject,
        "subject_name": names.get(entry.subject, "") if entry.payload else "",
        "call": str(entry.call or ""),
        "tool": entry.tool,
        "outcome": entry.outcome,
        "details": details,
        "erased": not entry.payload,
        "digest": entry.digest,
    }


def _as_json_lines(records: Iterable[dict[str, Any]]) -> str:
    # ASCII, since some readers also end a line at U+2028.
    return "".join(json.dumps(record) + "\n" for record in records)


def _as_csv(records: Iterable[dict[str, Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, record.values()) for record in records)
    return text.getvalue()


def _cell(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"'{text}" if _FORMULA.match(text) else text
