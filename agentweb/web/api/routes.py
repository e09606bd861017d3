"""The HTTP API: how it signs callers in, and how it says no."""

from collections.abc import Callable
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import re_path
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.parser import Parser
from ninja.security import HttpBearer

from agentweb.actions.errors import Declined
from agentweb.models import ApiToken, User
from agentweb.toolkit.definition import InvalidArguments
from agentweb.toolkit.values import EXACT_JSON, storable
from agentweb.web.api import calls, conversations


class Token(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        valid = ApiToken.objects.filter(
            Q(expires_at=None) | Q(expires_at__gt=timezone.now()), user__is_active=True
        )
        found = valid.filter(digest=ApiToken.digest_of(token)).select_related("user").first()
        return found and found.user


class ExactJson(Parser):
    """As strict as with a model's arguments: no amount is rounded, and no key counts twice."""

    def parse_body(self, request: HttpRequest) -> Any:
        return EXACT_JSON.decode(request.body.decode("utf-8-sig"))


api = NinjaAPI(title="Agentweb", auth=Token(), parser=ExactJson(), urls_namespace="agentweb-api")
api.add_router("conversations", conversations.router)
api.add_router("tool-calls", calls.router)


def _error(request: HttpRequest, status: int, detail: str) -> HttpResponse:
    response = api.create_response(request, {"detail": storable(detail)}, status=status)
    if status == 401:
        response["WWW-Authenticate"] = "Bearer"
    if status == 429:
        response["Retry-After"] = "60"
    return response


@api.exception_handler(Declined)
def declined(request: HttpRequest, error: Declined) -> HttpResponse:
    return _error(request, error.status, str(error))


@api.exception_handler(InvalidArguments)
def invalid_arguments(request: HttpRequest, error: InvalidArguments) -> HttpResponse:
    return _error(request, 422, f"The arguments are invalid: {error}")


@api.exception_handler(ValidationError)
def invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    if any(each["loc"][0] == "path" for each in error.errors):
        return not_found(request, error)
    if any(each["type"] == "model_type" for each in error.errors):
        return _error(request, 422, "The body is not a JSON object.")
    causes = (f"{each['loc'][-1]}: {each['msg']}" for each in error.errors[:10])
    return _error(request, 422, "; ".join(causes))


@api.exception_handler(HttpError)
def unreadable(request: HttpRequest, error: HttpError) -> HttpResponse:
    if isinstance(error, AuthenticationError):
        return _error(request, 401, "Send a valid API token as 'Authorization: Bearer TOKEN'.")
    if isinstance(error.__cause__, RequestDataTooBig):
        return too_big(request, error)
    return _error(request, 422, "The body is not valid JSON with each key given once.")


@api.exception_handler(RequestDataTooBig)
def too_big(request: HttpRequest, error: Exception) -> HttpResponse:
    return _error(request, 413, "The request's body is too large.")


@api.exception_handler(Http404)
def not_found(request: HttpRequest, error: Exception) -> HttpResponse:
    return _error(request, 404, "It does not exist, or is not yours to see.")


@csrf_exempt
def no_such_path(request: HttpRequest) -> HttpResponse:
    return _error(request, 404, "The API has no such path. Its paths have no trailing slash.")


def _naming_methods(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Ninja refuses a wrong method in plain text, and has no handler for that."""

    @csrf_exempt
    def respond(request: HttpRequest, **arguments: Any) -> HttpResponse:
        response = view(request, **arguments)
        if response.status_code != 405:
            return response
        refusal = _error(request, 405, f"This path takes only {response['Allow']}.")
        refusal["Allow"] = response["Allow"]
        return refusal

    return respond


def api_urls() -> tuple[list[Any], str, str]:
    """Every error under these has a `detail`, also for a wrong path or method."""
    found, app, namespace = api.urls
    patterns: list[Any] = found
    for pattern in patterns:
        is_root = pattern.name == "api-root"
        pattern.callback = no_such_path if is_root else _naming_methods(pattern.callback)
    return [*patterns, re_path("", no_such_path)], app, namespace
