"""Names the actor of every request, and gives Agentweb's own pages their headers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import available_timezones

from asgiref.sync import iscoroutinefunction
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.decorators import sync_and_async_middleware

from agentweb.actions.tracking import acting_as
from agentweb.conf import is_own_site

# The pages' script sets it to the browser's zone.
ZONE_COOKIE = "agentweb_zone"
_zones = cache(available_timezones)


@sync_and_async_middleware
def agentweb_middleware(get_response: Callable[[HttpRequest], Any]) -> Callable[[HttpRequest], Any]:
    def respond(request: HttpRequest) -> HttpResponse:
        with _handling(request):
            return _with_headers(request, get_response(request))

    async def respond_async(request: HttpRequest) -> HttpResponse:
        with _handling(request):
            return _with_headers(request, await get_response(request))

    return respond_async if iscoroutinefunction(get_response) else respond


@contextmanager
def _handling(request: HttpRequest) -> Iterator[None]:
    zone = request.COOKIES.get(ZONE_COOKIE)
    has_zone = zone and is_own_site() and zone in _zones()
    with (
        acting_as(lambda: request.user if request.user.is_authenticated else None),
        timezone.override(zone) if has_zone else nullcontext(),
    ):
        yield


def _with_headers(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    match = request.resolver_match
    apps = match.app_names if match else []
    if "agentweb" in apps or (is_own_site() and (match is None or "admin" in apps)):
        policy = _policy(settings.STATIC_URL or "", inline_styles="admin" in apps)
        response.setdefault("Content-Security-Policy", policy)
        response.setdefault("Cache-Control", "private, no-store")
    return response


@cache
def _policy(static_url: str, *, inline_styles: bool) -> str:
    ours = f"'self' {urlsplit(static_url).netloc}".strip()
    styles = f"{ours} 'unsafe-inline'" if inline_styles else ours
    return (
        f"default-src 'none'; script-src {ours}; style-src {styles}; img-src {ours};"
        " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
