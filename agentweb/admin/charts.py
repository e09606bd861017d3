"""Bar charts by day, laid out for a template to draw as SVG. Positions are percentages."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext_lazy as _

from agentweb.admin.text import NOTHING, mean_time, number

Counts = Counter[str]
MINUTE = 60_000


@dataclass(frozen=True)
class Series:
    label: Any
    colour: str
    value: Callable[[Counts], float | None]


@dataclass(frozen=True)
class Chart:
    """Its series are stacked. `top` is the axis's end, where the values alone should not set it."""

    title: Any
    series: Sequence[Series]
    format: Callable[[float], str] = number
    top: float | None = None
    # The axis ends at a round number of the largest of these that fits.
    units: Sequence[int] = (1,)

    def draw(self, days: Sequence[tuple[str, Counts]], total: Counts) -> dict[str, Any]:
        values = [[series.value(counts) for series in self.series] for _day, counts in days]
        top = self.top or self._round_up(max(sum(filter(None, row)) for row in values))
        slot, bars, rows = 100 / len(days), [], []
        for index, ((day, _counts), row) in enumerate(zip(days, values, strict=True)):
            rows.append((day, [self._shown(value) for value in row]))
            y = 100.0
            for series, value in zip(self.series, row, strict=True):
                if value:
                    height = 100 * value / top
                    y -= height
                    box = (slot * (index + 0.15), y, slot * 0.7, height)
                    tip = f"{day}, {series.label}: {self.format(value)}"
                    bars.append((series.colour, tip, *(f"{each:.2f}%" for each in box)))
        totals = [series.value(total) for series in self.series]
        return {
            "title": self.title,
            "headline": self.format(sum(filter(None, totals))) if totals != [None] else NOTHING,
            "legend": list(zip(self.series, map(self._shown, totals), strict=True)),
            "ticks": [self.format(top), self.format(top / 2), "0"],
            "days": [days[0][0], days[len(days) // 2][0], days[-1][0]],
            "bars": bars,
            "rows": rows,
        }

    def _shown(self, value: float | None) -> str:
        return NOTHING if value is None else self.format(value)

    def _round_up(self, highest: float) -> float:
        unit = max((unit for unit in self.units if unit <= highest), default=self.units[0])
        power = 10 ** math.floor(math.log10(max(highest / unit, 2)))
        steps = (step * power for step in (1, 2, 4, 6, 8, 10))
        return unit * next(step for step in steps if step >= max(highest / unit, 2))


def _count(name: str) -> Callable[[Counts], float]:
    return lambda counts: counts[name]


def _approval_rate(counts: Counts) -> float | None:
    decided = counts["approved"] + counts["rejected"]
    return counts["approved"] / decided if decided else None


def _time_to_decision(counts: Counts) -> float | None:
    return counts["decision_ms"] / counts["decisions"] if counts["decisions"] else None


def _short(value: float) -> str:
    for size, letter in ((10**9, "G"), (10**6, "M")):
        if value >= size:
            return f"{value / size:.4g}{letter}"
    return number(value)


CHARTS = (
    Chart(
        _("Calls"),
        [
            Series(_("Reads"), "blue", _count("reads")),
            Series(_("Writes"), "amber", _count("writes")),
            Series(_("Refused"), "grey", _count("refused_at_once")),
        ],
    ),
    Chart(
        _("Approval rate"),
        [Series(_("Approved, of the requests decided"), "green", _approval_rate)],
        format="{:.0%}".format,
        top=1,
    ),
    Chart(
        _("Time to decision"),
        [Series(_("Mean wait for approval or rejection"), "blue", _time_to_decision)],
        format=mean_time,
        units=(1000, MINUTE, 60 * MINUTE),
    ),
    Chart(
        _("Failures"),
        [
            Series(_("Failed calls"), "red", _count("failed")),
            Series(_("Unknown outcomes"), "amber", _count("unknown")),
            Series(_("Failed model calls"), "grey", _count("failed_steps")),
        ],
    ),
    Chart(
        _("Tokens"),
        [
            Series(_("Cached input"), "green", _count("cached_tokens")),
            Series(_("Other input"), "blue", lambda n: n["input_tokens"] - n["cached_tokens"]),
            Series(_("Output"), "amber", _count("output_tokens")),
        ],
        format=_short,
    ),
)
