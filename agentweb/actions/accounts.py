"""Users and their API tokens."""

import secrets
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from agentweb.actions.change import change
from agentweb.actions.conversations import empty
from agentweb.models import ApiToken, Conversation, User
from agentweb.policy.people import user_called
from agentweb.toolkit.values import storable


def new_user(name: str) -> User:
    """Not saved yet. Raises Django's `ValidationError` for a name that is taken or not allowed."""
    model: Any = get_user_model()
    name = model.normalize_username(storable(name))
    # "Ann" beside "ann" would let an approver mistake who is asking.
    if taken := user_called(name, any_case=True):
        message = _("A user called “%(name)s” already exists.")
        raise ValidationError(message % {"name": taken.get_username()})
    user = model(**{model.USERNAME_FIELD: name})
    user.full_clean(exclude=["password", *model.REQUIRED_FIELDS])
    return user


def add_user(
    name: str, *, password: str | None, groups: Sequence[str], admin: bool, actor: User | None
) -> User:
    """Missing groups are created. Raises `ValidationError` as `new_user` does."""
    user = new_user(name)
    user.is_staff = user.is_superuser = admin
    user.set_password(password)
    with change(actor=actor):
        user.save()
        user.groups.set([_group_called(storable(group).strip()) for group in groups])
    return user


def create_token(
    user: User, *, name: str, expires_at: datetime | None = None, actor: User | None
) -> str:
    """Return the token. Only its digest is stored, so it cannot be shown again."""
    token = f"aw_{secrets.token_urlsafe(32)}"
    with change(actor=actor) as effects:
        row = ApiToken.objects.create(
            user=user, name=storable(name), digest=ApiToken.digest_of(token), expires_at=expires_at
        )
        effects.record("token.created", {"name": row.name, "expires": expires_at}, subject=user.pk)
    return token


def revoke_token(token: ApiToken, *, actor: User | None) -> None:
    with change(actor=actor) as effects:
        if ApiToken.objects.filter(pk=token.pk).delete()[0]:
            effects.record("token.revoked", {"name": token.name}, subject=token.user_id)


def delete_conversations_of(user: User, *, actor: User | None) -> None:
    """Her requests and audit entries stay."""
    with change(actor=actor) as effects:
        hers = Conversation.objects.filter(owner=user, deleted=False).order_by("pk")
        for conversation in [effects.lock(pk) for pk in hers.values_list("pk", flat=True)]:
            empty(effects, conversation)


def _group_called(name: str) -> Group:
    if not 0 < len(name) <= 150:
        raise ValidationError(_("A group's name holds from 1 to 150 characters."))
    return Group.objects.get_or_create(name=name)[0]
