"""Settings for signing in: password rules, throttling and OpenID Connect.

In settings.py, once the two lists exist:

    INSTALLED_APPS += signin.APPS
    MIDDLEWARE += signin.MIDDLEWARE
    globals().update(signin.SETTINGS)

In urls.py, before `admin.site.urls` is read and outside the `agentweb` namespace:

    urlpatterns = [*signin.urlpatterns(), ...]
"""

import json
import os
from datetime import timedelta
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

THROTTLE = "agentweb.web.accounts.throttle"
VALIDATORS = "django.contrib.auth.password_validation"

APPS = ["axes"]
MIDDLEWARE = ["axes.middleware.AxesMiddleware"]
SETTINGS: dict[str, Any] = {
    "AUTHENTICATION_BACKENDS": [
        "axes.backends.AxesStandaloneBackend",
        "django.contrib.auth.backends.ModelBackend",
    ],
    "AUTH_PASSWORD_VALIDATORS": [
        {"NAME": f"{VALIDATORS}.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
        {"NAME": f"{VALIDATORS}.UserAttributeSimilarityValidator"},
        {"NAME": f"{VALIDATORS}.CommonPasswordValidator"},
        {"NAME": f"{VALIDATORS}.NumericPasswordValidator"},
    ],
    "AXES_FAILURE_LIMIT": f"{THROTTLE}.allowed_failures",
    "AXES_LOCKOUT_PARAMETERS": f"{THROTTLE}.counted_by",
    "AXES_USERNAME_CALLABLE": f"{THROTTLE}.counter_name",
    "AXES_LOCKOUT_CALLABLE": f"{THROTTLE}.locked_out",
    "AXES_COOLOFF_TIME": timedelta(minutes=15),
    "AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT": False,
    "AXES_RESET_ON_SUCCESS": True,
    "AXES_DISABLE_ACCESS_LOG": True,
    "AXES_VERBOSE": False,
}


def _variable(name: str) -> str:
    return os.environ.get(f"AGENTWEB_OIDC_{name}", "").strip()


def _issuer() -> str:
    problem = "AGENTWEB_OIDC_ISSUER: give the provider's address, such as https://id.example.com"
    try:
        parts = urlsplit(_variable("ISSUER"))
    except ValueError:
        raise ImproperlyConfigured(problem) from None
    # TLS is what vouches for the provider's answers.
    is_local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
    if not (is_local or (parts.scheme == "https" and parts.hostname)):
        raise ImproperlyConfigured(problem)
    return _variable("ISSUER").rstrip("/")


def _group_names() -> dict[str, str] | None:
    if not _variable("GROUPS"):
        return None
    try:
        names = json.loads(_variable("GROUPS"))
    except ValueError:
        names = None
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise ImproperlyConfigured(
            'AGENTWEB_OIDC_GROUPS: give a JSON object, such as {"their-name": "finance"}'
        )
    if not _variable("GROUPS_CLAIM"):
        raise ImproperlyConfigured("AGENTWEB_OIDC_GROUPS needs AGENTWEB_OIDC_GROUPS_CLAIM too")
    return names


def _single_sign_on() -> dict[str, Any]:
    issuer = _issuer()
    if not _variable("CLIENT_ID"):
        raise ImproperlyConfigured("AGENTWEB_OIDC_ISSUER needs AGENTWEB_OIDC_CLIENT_ID too")
    if not all(map(find_spec, ("allauth", "jwt", "requests", "oauthlib"))):
        raise ImproperlyConfigured("AGENTWEB_OIDC_ISSUER needs an extra: pip install '.[sso]'")
    scopes = _variable("SCOPES").replace(",", " ").split() or ["profile", "email"]
    provider = {
        "provider_id": "oidc",
        "client_id": _variable("CLIENT_ID"),
        "secret": _variable("CLIENT_SECRET"),
        "settings": {
            "server_url": issuer,
            "scope": list(dict.fromkeys(["openid", *scopes])),
            "oauth_pkce_enabled": True,
        },
    }
    return {
        "AGENTWEB_OIDC": {
            "name": _variable("NAME"),
            "groups_claim": _variable("GROUPS_CLAIM"),
            "groups": _group_names(),
        },
        "SOCIALACCOUNT_PROVIDERS": {"openid_connect": {"APPS": [provider]}},
        "SOCIALACCOUNT_ADAPTER": "agentweb.web.accounts.oidc.Adapter",
        # The button is a link, since the CSP lets no form lead to another site.
        "SOCIALACCOUNT_LOGIN_ON_GET": True,
    }


if _variable("ISSUER") or _variable("CLIENT_ID"):
    SETTINGS |= _single_sign_on()
    APPS += [
        "allauth",
        "allauth.account",
        "allauth.socialaccount",
        "allauth.socialaccount.providers.openid_connect",
    ]
    MIDDLEWARE += ["allauth.account.middleware.AccountMiddleware"]


def urlpatterns() -> list[Any]:
    if "AGENTWEB_OIDC" not in SETTINGS:
        return []
    from agentweb.web.accounts import oidc

    return oidc.urls()
