"""Totals of calls and steps: the stored tallies, plus whatever has happened since their mark.

| Subject       | Period          | Name  |
|---------------|-----------------|-------|
| SITE          | day             |       |
| TOOLS         | month, all time | tool  |
| users_of(..)  | month           | user  |
| USERS         | day, month      | user  |
| MODELS        | day             | model |
| models_of(..) | day             | model |

Days are UTC's, as for budgets. Calls are counted from the audit trail, so deleting a conversation
changes no total.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import QuerySet

from agentweb.models import AuditEntry, Call, Step, Tally, TallyMark

SITE, TOOLS, USERS, MODELS = "site", "tools", "users", "models"
# By subject, period and name.
Totals = defaultdict[tuple[str, str, str], Counter[str]]

# The entries that count, and as what.
_COUNTED = {
    "read.started": ("calls", "reads"),
    "request.opened": ("calls", "writes"),
    "call.refused": ("refused",),
    "request.approved": ("approved",),
    "request.rejected": ("rejected",),
    "request.expired": ("expired",),
    "read.succeeded": (),
    "write.succeeded": (),
    "read.failed": ("failed",),
    "write.failed": ("failed",),
    "write.unknown": ("unknown",),
}
_DECISIONS = ("request.approved", "request.rejected")
_RUNS = ("read.succeeded", "write.succeeded", "read.failed", "write.failed")
_STEP_SUMS = ("input_tokens", "cached_tokens", "output_tokens", "routing_ms", "duration_ms")


@dataclass(frozen=True)
class Wanted:
    """A subject's tallies for these periods and, if any are given, only for these names."""

    subject: str
    periods: Collection[str]
    names: Collection[str] | None = None

    def stored(self) -> QuerySet[Tally]:
        rows = Tally.objects.filter(subject=self.subject, period__in=self.periods)
        return rows if self.names is None else rows.filter(name__in=self.names)

    def has(self, subject: str, period: str, name: str) -> bool:
        is_named = self.names is None or name in self.names
        return subject == self.subject and period in self.periods and is_named


def users_of(tool: str) -> str:
    return f"users of {tool}"


def models_of(user_id: Any) -> str:
    return f"models of {user_id}"


def read_tallies(*wanted: Wanted) -> list[dict[tuple[str, str], Counter[str]]]:
    """For each of these, the exact totals by period and name."""
    mark, reached = None, _mark()
    while reached != mark:  # Tallies that moved on while they were read would count some twice.
        mark = reached
        stored = [list(each.stored().values_list("period", "name", "counts")) for each in wanted]
        reached = _mark()

    recent: Totals = defaultdict(Counter)
    count_entries(recent, AuditEntry.objects.filter(number__gt=reached[0]))
    count_steps(recent, steps_after(reached[1]))
    results = []
    for each, rows in zip(wanted, stored, strict=True):
        totals = defaultdict(Counter, {(period, name): Counter(n) for period, name, n in rows})
        for key, counts in recent.items():
            if each.has(*key):
                totals[key[1:]].update(counts)
        results.append(dict(totals))
    return results


def steps_after(time: datetime | None) -> QuerySet[Step]:
    return Step.objects.filter(created_at__gt=time) if time else Step.objects.all()


def count_entries(totals: Totals, entries: QuerySet[AuditEntry]) -> None:
    entries = entries.filter(kind__in=_COUNTED)
    timed = Call.objects.filter(pk__in=entries.filter(kind__in=_DECISIONS + _RUNS).values("call"))
    times = timed.values_list("pk", "created_at", "started_at", "finished_at")
    calls: dict[Any, Any] = {pk: rest for pk, *rest in times}
    rows = entries.values_list("kind", "created_at", "tool", "actor", "subject", "call")
    for kind, time, tool, actor, requester, call in rows:
        counts = dict.fromkeys(_COUNTED[kind], 1)
        # A request that is refused at its last check has no actor, and was counted when opened.
        if kind == "call.refused" and actor:
            counts |= {"calls": 1, "refused_at_once": 1}
        asked, started, finished = calls.get(call, (None, None, None))
        if kind in _DECISIONS and asked:
            counts |= {"decisions": 1, "decision_ms": _milliseconds(time - asked)}
        if kind in _RUNS and started and finished:
            counts |= {"runs": 1, "run_ms": _milliseconds(finished - started)}

        day, month = _periods(time)
        for key in (SITE, day, ""), (TOOLS, month, tool), (TOOLS, "", tool):
            totals[key].update(counts)
        if "calls" in counts:
            totals[users_of(tool), month, requester]["calls"] += 1


def count_steps(totals: Totals, steps: QuerySet[Step]) -> None:
    fields = ("created_at", "user", "model", "offered", "missed", "failure", "first_token_ms")
    offers: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    rows = steps.values_list(*fields, *_STEP_SUMS)
    for time, user, model, offered, missed, failure, first_token, *sums in rows:
        counts = dict(zip(_STEP_SUMS, sums, strict=True), steps=1)
        if first_token is not None:
            counts |= {"first_tokens": 1, "first_token_ms": first_token}
        if failure and failure != "stopped":
            counts["failed_steps"] = 1

        (day, month), user = _periods(time), "" if user is None else str(user)
        by_user = (USERS, day, user), (USERS, month, user), (models_of(user), day, model)
        for key in (SITE, day, ""), (MODELS, day, model), *by_user:
            totals[key].update(counts)
        offers[month, "offers"].update(offered)
        offers[month, "misses"].update(missed)

    for (month, counter), tools in offers.items():
        for tool, count in tools.items():
            totals[TOOLS, month, tool][counter] += count
            totals[TOOLS, "", tool][counter] += count


def _mark() -> tuple[int, datetime | None]:
    return TallyMark.objects.values_list("last_entry", "last_step_at").first() or (0, None)


def _periods(time: datetime) -> tuple[str, str]:
    day = time.astimezone(UTC).date().isoformat()
    return day, day[:7]


def _milliseconds(span: timedelta) -> int:
    return max(span // timedelta(milliseconds=1), 0)
