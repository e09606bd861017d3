"""Audits changes of policy, accounts and the catalogue, however they are made.

Each kind of row is compared with how it stood when it was last audited. Signals do that at once,
in the transaction of the change; the sweep does it for what sends no signal, such as plain SQL.
Nobody is named for those, not even whoever saves the same row next.
"""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.db.models import Model, signals
from django.dispatch import Signal

from agentweb.actions.change import Effects, change
from agentweb.models import (
    ApiToken,
    Assistant,
    Budget,
    Grant,
    PolicyRecord,
    Rule,
    State,
    ToolEntry,
    User,
    Vote,
)
from agentweb.policy.durations import format_duration

_actor: ContextVar[Callable[[], User | None]] = ContextVar("actor", default=lambda: None)
_BEFOREHAND = (signals.pre_save, signals.pre_delete)


@dataclass(frozen=True)
class Kind:
    name: str
    model: type[Model]
    fields: tuple[str, ...]
    version: str = "policy_version"
    has_groups: bool = False

    def now(self, keys: Collection[Any] | None) -> dict[str, dict[str, Any]]:
        manager = self.model._base_manager
        rows = manager.all() if keys is None else manager.filter(pk__in=keys)
        names = [field.removesuffix("__name") for field in self.fields]
        values = {
            str(pk): dict(zip(names, row, strict=True))
            for pk, *row in rows.values_list("pk", *self.fields)
        }
        if self.has_groups:
            for value in values.values():
                value["groups"] = []
            for pk, name in rows.exclude(groups=None).values_list("pk", "groups__name"):
                values.get(str(pk), {"groups": []})["groups"].append(name)
            for value in values.values():
                value["groups"].sort()
        return json.loads(json.dumps(values, default=_as_text))


def _as_text(value: Any) -> str:
    return format_duration(value) if isinstance(value, timedelta) else str(value)


@cache
def _kinds() -> list[Kind]:
    users: Any = get_user_model()
    flags = [
        f.name for f in users._meta.fields if f.name in ("is_active", "is_staff", "is_superuser")
    ]
    rule = ("name", "scope", "field", "op", "value", "sum_over", "approvers__name", "count")
    rule_options = ("allow_self", "expires_after", "escalate_after", "escalate_to__name")
    tool = tuple(field.name for field in ToolEntry._meta.fields if field.name != "id")
    catalogue = "catalogue_version"
    return [
        Kind("account", users, (users.USERNAME_FIELD, *flags), has_groups=True),
        Kind("grant", Grant, ("user", "group__name", "scope", "can")),
        Kind("rule", Rule, (*rule, *rule_options)),
        Kind("budget", Budget, ("user", "group__name", "tokens_per_day"), catalogue),
        Kind("tool", ToolEntry, tool, catalogue),
        Kind("assistant", Assistant, ("name", "instructions", "model", "scopes"), catalogue, True),
    ]


@contextmanager
def acting_as(find_actor: Callable[[], User | None]) -> Iterator[None]:
    """Name who makes the changes that are saved outside an action, as the admin's are."""
    token = _actor.set(find_actor)
    try:
        yield
    finally:
        _actor.reset(token)


def current_actor() -> User | None:
    return _actor.get()()


def audit_differences(
    model: type[Model] | None = None,
    keys: Collection[Any] | None = None,
    *,
    by_nobody: bool = False,
) -> None:
    """Audit what has changed in these rows of a model, in all its rows, or in every kind."""
    for kind in _kinds():
        if (model is None or issubclass(model, kind.model)) and _differences(kind, keys):
            with change(actor=current_actor()) as effects:
                # Under the head's lock, so that two processes do not both record one change.
                effects.lock_head()
                actor, effects.actor = effects.actor, None if by_nobody else effects.actor
                for key, before, after in _differences(kind, keys):
                    _record(effects, kind, key, before, after)
                effects.actor = actor


def watch() -> None:
    """Connect the signals. Those sent beforehand find what had already changed unseen."""
    for signal in (signals.pre_save, signals.post_save, signals.pre_delete, signals.post_delete):
        signal.connect(_group_changed, Group)
        for kind in _kinds():
            signal.connect(_saved, kind.model)
    for kind in _kinds():
        for signal in _BEFOREHAND if kind.name != "account" else ():
            signal.connect(_lock_head_first, kind.model)
        if kind.has_groups:
            signals.m2m_changed.connect(_regrouped, kind.model.groups.through)  # type: ignore[attr-defined]


def _differences(kind: Kind, keys: Collection[Any] | None) -> list[tuple[str, Any, Any]]:
    records = PolicyRecord.objects.filter(kind=kind.name)
    if keys is not None:
        records = records.filter(key__in=[str(key) for key in keys])
    before, after = dict(records.values_list("key", "value")), kind.now(keys)
    return [
        (key, before.get(key), after.get(key))
        for key in {**before, **after}
        if before.get(key) != after.get(key)
    ]


def _record(effects: Effects, kind: Kind, key: Any, before: Any, after: Any) -> None:
    PolicyRecord.objects.filter(kind=kind.name, key=key).delete()
    if after:
        PolicyRecord.objects.create(kind=kind.name, key=key, value=after)

    value = after or before
    event = "changed" if before and after else "added" if after else "removed"
    details = {"before": before, "after": after}
    subject = key if kind.name == "account" else value.get("user")
    entry = effects.record(f"{kind.name}.{event}", details, subject=subject)
    entry.tool = value["name"] if kind.name == "tool" else ""
    effects.versions.add(kind.version)
    if kind.name == "account" and after and not after["is_active"]:
        # Reactivating the account must not bring these back.
        ApiToken.objects.filter(user=key).delete()
        Vote.objects.filter(voter=key, call__state=State.PENDING).delete()


def _lock_head_first(sender: type[Model], origin: Any = None, **sent: Any) -> None:
    """Before the row's own lock, as `policy apply` and a sync take them, or the two could deadlock.

    Not for users and what goes with one, since her conversations must be locked before the head.
    """
    deleted = getattr(origin, "model", type(origin))
    if not sent.get("raw") and not issubclass(deleted, get_user_model()):
        with change(actor=None) as effects:
            effects.lock_head()


def _saved(sender: type[Model], instance: Model, signal: Signal, **sent: Any) -> None:
    if instance.pk and not sent.get("raw") and sent.get("update_fields") != {"last_login"}:
        audit_differences(sender, [instance.pk], by_nobody=signal in _BEFOREHAND)


def _regrouped(
    instance: Model, action: str, reverse: bool, model: type[Model], **sent: Any
) -> None:
    rows = (model, sent["pk_set"]) if reverse else (type(instance), [instance.pk])
    audit_differences(*rows, by_nobody=action.startswith("pre_"))


def _group_changed(instance: Group, signal: Signal, **sent: Any) -> None:
    if signal is signals.post_delete:
        # Its grants and budgets are still there, and send signals of their own as they go.
        for kind in _kinds():
            if kind.has_groups:
                audit_differences(kind.model)
    elif instance.pk and not sent.get("raw") and not sent.get("created"):
        audit_differences(by_nobody=signal in _BEFOREHAND)
