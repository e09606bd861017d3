import json
from typing import Any
from uuid import UUID

from django.shortcuts import get_object_or_404
from ninja import Query, Router

from agentweb.actions import votes
from agentweb.engine.edits import edit_request
from agentweb.models import Call, State
from agentweb.policy.access import access_of, approvable_requests, visible_calls
from agentweb.web.api import schemas

router = Router(tags=["Tool calls"])
ERRORS: dict[Any, Any] = {frozenset({401, 403, 404, 409, 413, 422, 429}): schemas.Error}
CALL = {200: schemas.Call, **ERRORS}


def as_json(call: Call) -> dict[str, Any]:
    fields = {name: getattr(call, name) for name in schemas.Call.model_fields}
    if preview := call.preview:
        fields["preview"] = preview | {part: dict(preview[part]) for part in ("facts", "details")}
    return fields | {"result": None if call.is_open else call.result}


@router.get("", response={200: schemas.Calls, **ERRORS})
def browse(
    request: Any,
    state: State | None = None,
    limit: int = Query(100, ge=1, le=500),
    offset: int = Query(0, ge=0, le=10**9),
) -> Any:
    """Your own calls and the requests that you may approve, newest first."""
    user, wanted = request.auth, {"state": state} if state else {}
    # Asked apart, so that each has an index.
    own = Call.objects.filter(requester=user, **wanted)
    others = approvable_requests(access_of(user.pk)).filter(**wanted).exclude(requester=user)
    order, end = ("-created_at", "position", "id"), offset + limit
    keys = [
        key
        for calls in (own, others)
        for key in calls.order_by(*order).values_list("created_at", "position", "id")[:end]
    ]
    keys.sort(key=lambda key: (-key[0].timestamp(), *key[1:]))
    page = Call.objects.filter(pk__in=[pk for _, _, pk in keys[offset:end]]).order_by(*order)
    return {"items": map(as_json, page), "count": own.count() + others.count()}


@router.get("/{call_id}", response=CALL)
def read(request: Any, call_id: UUID) -> Any:
    return as_json(_visible(request, call_id))


@router.post("/{call_id}/approve", response=CALL)
def approve(request: Any, call_id: UUID, body: schemas.AtRevision) -> Any:
    return _act(votes.approve_request, request, call_id, **dict(body))


@router.post("/{call_id}/reject", response=CALL)
def reject(request: Any, call_id: UUID, body: schemas.Rejection) -> Any:
    return _act(votes.reject_request, request, call_id, **dict(body))


@router.post("/{call_id}/edit", response=CALL)
def edit(request: Any, call_id: UUID, body: schemas.Edit) -> Any:
    """`arguments` replaces all the arguments, as a new revision."""
    arguments = json.dumps(body.arguments)
    return _act(edit_request, request, call_id, revision=body.revision, arguments=arguments)


@router.post("/{call_id}/accept", response=CALL)
def accept(request: Any, call_id: UUID, body: schemas.AtRevision) -> Any:
    return _act(votes.accept_edit, request, call_id, **dict(body))


@router.post("/{call_id}/withdraw", response=CALL)
def withdraw(request: Any, call_id: UUID) -> Any:
    return _act(votes.withdraw_request, request, call_id)


@router.post("/{call_id}/settle", response=CALL)
def settle(request: Any, call_id: UUID, body: schemas.Settlement) -> Any:
    return _act(votes.settle_request, request, call_id, **dict(body))


@router.post("/{call_id}/dismiss", response=CALL)
def dismiss(request: Any, call_id: UUID) -> Any:
    """Take the alert of a contradicted settlement off the dashboard."""
    return _act(votes.dismiss_alert, request, call_id)


def _visible(request: Any, call_id: UUID) -> Call:
    return get_object_or_404(visible_calls(request.auth), pk=call_id)


def _act(action: Any, request: Any, call_id: UUID, **values: Any) -> dict[str, Any]:
    return as_json(action(_visible(request, call_id), actor=request.auth, **values))
