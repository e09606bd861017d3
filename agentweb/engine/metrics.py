"""Prometheus metrics. They are read from the database, so every server gives the whole site's.

A scrape counts only the audit entries and steps since the last one, and a turn pays nothing.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from types import SimpleNamespace
from typing import Any

from django.db.models import Count, Min, OuterRef, QuerySet, Subquery, Sum
from django.utils import timezone
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from agentweb.conf import conf
from agentweb.models import AuditEntry, Call, MetricTotals, Notification, Step, ToolEntry
from agentweb.models.calls import UNSETTLED
from agentweb.policy.catalogue import audit_head

Counts = Counter[tuple[str, ...]]
DECISIONS = ("request.approved", "request.rejected")
ERRORS = ("read.failed", "write.failed", "write.unknown")
ENDS = (
    *ERRORS,
    *("read.succeeded", "read.cancelled", "write.succeeded", "call.refused", "call.cancelled"),
    *("request.rejected", "request.withdrawn", "request.expired"),
)
BUCKETS = ("10", "60", "300", "900", "3600", "14400", "86400", "+Inf")
COUNTERS = {
    "tool_calls": ("Calls that ended.", ["tool", "state"]),
    "tool_errors": ("Calls that failed, or whose outcome was unknown.", ["tool"]),
    "tokens": ("Tokens used. Cached ones are a part of input.", ["model", "type"]),
    "model_errors": ("Model calls that failed.", ["model", "cause"]),
}


def exposition() -> bytes:
    return generate_latest(SimpleNamespace(collect=_families))


def _families() -> Iterator[Any]:
    yield from _gauges()
    counts = _counts()
    for name, (meaning, labels) in COUNTERS.items():
        family = CounterMetricFamily(f"agentweb_{name}", meaning, labels=labels)
        for (metric, *values), count in sorted(counts.items()):
            if metric == name:
                family.add_metric(values, count)
        yield family
    yield HistogramMetricFamily(
        "agentweb_decision_seconds",
        "From a request's opening to its approval or rejection.",
        buckets=[(bound, counts["decisions", bound]) for bound in BUCKETS],
        sum_value=counts["decision_ms",] / 1000,
    )


def _gauges() -> Iterator[GaugeMetricFamily]:
    unsettled = Call.objects.filter(state__in=UNSETTLED, effect="write").values("state")
    states = {
        row["state"]: row for row in unsettled.annotate(n=Count("*"), since=Min("created_at"))
    }
    for state in UNSETTLED:
        count = states[state]["n"] if state in states else 0
        yield GaugeMetricFamily(f"agentweb_{state}_requests", f"Requests that are {state}.", count)
    now = timezone.now()
    age = (now - states.get("pending", {"since": now})["since"]).total_seconds()
    yield GaugeMetricFamily(
        "agentweb_oldest_pending_request_seconds", "The longest wait for a decision.", age
    )
    yield GaugeMetricFamily(
        "agentweb_undelivered_notifications", "Still to be sent.", Notification.objects.count()
    )


def _counts() -> Counts:
    totals, _ = MetricTotals.objects.get_or_create(pk=1)
    counts: Counts = Counter({tuple(key): value for *key, value in totals.counts})
    # Entries commit in the order of their numbers, so none can appear behind the head.
    number = audit_head().number
    _add_calls(counts, AuditEntry.objects.filter(number__range=(totals.audit_number + 1, number)))

    # A step is dated by its start and stored at its end. Recent ones are added afresh each time.
    steps, until = Step.objects.all(), _when_all_steps_had_ended()
    if totals.steps_until:
        steps = steps.filter(created_at__gte=totals.steps_until)
        until = max(until, totals.steps_until)
    _add_steps(counts, steps.filter(created_at__lt=until))

    # Of two scrapes at once one is stored, and both answers are right.
    MetricTotals.objects.filter(
        pk=1, audit_number=totals.audit_number, steps_until=totals.steps_until
    ).update(
        audit_number=number,
        steps_until=until,
        counts=[[*key, value] for key, value in counts.items()],
    )
    _add_steps(counts, steps.filter(created_at__gte=until))
    return counts


def _when_all_steps_had_ended() -> datetime:
    return timezone.now() - timedelta(seconds=conf.response_seconds + conf.step_seconds + 300)


def _add_calls(counts: Counts, entries: QuerySet[AuditEntry]) -> None:
    tools = set(ToolEntry.objects.values_list("name", flat=True))
    ends = entries.filter(kind__in=ENDS).values_list("kind", "tool", "outcome")
    for kind, tool, state, count in ends.annotate(Count("number")):
        # A model can invent any number of names, and each label is a series for ever.
        is_invented = kind == "call.refused" and tool not in tools
        counts["tool_calls", "(no such tool)" if is_invented else tool, state] += count
        if not is_invented:
            # Zero too: Prometheus sees no increase in a series that starts at one.
            counts["tool_errors", tool] += count if kind in ERRORS else 0

    opened = Subquery(Call.objects.filter(pk=OuterRef("call")).values("created_at"))
    decisions = entries.filter(kind__in=DECISIONS).annotate(opened=opened)
    for decided_at, opened_at in decisions.values_list("created_at", "opened").iterator():
        if opened_at:
            seconds = max((decided_at - opened_at).total_seconds(), 0)
            counts["decision_ms",] += round(seconds * 1000)
            counts.update(("decisions", bound) for bound in BUCKETS if seconds <= float(bound))


def _add_steps(counts: Counts, steps: QuerySet[Step]) -> None:
    kinds = ("input", "cached", "output")
    sums = {kind: Sum(f"{kind}_tokens") for kind in kinds}
    rows: Any = steps.values("model", "failure").annotate(count=Count("*"), **sums)
    for row in rows:
        for kind in kinds:
            counts["tokens", row["model"], kind] += row[kind]
        if row["failure"] not in ("", "stopped"):
            counts["model_errors", row["model"], row["failure"]] += row["count"]
