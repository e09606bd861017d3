"""Who a socket's cookie signs in, and whether that still holds."""

from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest
from django.utils import timezone

from agentweb.models import User


@dataclass(frozen=True)
class SignIn:
    session_key: str
    user: User


def sign_in_of(cookies: dict[str, str]) -> SignIn | None:
    request = HttpRequest()
    request.session = _store()(cookies.get(settings.SESSION_COOKIE_NAME))
    user = auth.get_user(request)
    is_valid = user.is_authenticated and user.is_active
    return SignIn(request.session.session_key or "", user) if is_valid else None


def ended(sign_ins: Collection[SignIn]) -> set[SignIn]:
    """Those signed out, expired, deactivated or given a new password. Two queries for them all."""
    users = auth.get_user_model()._default_manager.filter(
        pk__in={each.user.pk for each in sign_ins}, is_active=True
    )
    passwords = dict(users.values_list("pk", "password"))
    live = _live_keys({each.session_key for each in sign_ins})
    return {
        each
        for each in sign_ins
        if each.session_key not in live or passwords.get(each.user.pk) != each.user.password
    }


def _live_keys(keys: set[str]) -> set[str]:
    store = _store()
    if not hasattr(store, "get_model_class"):
        return {key for key in keys if auth.SESSION_KEY in store(key)}
    rows = store.get_model_class().objects.filter(pk__in=keys, expire_date__gt=timezone.now())
    return set(rows.values_list("pk", flat=True))


def _store() -> Any:
    return import_module(settings.SESSION_ENGINE).SessionStore
