"""How django-axes counts failed sign-ins: by name, never by address.

Behind a proxy everyone has one address, and a header that gives another can be forged. So that a
stranger cannot lock someone out by her name, a browser she has signed in from has its own count.
"""

import secrets
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agentweb.conf import conf

COOKIE = "agentweb_browser"
REMEMBERED = timedelta(days=180)


def allowed_failures(request: HttpRequest, credentials: Any) -> int:
    return conf.sign_in_attempts


def counted_by(request: HttpRequest, credentials: Any) -> list[str]:
    return ["username"]


def counter_name(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    name = str((credentials or {}).get("username") or "")
    try:
        browser = _signer(name).unsign(request.COOKIES.get(COOKIE, ""), max_age=REMEMBERED)
    except signing.BadSignature:
        return name
    return f"{name} (browser {browser})"


def remember_browser(response: HttpResponse, name: str) -> None:
    response.set_cookie(
        COOKIE,
        _signer(name).sign(secrets.token_hex(8)),
        max_age=REMEMBERED,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def locked_out(request: HttpRequest, response: Any, credentials: Any) -> HttpResponse:
    pause = int(settings.AXES_COOLOFF_TIME.total_seconds())  # type: ignore[misc]
    page = render(request, "agentweb/accounts/locked.html", {"minutes": pause // 60}, status=429)
    page["Retry-After"] = pause
    return page


def _signer(name: str) -> signing.TimestampSigner:
    return signing.TimestampSigner(salt=f"{COOKIE}:{name}")
