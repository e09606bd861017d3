"""The dashboard and a request's own page."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from agentweb.models import State, User
from agentweb.models.calls import OPEN
from agentweb.policy.access import Access, access_of, visible_requests
from agentweb.policy.catalogue import current_catalogue
from agentweb.web.approvals.board import current_board
from agentweb.web.approvals.inbox import Filters, history_for, waiting_for
from agentweb.web.approvals.origin import draw_origin, visible_card
from agentweb.web.drawing import Viewer
from agentweb.web.views import signed_in


@require_safe
@signed_in
def inbox(request: Any) -> HttpResponse:
    viewer, filters = Viewer.of(request.user), Filters.of(request.GET)
    waiting = waiting_for(viewer.id, current_board(), filters)
    context = {
        "cards": [card.draw(viewer, "inbox") for card in waiting.cards],
        "footer": waiting.draw_footer(),
        **_filter_context(request.user, filters),
    }
    return render(request, "agentweb/approvals/inbox.html", context)


@require_safe
@signed_in
def history(request: Any) -> HttpResponse:
    filters = Filters.of(request.GET)
    calls, has_more = history_for(request.user, filters)
    context = {
        "calls": calls,
        "states": [state for state in State if state not in (*OPEN, State.CANCELLED)],
        **filters.links(has_more=has_more),
        **_filter_context(request.user, filters),
    }
    return render(request, "agentweb/approvals/history.html", context)


@require_safe
@signed_in
def request_page(request: Any, call_id: UUID) -> HttpResponse:
    viewer, card = Viewer.of(request.user), visible_card(request.user, call_id)
    context = {
        "call": card.call,
        "card": card.draw(viewer, "page"),
        "origin": draw_origin(card.call, viewer),
    }
    return render(request, "agentweb/approvals/request.html", context)


@require_safe
@signed_in
def origin(request: Any, call_id: UUID) -> HttpResponse:
    call = get_object_or_404(visible_requests(request.user), pk=call_id)
    return HttpResponse(draw_origin(call, Viewer.of(request.user)))


def _filter_context(user: User, filters: Filters) -> dict[str, Any]:
    access = access_of(user.pk)
    return {"filters": filters, "tools": _writes(access), "approves": access.scopes["approve"]}


def _writes(access: Access) -> list[str]:
    tools = [listing.tool for listing in current_catalogue().listings.values()]
    return [
        tool.name
        for tool in tools
        if tool.effect == "write"
        and any(access.may(can, tool.name, tool.domain) for can in ("use", "approve"))
    ]
