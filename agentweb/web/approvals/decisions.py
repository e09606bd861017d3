"""What people do to a request. Each answers with the card as it is now, whoever won a race."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_http_methods, require_POST

from agentweb.actions import votes
from agentweb.actions.errors import Conflict, Declined, Invalid
from agentweb.engine.edits import edit_request
from agentweb.models import Call
from agentweb.policy.access import visible_requests
from agentweb.policy.catalogue import current_catalogue
from agentweb.toolkit.definition import InvalidArguments
from agentweb.web.approvals.cards import Place, cards_of
from agentweb.web.approvals.edit_form import EditForm
from agentweb.web.approvals.inbox import CARDS_PER_PAGE
from agentweb.web.drawing import Viewer, draw
from agentweb.web.views import View, signed_in, whole_number

Decision = Callable[[Any, Call, int], object]
PLACES: dict[str, Place] = {"chat": "chat", "inbox": "inbox"}


def _require_acknowledgement(request: Any, call: Call, revision: int) -> None:
    if f"{call.pk}:{revision}" not in request.POST.getlist("acknowledged"):
        raise Invalid(_("This request has changed. Confirm that you have read what changed."))


def _approve(request: Any, call: Call, revision: int) -> None:
    if revision > 1:
        _require_acknowledgement(request, call, revision)
    votes.approve_request(call, revision=revision, actor=request.user)


def _reject(request: Any, call: Call, revision: int) -> None:
    reason = request.POST.get("reason", "")
    votes.reject_request(call, revision=revision, reason=reason, actor=request.user)


def _accept(request: Any, call: Call, revision: int) -> None:
    # A later edit may have replaced the one that the requester was reading.
    if revision > 2:
        _require_acknowledgement(request, call, revision)
    votes.accept_edit(call, revision=revision, actor=request.user)


def _withdraw(request: Any, call: Call, revision: int) -> None:
    votes.withdraw_request(call, actor=request.user)


def _settle(request: Any, call: Call, revision: int) -> None:
    outcome, note = request.POST.get("outcome", ""), request.POST.get("note", "")
    votes.settle_request(call, outcome=outcome, note=note, actor=request.user)


def _dismiss(request: Any, call: Call, revision: int) -> None:
    votes.dismiss_alert(call, actor=request.user)


def _view_of(decide: Decision) -> View:
    @require_POST
    @signed_in
    def view(request: Any, call_id: UUID) -> HttpResponse:
        call = _visible(request, call_id)
        try:
            decide(request, call, whole_number(request.POST.get("revision")))
        except Declined as error:
            return _cards(request, [call], str(error), error.status)
        return _cards(request, [call])

    return view


approve, reject, accept, withdraw, settle, dismiss = map(
    _view_of, (_approve, _reject, _accept, _withdraw, _settle, _dismiss)
)


@require_POST
@signed_in
def decide_several(request: Any) -> HttpResponse:
    """Each is `ID:REVISION`, as it was shown. One that has changed is left, and named."""
    decide = {"approve": _approve, "reject": _reject}.get(request.POST.get("decision", ""))
    try:
        pairs = [each.split(":") for each in request.POST.getlist("selected")]
        shown = {UUID(call_id): whole_number(revision) for call_id, revision in pairs}
    except ValueError:
        shown = {}
    if not decide or not 0 < len(shown) <= 2 * CARDS_PER_PAGE:
        raise Invalid(_("Select some of this page's requests, then approve or reject them."))

    calls = visible_requests(request.user).filter(pk__in=shown)
    in_order, problems = list(calls.order_by("created_at", "position")), []
    for call in in_order:
        try:
            decide(request, call, shown[call.pk])
        except Declined as error:
            problems.append(f"{call}: {error}")
    done = len(in_order) - len(problems)
    summary = ngettext(
        "Your decision is recorded for %(done)s of %(all)s request.",
        "Your decision is recorded for %(done)s of %(all)s requests.",
        len(shown),
    ) % {"done": done, "all": len(shown)}
    status = 200 if done == len(shown) else 409
    return _cards(request, in_order, "\n".join([summary, *problems]), status)


@require_http_methods(["GET", "POST"])
@signed_in
def edit(request: Any, call_id: UUID) -> HttpResponse:
    call, is_sent = _visible(request, call_id), request.method == "POST"
    given = request.POST if is_sent else request.GET
    revision = whole_number(given.get("revision"))
    if not (listing := current_catalogue().listings.get(call.tool)):
        raise Conflict(_("This tool no longer exists."))
    form, status = EditForm(call, listing.tool.parameters, request.POST if is_sent else None), 422
    if not is_sent:
        votes.check_may_edit(call, revision=revision, actor=request.user)
        status = 200
    elif form.is_valid():
        try:
            edit_request(call, revision=revision, arguments=form.arguments(), actor=request.user)
            return _cards(request, [call])
        except InvalidArguments as error:
            form.add_tool_errors(error)
        except Declined as error:
            form.add_error(None, str(error))
            status = error.status
    context = {"call": call, "form": form, "revision": str(revision), "place": given.get("place")}
    return render(request, "agentweb/approvals/edit.html", context, status=status)


def _visible(request: Any, call_id: UUID) -> Call:
    return get_object_or_404(visible_requests(request.user), pk=call_id)


def _cards(request: Any, calls: list[Call], message: str = "", status: int = 200) -> HttpResponse:
    viewer, place = Viewer.of(request.user), PLACES.get(request.POST.get("place", ""), "page")
    cards = cards_of(Call.objects.filter(pk__in=[call.pk for call in calls]))
    parts = [card.draw(viewer, place) for card in cards]
    return HttpResponse("".join([*parts, draw("toast", message=message)]), status=status)
