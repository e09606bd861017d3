"""Charts, and tokens and timings by user, model and day."""

import calendar
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from typing import Any

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.formats import date_format
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agentweb.admin.charts import CHARTS, Counts
from agentweb.admin.pages import Filters, PersonField, ReadOnly, page_of, people
from agentweb.admin.text import mean_time, number
from agentweb.policy.tallies import MODELS, SITE, USERS, Wanted, models_of, read_tallies

SPANS = {"7": _("7 days"), "30": _("30 days"), "90": _("90 days")}
USERS_A_PAGE = 20


class UsageFilters(Filters):
    period = forms.CharField(label=_("Month or day"))
    person = PersonField(label=_("Person"))

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request)
        self.initial["period"] = recent_months(1)[0]
        self.data = {**self.initial, **request.GET.dict()}

    def clean_period(self) -> str:
        period = self.cleaned_data["period"] or recent_months(1)[0]
        try:
            if period.count("-") == 1:
                return datetime.strptime(period, "%Y-%m").date().isoformat()[:7]
            return datetime.strptime(period, "%Y-%m-%d").date().isoformat()
        except ValueError:
            message = gettext("Write a month as 2027-01, or a day as 2027-01-31.")
            raise forms.ValidationError(message) from None


class UsageAdmin(ReadOnly):
    def own_urls(self) -> list[URLPattern]:
        return [self.route("tokens/", self.tokens, "tokens")]

    def get_object(self, *args: Any, **kwargs: Any) -> Any:
        raise Http404  # A tally has no page of its own.

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        self.require_view(request)
        span = request.GET["days"] if request.GET.get("days") in SPANS else "30"
        days = [today() - timedelta(ago) for ago in reversed(range(int(span)))]
        [site] = read_tallies(Wanted(SITE, [day.isoformat() for day in days]))
        # Translators: a date format for a chart's axis, with Django's letters for month and day.
        short = gettext("M j")
        counted = [
            (date_format(day, short), site.get((day.isoformat(), ""), Counter())) for day in days
        ]
        total = _sum(site.values())
        charts = [chart.draw(counted, total) for chart in CHARTS]
        return self.page(request, "charts", _("Charts"), charts=charts, span=span, spans=SPANS)

    def tokens(self, request: HttpRequest) -> HttpResponse:
        self.require_view(request)
        filters = UsageFilters(request)
        sums = _token_sums(request, **filters.cleaned_data) if filters.is_valid() else {}
        return self.page(request, "tokens", _("Tokens and timings"), filters=filters, **sums)


def today() -> date:
    return datetime.now(UTC).date()


def recent_months(count: int) -> list[str]:
    """This month, then those before it."""
    now = today().year * 12 + today().month - 1
    return [f"{month // 12}-{month % 12 + 1:02}" for month in range(now, now - count, -1)]


def _token_sums(request: HttpRequest, period: str, person: str) -> dict[str, Any]:
    models, users = read_tallies(
        Wanted(models_of(person) if person else MODELS, _days_of(period)),
        Wanted(USERS, [period], [person] if person else None),
    )
    by_day, by_model = defaultdict(list), defaultdict(list)
    for (day, model), counts in sorted(models.items(), reverse=True):
        by_day[day].append(counts)
        by_model[model].append(counts)
    page = page_of(request, _most_first((k[1], n) for k, n in users.items()), USERS_A_PAGE)
    names = people(key for key, _counts in page.rows)
    model_sums = _most_first((model, _sum(counts)) for model, counts in by_model.items())
    return {
        "total": _cells(_sum(models.values())) if models else None,
        "by_model": [(model, _cells(counts)) for model, counts in model_sums],
        "by_day": [(day, _cells(_sum(counts))) for day, counts in by_day.items()],
        "by_user": [(names[key], _cells(counts)) for key, counts in page.rows],
        "page": page,
    }


def _days_of(period: str) -> list[str]:
    year, month, *day = map(int, period.split("-"))
    days = day or range(1, calendar.monthrange(year, month)[1] + 1)
    return [date(year, month, each).isoformat() for each in days]


def _sum(counts: Iterable[Counts]) -> Counts:
    total: Counts = Counter()
    for each in counts:
        total.update(each)
    return total


def _most_first(rows: Iterable[tuple[str, Counts]]) -> list[tuple[str, Counts]]:
    return sorted(rows, key=lambda row: (-row[1]["input_tokens"] - row[1]["output_tokens"], row[0]))


def _cells(counts: Counts) -> list[str]:
    sums = ("steps", "input_tokens", "cached_tokens", "output_tokens")
    return [
        *(number(counts[name]) for name in sums),
        mean_time(counts["first_token_ms"], counts["first_tokens"]),
        mean_time(counts["duration_ms"], counts["steps"]),
        mean_time(counts["duration_ms"]),
    ]
