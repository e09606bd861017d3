"""Reading and admitting what MCP servers offer, beside the catalogue's lint."""

import json
import time
from collections import defaultdict
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from asgiref.sync import async_to_sync
from django.contrib import messages
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agentweb.actions.catalogue import admit_tool
from agentweb.actions.errors import Conflict, Declined
from agentweb.admin.health import awaiting_admission, catalogue_health
from agentweb.admin.pages import Recorded, page_of
from agentweb.admin.text import diff, visible
from agentweb.engine.catalogue import sync_and_close, sync_declared, sync_servers
from agentweb.models import ToolEntry
from agentweb.policy.catalogue import Catalogue, current_catalogue, mcp_servers
from agentweb.toolkit.definition import digest

if TYPE_CHECKING:
    from agentweb.routing.lint import Finding

TOOLS_A_PAGE, FINDINGS_A_PAGE = 10, 25
# Which tools are unused changes without a new catalogue.
LINT_SECONDS = 60


class AdmissionPages(Recorded):
    def own_urls(self) -> list[URLPattern]:
        return [
            self.route("admission/", self.admission, "admission"),
            self.route("sync/", require_POST(self.sync), "sync"),
            self.route("<str:object_id>/admit/", self.admit, "admit"),
        ]

    def admission(self, request: HttpRequest) -> HttpResponse:
        self.require_view(request)
        page, findings = page_of(request, awaiting_admission(), TOOLS_A_PAGE), lint_findings()
        return self.page(
            request,
            "admission",
            _("Admission and lint"),
            page=page,
            reviews=[_review(entry) for entry in page.rows],
            findings=page_of(request, list(findings.items()), FINDINGS_A_PAGE, "lint"),
            has_servers=bool(mcp_servers().configs),
            may_change=self.has_change_permission(request),
            **catalogue_health(),
        )

    def sync(self, request: HttpRequest) -> HttpResponse:
        self.require_change(request)
        sync_declared(actor=request.user)
        # Outside ASGI, the event loop ends with the request.
        sync = sync_servers if isinstance(request, ASGIRequest) else sync_and_close
        problems = async_to_sync(sync)(actor=request.user)
        for problem in problems:
            messages.warning(request, problem)
        if not problems:
            messages.success(request, _("The catalogue is up to date."))
        return redirect(self.url("admission"))

    def admit(self, request: HttpRequest, object_id: str) -> HttpResponse:
        entry = self.find(request, object_id)
        if request.method == "POST":
            self.require_change(request)
        if not entry.server:
            return redirect(self.url("toolentry_change", entry.pk))
        if request.method != "POST":
            context = {"entry": entry, "may_change": self.has_change_permission(request)}
            title = _("Admit %(name)s") % {"name": entry}
            return self.page(request, "admit", title, review=_review(entry), **context)

        if request.POST.get("effect") not in ("read", "write"):
            return HttpResponseBadRequest(_("Admit it either as a read or as a write."))
        try:
            if request.POST.get("definition") != digest(entry.definition):
                raise Conflict(
                    _("%(name)s has changed again. Read it once more.") % {"name": entry}
                )
            admit_tool(entry, as_read=request.POST["effect"] == "read", actor=request.user)
        except Declined as error:
            messages.error(request, str(error))
            return redirect(self.url("admit", entry.pk))
        messages.success(request, _("The tool %(name)s is admitted.") % {"name": entry})
        return redirect(self.url("admission"))


def lint_findings() -> dict[str, list[str]]:
    """By tool or domain. They are worded outside the cache, which every language shares."""
    found = defaultdict(list)
    for finding in _findings(current_catalogue(), time.monotonic() // LINT_SECONDS):
        found[finding.tool].append(_(finding.template) % finding.values)
    return dict(found)


@lru_cache(maxsize=1)
def _findings(catalogue: Catalogue, moment: float) -> "list[Finding]":
    from agentweb.engine.lint import lint_catalogue

    return lint_catalogue()


def _review(entry: ToolEntry) -> dict[str, Any]:
    now = json.loads(entry.definition)
    has_changed = bool(entry.admitted_definition) and not entry.is_admitted
    then = json.loads(entry.admitted_definition) if has_changed else now
    schemas = (visible(each["input_schema"], 2) for each in (then, now))
    return {
        "entry": entry,
        "digest": digest(entry.definition),
        "has_changed": has_changed,
        "description": diff(then["description"], now["description"]),
        "schema": diff(*schemas),
        "claims_read_only": now["read_only_hint"],
        "hint_has_changed": then["read_only_hint"] != now["read_only_hint"],
        "findings": lint_findings().get(entry.name, []),
    }
