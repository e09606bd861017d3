"""Single sign-on. django-allauth speaks the protocol; its sign-up and linking are never reached."""

import logging
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from allauth.account.models import EmailAddress
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.contrib import admin, auth
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import re_path
from django.utils.translation import gettext as _
from requests import RequestException

from agentweb.actions import identities
from agentweb.policy.access import access_of
from agentweb.web.accounts.views import first_page_of

logger = logging.getLogger(__name__)
# Groups are read at sign-in, so this bounds how long a change at the provider goes unseen.
SESSION = timedelta(hours=12)


class Adapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        answer = _sign_in(request, sociallogin.account.extra_data, sociallogin.state.get("next"))
        raise ImmediateHttpResponse(answer)

    def on_authentication_error(self, request: HttpRequest, provider: Any, **error: Any) -> None:
        cause = error.get("exception") or request.GET.get("error") or "its state is unknown or used"
        raise ImmediateHttpResponse(_failed(request, cause))


def _sign_in(request: HttpRequest, answer: Mapping[str, Any], next_url: str | None) -> HttpResponse:
    token, info = answer.get("id_token", {}), answer["userinfo"]
    if not token.get("sub") or token["sub"] != info["sub"]:
        return _failed(request, "the ID token is missing, or is for another subject")
    claims = token | info | {"iss": token["iss"]}
    user = identities.account_for(claims)
    options = settings.AGENTWEB_OIDC  # type: ignore[misc]
    if options["groups_claim"]:
        identities.set_groups(user, _listed(claims, options["groups_claim"]), options["groups"])

    if not user.is_active:
        return _refused(request, _("Your account is deactivated."))
    scopes = access_of(user.pk).scopes
    if not (scopes["use"] or scopes["approve"] or user.is_staff):
        reason = _("Your account, %(name)s, has no access yet. Ask an administrator to grant it.")
        return _refused(request, reason % {"name": user.get_username()})
    auth.login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    request.session.set_expiry(SESSION)
    # allauth has already dropped an address on another site.
    return redirect(next_url if next_url and "/" in next_url else first_page_of(user))


def _listed(claims: Mapping[str, Any], name: str) -> list[str]:
    """A claim by its whole name, which may be a URL, or else by a path such as `a.b`."""
    value: Any = claims
    for key in [name] if name in claims else name.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    values = value if isinstance(value, list) else [value]
    return [each for each in values if isinstance(each, str)]


def _failed(request: HttpRequest, cause: object) -> HttpResponse:
    logger.warning("Single sign-on failed: %s", cause)
    reason = _("Single sign-on was cancelled or failed. Try again, or tell an administrator.")
    return _refused(request, reason)


def _refused(request: HttpRequest, reason: str) -> HttpResponse:
    return render(request, "agentweb/accounts/refused.html", {"reason": reason}, status=403)


def _start(request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        return views.login(request, provider_id)
    except RequestException as error:
        return _failed(request, error)


def _finish(request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        return views.callback(request, provider_id)
    except RequestException as error:
        return _failed(request, error)


def urls() -> list[Any]:
    # These tables stay empty, and a second provider added there would break the first.
    for model in (EmailAddress, SocialAccount, SocialApp, SocialToken):
        if admin.site.is_registered(model):
            admin.site.unregister(model)
    return [
        re_path(r"^sign-in/(?P<provider_id>oidc)$", _start, name="openid_connect_login"),
        re_path(
            r"^sign-in/(?P<provider_id>oidc)/callback$", _finish, name="openid_connect_callback"
        ),
    ]
