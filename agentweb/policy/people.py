"""Finds users and their names, whatever the project's user model."""

from collections.abc import Collection
from typing import Any

from django.contrib.auth import get_user_model

from agentweb.models import User


def user_called(name: str, *, any_case: bool = False) -> User | None:
    users: Any = get_user_model()
    lookup = f"{users.USERNAME_FIELD}__{'iexact' if any_case else 'exact'}"
    return users._default_manager.filter(**{lookup: name}).first()


def usernames(keys: Collection[str]) -> dict[str, str]:
    """By key, in one query. Deleted users are left out."""
    users: Any = get_user_model()
    found = users._default_manager.filter(pk__in=keys).values_list("pk", users.USERNAME_FIELD)
    return {str(key): str(name) for key, name in found}
