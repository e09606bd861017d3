"""Accounts that an OpenID Connect provider vouches for."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from itertools import count
from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from agentweb.actions.change import change
from agentweb.models import Identity, User
from agentweb.policy.people import user_called

NAME_CHARACTERS = 100


def account_for(claims: Mapping[str, Any]) -> User:
    """Find or add her account by issuer and subject. A name or an address proves nothing."""
    key = {"issuer": claims["iss"], "subject": claims["sub"]}
    known = Identity.objects.filter(**key).select_related("user")
    if not (identity := known.first()):
        with change(actor=None) as effects:
            # Two first sign-ins must not both add her, or both take one name.
            effects.lock_head()
            identity = known.first() or Identity.objects.create(user=_new_user(claims), **key)
    user: User = identity.user
    field, address = user.get_email_field_name(), _address(claims)
    if address and address != getattr(user, field):
        setattr(user, field, address)
        user.save(update_fields=[field])
    return user


def set_groups(user: User, claimed: Collection[str], names: Mapping[str, str] | None) -> None:
    """`names` maps the provider's groups to ours. Without it, the claim decides every group."""
    wanted = claimed if names is None else [names[each] for each in claimed if each in names]
    kept = [] if names is None else user.groups.exclude(name__in=names.values())
    user.groups.set([*kept, *Group.objects.filter(name__in=wanted)])


def _new_user(claims: Mapping[str, Any]) -> User:
    model: Any = get_user_model()
    wish = str(claims.get("preferred_username") or _address(claims) or claims["sub"])
    stem = re.sub(r"[^\w.@+-]", "_", unicodedata.normalize("NFKC", wish))[:NAME_CHARACTERS]
    name = next(
        name
        for number in count(1)
        for name in [stem if number == 1 else f"{stem}-{number}"]
        if not user_called(name, any_case=True)
    )
    user = model(**{model.USERNAME_FIELD: name})
    user.set_unusable_password()
    user.save()
    return user


def _address(claims: Mapping[str, Any]) -> str:
    address = str(claims.get("email") or "")
    try:
        validate_email(address)
    except ValidationError:
        return ""
    # Some providers never say that an address is verified, so only a denial counts.
    is_denied = str(claims.get("email_verified")).lower() == "false"
    return "" if is_denied or len(address) > 254 else address
