"""Who may use, and who may approve, which tools."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import Exists, Q, QuerySet

from agentweb.models import Assistant, Call, Conversation, Grant, User
from agentweb.models.calls import IS_REQUEST
from agentweb.models.prepared import Prepared, Slot


def scopes_of(tool: str, domain: str) -> tuple[str, str, str]:
    """The scopes that hold this tool."""
    return "*", f"domain:{domain}", tool


def is_within(scopes: Iterable[str], tool: str, domain: str) -> bool:
    return not set(scopes_of(tool, domain)).isdisjoint(scopes)


@dataclass(frozen=True)
class Access:
    """One user's grants, her own and her groups'. Being a superuser adds nothing."""

    grants: Sequence[Grant]

    @cached_property
    def scopes(self) -> dict[str, frozenset[str]]:
        return {
            can: frozenset(grant.scope for grant in self.grants if grant.can == can)
            for can in ("use", "approve", "deny")
        }

    def may(self, can: str, tool: str, domain: str) -> bool:
        holding = scopes_of(tool, domain)
        return self.scopes["deny"].isdisjoint(holding) and not self.scopes[can].isdisjoint(holding)

    def may_call(self, tool: str, domain: str, assistant: Assistant | None) -> bool:
        """An assistant's scopes narrow grants and never widen them."""
        within = assistant is None or is_within(assistant.scopes, tool, domain)
        return within and self.may("use", tool, domain)

    def reasons(self, tool: str, domain: str) -> list[Grant]:
        return [grant for grant in self.grants if grant.scope in scopes_of(tool, domain)]


def _grants_of_user() -> QuerySet[Grant]:
    users: Any = get_user_model()._default_manager
    user = Slot("user", users.model._meta.pk)
    return Grant.objects.filter(
        Q(user=user) | Q(group__in=users.filter(pk=user).values("groups")),
        Exists(users.filter(pk=user, is_active=True)),
    )


_grants = Prepared(_grants_of_user)


def access_of(user_id: Any) -> Access:
    """Never cached, so that revoking takes effect at once. An inactive user has none."""
    return Access(_grants(user=user_id))


def own_conversations(user: User) -> QuerySet[Conversation]:
    return Conversation.objects.filter(owner=user, deleted=False)


def approvable_requests(access: Access) -> QuerySet[Call]:
    """The requests that these grants let someone see."""
    return Call.requests().filter(_approvable(access))


def visible_calls(user: User) -> QuerySet[Call]:
    requests = IS_REQUEST & _approvable(access_of(user.pk))
    return Call.objects.filter(Q(requester=user) | requests)


def visible_requests(user: User) -> QuerySet[Call]:
    return visible_calls(user).filter(IS_REQUEST)


def _approvable(access: Access) -> Q:
    return _in_scopes(access.scopes["approve"]) & ~_in_scopes(access.scopes["deny"])


def _in_scopes(scopes: frozenset[str]) -> Q:
    if "*" in scopes:
        return ~Q(pk__in=[])
    domains = [scope.removeprefix("domain:") for scope in scopes if scope.startswith("domain:")]
    return Q(domain__in=domains) | Q(tool__in=scopes)
