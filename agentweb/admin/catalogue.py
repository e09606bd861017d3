"""The catalogue: each tool's settings, wording, usage and retirement."""

from collections import Counter, defaultdict
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agentweb.actions.catalogue import reword_tool
from agentweb.actions.change import change
from agentweb.admin import wording
from agentweb.admin.admission import AdmissionPages
from agentweb.admin.charts import Counts
from agentweb.admin.health import catalogue_health
from agentweb.admin.pages import Filters, Page, page_of, people
from agentweb.admin.text import mean_time, number
from agentweb.admin.usage import recent_months
from agentweb.models import ToolEntry
from agentweb.policy.catalogue import Catalogue, current_catalogue
from agentweb.policy.tallies import TOOLS, Wanted, read_tallies, users_of

TOOLS_A_PAGE = 30
STATUSES = {
    "on": _("On"),
    "off": _("Switched off"),
    "waiting": _("Awaits admission"),
    "unavailable": _("Unavailable"),
    "retired": _("Retired"),
}
ORDERS = {"calls": _("Most calls"), "failed": _("Most failures"), "rejected": _("Most rejections")}
USAGE = ("offers", "calls", "failed", "rejected")


class ToolFilters(Filters):
    q = forms.CharField(label=_("Name, domain or owner"), widget=forms.SearchInput)
    effect = forms.ChoiceField(
        label=_("Effect"), choices=[("", _("Any")), ("read", _("Read")), ("write", _("Write"))]
    )
    status = forms.ChoiceField(
        label=_("Status"), choices=[("", _("Any")), *STATUSES.items(), ("unused", _("Never used"))]
    )
    order = forms.ChoiceField(label=_("Order"), choices=[("", _("By name")), *ORDERS.items()])

    def tools(self, catalogue: Catalogue) -> list[str]:
        """The names that pass the filters that need no usage."""
        given, names = self.cleaned_data, []
        entries = ToolEntry.objects.filter(effect__startswith=given["effect"])
        rows = entries.values_list("name", "domain", "owner", "retired_at")
        for name, domain, owner, retired in rows:
            words = f"{name} {domain} {_owner(name, owner, catalogue)}".casefold()
            statuses = ("", "unused", _status(name, retired, catalogue))
            if given["q"].casefold() in words and given["status"] in statuses:
                names.append(name)
        return names

    def page(self, request: HttpRequest, catalogue: Catalogue) -> tuple[Page, dict[str, Counts]]:
        """A page of names, and their usage."""
        if not self.is_valid():
            return page_of(request, []), {}
        names, order = self.tools(catalogue), self.cleaned_data["order"]
        only_unused = self.cleaned_data["status"] == "unused"
        needed = None if order or only_unused else page_of(request, names, TOOLS_A_PAGE).rows
        [tallies] = read_tallies(Wanted(TOOLS, [""], needed))
        usage = defaultdict(Counter, {name: counts for (_all, name), counts in tallies.items()})
        if only_unused:
            names = [name for name in names if not usage[name]["calls"]]
        if order:
            names.sort(key=lambda name: -usage[name][order])
        return page_of(request, names, TOOLS_A_PAGE), usage


class ToolAdmin(AdmissionPages):
    change_form_template = "agentweb/admin/tool.html"
    readonly_fields = ("domain", "effect", "status")

    def own_urls(self) -> list[URLPattern]:
        return [
            *super().own_urls(),
            self.route("<str:object_id>/versions/", self.versions, "versions"),
            self.route("<str:object_id>/retire/", self.retire, "retire"),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        self.require_view(request)
        filters, catalogue = ToolFilters(request), current_catalogue()
        page, usage = filters.page(request, catalogue)
        entries = ToolEntry.objects.in_bulk(page.rows, field_name="name")
        rows = [_row(entries[name], usage[name], catalogue) for name in page.rows]
        context = {"filters": filters, "page": page, "rows": rows, **catalogue_health()}
        return self.page(request, "catalogue", _("Catalogue"), **context)

    @admin.display(description=_("status"))
    def status(self, entry: ToolEntry) -> str:
        label = STATUSES[_status(entry.name, entry.retired_at, current_catalogue())]
        return f"{label}: {entry.problem}" if entry.problem else str(label)

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **more: Any
    ) -> Any:
        if self.has_change_permission(request):
            more["form"] = wording.form_for(obj)
        more["help_texts"] = {
            "pinned": _("To everyone who may use it, whatever they ask."),
            "owner": _("Who answers for it. Empty means the owner that the tool declares."),
        }
        return super().get_form(request, obj, change, **more)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        may_change = self.has_change_permission(request)
        parameters = wording.form_for(obj).parameters if may_change else ["parameter_descriptions"]
        note = _("What the model reads. Empty a field to go back to the tool's own text.")
        fieldsets = [
            (None, {"fields": (*self.readonly_fields, *wording.SETTINGS)}),
            (_("Description"), {"fields": wording.TEXTS, "description": note}),
            (_("Parameters"), {"fields": tuple(parameters)}),
        ]
        return fieldsets if parameters else fieldsets[:-1]

    def render_change_form(
        self, request: HttpRequest, context: Any, *args: Any, **more: Any
    ) -> Any:
        [usage] = read_tallies(Wanted(TOOLS, [*recent_months(12), ""], [context["original"].name]))
        context["usage"] = [
            (period, [*_usage_cells(counts), number(counts["misses"])])
            for (period, _name), counts in sorted(usage.items(), reverse=True)
        ]
        context |= {"title": context["original"].name, "subtitle": ""}
        return super().render_change_form(request, context, *args, **more)

    def save_model(self, request: HttpRequest, obj: ToolEntry, form: Any, change: bool) -> None:
        obj.save(update_fields=[name for name in form.changed_data if name in wording.SETTINGS])
        reword_tool(obj, form.texts(), actor=request.user)

    def versions(self, request: HttpRequest, object_id: str) -> HttpResponse:
        entry = self.find(request, object_id)
        if request.method == "POST":
            self.require_change(request)
            texts = {str(version.pk): version.texts for version in entry.versions.all()}
            if (chosen := texts.get(request.POST.get("version", ""))) is None:
                raise Http404
            reword_tool(entry, chosen, actor=request.user)
            messages.success(request, gettext("That version is in use again."))
            return redirect(request.path)
        title = gettext("Versions of %(name)s") % {"name": entry}
        context = {"entry": entry, "may_change": self.has_change_permission(request)}
        return self.page(request, "versions", title, versions=wording.history(entry), **context)

    def retire(self, request: HttpRequest, object_id: str) -> HttpResponse:
        entry = self.find(request, object_id)
        if request.method == "POST":
            self.require_change(request)
            entry.retired_at = None if "restore" in request.POST else timezone.now()
            with change(actor=request.user):
                entry.save(update_fields=["retired_at"])
            return redirect(self.url("toolentry_change", entry.pk))

        [used] = read_tallies(Wanted(users_of(entry.name), recent_months(2)))
        calls: Counts = Counter()
        for (_month, user), counts in used.items():
            calls[user] += counts["calls"]
        page = page_of(request, calls.most_common())
        names = people(user for user, _count in page.rows)
        return self.page(
            request,
            "retire",
            gettext("Retirement of %(name)s") % {"name": entry},
            entry=entry,
            page=page,
            users=[(names[user], number(count)) for user, count in page.rows],
            may_change=self.has_change_permission(request),
        )


def _status(name: str, retired_at: Any, catalogue: Catalogue) -> str:
    listing = catalogue.listings.get(name)
    if retired_at:
        return "retired"
    if not listing or not listing.is_reachable:
        return "unavailable"
    if not listing.entry.is_admitted:
        return "waiting"
    return "on" if listing.entry.enabled else "off"


def _owner(name: str, named: str, catalogue: Catalogue) -> str:
    listing = catalogue.listings.get(name)
    return named or (listing.tool.owner if listing else "")


def _row(entry: ToolEntry, counts: Counts, catalogue: Catalogue) -> dict[str, Any]:
    status = _status(entry.name, entry.retired_at, catalogue)
    return {
        "entry": entry,
        "owner": _owner(entry.name, entry.owner, catalogue),
        "status": status,
        "status_label": STATUSES[status],
        "is_unused": not counts["calls"],
        "usage": _usage_cells(counts),
    }


def _usage_cells(counts: Counts) -> list[str]:
    return [*(number(counts[name]) for name in USAGE), mean_time(counts["run_ms"], counts["runs"])]
