"""The audit history: its list, one entry, a call's timeline, and the export."""

from array import array
from collections.abc import AsyncIterator, Iterator
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import Any
from uuid import UUID

from asgiref.sync import sync_to_async
from django import forms
from django.core.handlers.asgi import ASGIRequest
from django.core.validators import MaxValueValidator, MinValueValidator
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agentweb.admin.events import events_of
from agentweb.admin.pages import PAGE_SIZE, Filters, PersonField, ReadOnly
from agentweb.models import AuditEntry, State
from agentweb.policy.access import visible_requests
from agentweb.policy.search import Search, find_entries, words_in
from agentweb.policy.trail import PAGE, export_chunks

MEDIA_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl"}
DECISIONS = ("request.voted", "request.rejected", "write.settled")
STARTS = ("read.started", "write.started")


class DayField(forms.DateField):
    widget = forms.DateInput({"type": "date"})
    default_validators = [MinValueValidator(date(1970, 1, 1)), MaxValueValidator(date(9000, 1, 1))]


class AuditFilters(Filters):
    q = forms.CharField(label=_("Search"), max_length=200, widget=forms.SearchInput)
    person = PersonField(label=_("Person"))
    tool = forms.CharField(label=_("Tool"), max_length=300)
    outcome = forms.ChoiceField(label=_("Outcome"), choices=[("", _("Any")), *State.choices])
    since = DayField(label=_("First day"))
    until = DayField(label=_("Last day"))

    def clean_q(self) -> str:
        if (text := self.cleaned_data["q"]) and not words_in(text):
            raise forms.ValidationError(gettext("Search for a word or a number."))
        return text

    def search(self) -> Search:
        given = self.cleaned_data
        since, until = _midnight(given["since"]), _midnight(given["until"], days_later=1)
        return Search(given["q"], given["person"], given["tool"], given["outcome"], since, until)


class AuditAdmin(ReadOnly):
    def own_urls(self) -> list[URLPattern]:
        return [
            self.route("call/<uuid:call_id>/", self.timeline, "timeline"),
            self.route("export.<str:format>", self.export, "export"),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        self.require_view(request)
        filters, entries = AuditFilters(request), []
        given = request.GET.get("before", "")
        before = int(given[:18]) if given.isdecimal() else None
        if filters.is_valid():
            found = find_entries(filters.search(), before=before, batch=PAGE_SIZE + 1)
            entries = list(islice(found, PAGE_SIZE + 1))
        return self.page(
            request,
            "audit",
            _("Audit history"),
            filters=filters,
            events=events_of(entries[:PAGE_SIZE]),
            is_newest=not before,
            older=entries[-2].number if len(entries) > PAGE_SIZE else None,
        )

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **more: Any) -> Any:
        entry = self.find(request, object_id)
        if request.method == "POST":
            self.require_change(request)
        if entry.call:
            return redirect(f"{self.url('timeline', entry.call)}#entry-{entry.number}")
        [event] = events = events_of([entry])
        return self.page(request, "timeline", event.label, events=events)

    def timeline(self, request: HttpRequest, call_id: UUID) -> HttpResponse:
        """Drawn from the entries alone, since they outlive the call and its people."""
        self.require_view(request)
        events = events_of(list(AuditEntry.objects.filter(call=call_id).order_by("number")))
        if not events:
            raise Http404
        titles = [event.title for event in events if event.title]
        starts = [event for event in events if event.entry.kind in STARTS]
        cards = visible_requests(request.user).filter(pk=call_id)
        return self.page(
            request,
            "timeline",
            titles[-1] if titles else events[0].entry.tool,
            events=events,
            call_id=call_id,
            asked=events[0],
            decisions=[event for event in events if event.entry.kind in DECISIONS],
            ran=starts[-1] if starts else None,
            ended=events[-1],
            has_card=cards.exists(),
        )

    def export(self, request: HttpRequest, format: str) -> HttpResponseBase:
        self.require_view(request)
        if format not in MEDIA_TYPES:
            raise Http404
        filters = AuditFilters(request)
        if not filters.is_valid():
            return redirect(f"{self.url('auditentry_changelist')}?{request.GET.urlencode()}")
        chunks = _chunks(filters.search(), format)
        name = f"audit-{timezone.localdate()}.{format}"
        return StreamingHttpResponse(
            # Under ASGI, Django reads a plain iterator to its end before it sends anything.
            _one_by_one(chunks) if isinstance(request, ASGIRequest) else chunks,
            content_type=MEDIA_TYPES[format],
            headers={"Content-Disposition": f'attachment; filename="{name}"'},
        )


def _chunks(search: Search, format: str) -> Iterator[str]:
    if not search.words:
        yield from export_chunks(search.filtered(), format)
        return
    heading = list(export_chunks(AuditEntry.objects.none(), format))
    yield from heading
    numbers = array("q", (entry.number for entry in find_entries(search, batch=PAGE)))
    numbers.reverse()
    for start in range(0, len(numbers), PAGE):
        entries = AuditEntry.objects.filter(number__in=numbers[start : start + PAGE])
        yield from islice(export_chunks(entries, format), len(heading), None)


async def _one_by_one(chunks: Iterator[str]) -> AsyncIterator[str]:
    following = sync_to_async(lambda: next(chunks, None))
    while (chunk := await following()) is not None:
        yield chunk


def _midnight(day: date | None, days_later: int = 0) -> datetime | None:
    if day is None:
        return None
    return timezone.make_aware(datetime.combine(day + timedelta(days_later), time()))
