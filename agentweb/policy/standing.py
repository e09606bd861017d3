"""Where requests stand under today's policy. Cards, votes and the last check all ask here."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from django.contrib.auth import get_user_model
from django.db.models import Q
from django.utils import timezone

from agentweb.models import Call, Grant, Rule, State, Vote
from agentweb.models.calls import COUNTED, UNSETTLED
from agentweb.policy import rules
from agentweb.policy.access import scopes_of
from agentweb.policy.rules import Match, Need


@dataclass(frozen=True)
class Standing:
    """People are given by their keys. It is the same for every viewer."""

    call: Call
    needs: Sequence[Need]
    # Who holds an approve grant for it, and so may see it.
    approvers: frozenset[Any]
    # Who approved this revision, whether or not that still counts.
    voters: frozenset[Any]
    # The usernames of all active approvers.
    names: Mapping[Any, str]

    @cached_property
    def counted(self) -> list[frozenset[Any]]:
        """For each need, the people whose votes count."""
        return rules.counted_people(self.needs, self.call.requester_id)

    @property
    def has_enough_votes(self) -> bool:
        return rules.has_enough_votes(self.needs, self.voters, requester=self.call.requester_id)

    @property
    def has_too_few_eligible(self) -> bool:
        everyone = self.approvers
        return not rules.has_enough_votes(self.needs, everyone, requester=self.call.requester_id)

    def is_eligible(self, user_id: Any) -> bool:
        return any(user_id in people for people in self.counted)

    def may_approve(self, user_id: Any) -> bool:
        # A policy that was loosened releases nothing by itself: a voter confirms.
        can_confirm = self.has_enough_votes and not self.call.awaits_requester
        return self.may_reject(user_id) and (user_id not in self.voters or can_confirm)

    def may_reject(self, user_id: Any) -> bool:
        return self.call.state == State.PENDING and self.is_eligible(user_id)

    def may_edit(self, user_id: Any) -> bool:
        is_party = user_id == self.call.requester_id or self.is_eligible(user_id)
        return self.call.state == State.PENDING and is_party

    def may_settle(self, user_id: Any) -> bool:
        return self.call.state == State.UNKNOWN and self.is_eligible(user_id)


def standing_of(call: Call) -> Standing:
    return standings_of([call])[call.pk]


def standings_of(calls: Sequence[Call]) -> dict[UUID, Standing]:
    """In a fixed number of queries, however many requests there are."""
    if not calls:
        return {}
    scopes = {scope for call in calls for scope in scopes_of(call.tool, call.domain)}
    in_scope = list(
        Rule.objects.filter(scope__in=scopes).select_related("approvers", "escalate_to")
    )
    people = _People(scopes)
    sums = _Sums(calls, in_scope)
    voters = defaultdict(set)
    approvals = Vote.objects.filter(call__in=[call.pk for call in calls], approves=True)
    for call_id, revision, voter in approvals.values_list("call", "revision", "voter"):
        voters[call_id, revision].add(voter)

    standings = {}
    for call in calls:
        holding = scopes_of(call.tool, call.domain)
        approvers = people.approvers(holding)
        values = rules.values_of(call.arguments, call.preview or {"facts": ()})
        needs = [
            Need(
                rule,
                people.eligible(rule, holding, escalated=rule.pk in (call.escalated or ())),
                rule.count,
                allow_self=rule.allow_self and matched is Match.YES,
                doubtful=matched is Match.DOUBTFUL,
            )
            for rule in in_scope
            if rule.scope in holding
            and (matched := rules.match(rule, values, sums.others(call, rule))) is not Match.NO
        ]
        standings[call.pk] = Standing(
            call,
            needs or [Need(None, approvers)],
            approvers,
            frozenset(voters[call.pk, call.revision]),
            people.names,
        )
    return standings


def equal_requests(calls: Sequence[Call]) -> dict[UUID, list[Call]]:
    """For each request, equal ones from other conversations that took effect or still may."""
    found = defaultdict(list)
    same = Call.requests().filter(signature__in={call.signature for call in calls})
    # Filtered here, or the database may prefer the far less selective index on state.
    for other in same.only("signature", "conversation", "state", "created_at"):
        if other.state in COUNTED:
            found[other.signature].append(other)
    return {
        call.pk: [o for o in found[call.signature] if o.conversation_id != call.conversation_id]
        for call in calls
    }


class _People:
    """The active users whom an approve grant reaches, with their groups."""

    def __init__(self, scopes: set[str]) -> None:
        grants = Grant.objects.filter(scope__in=scopes, can__in=["approve", "deny"])
        self._grants = list(grants.values_list("can", "scope", "user", "group"))
        approving = [grant for grant in self._grants if grant[0] == "approve"]
        users: Any = get_user_model()._default_manager
        candidates = users.filter(
            Q(pk__in=[user for _, _, user, _ in approving if user])
            | Q(groups__in=[group for _, _, _, group in approving if group])
        )
        rows = users.filter(pk__in=candidates.values("pk"), is_active=True)
        self.names: dict[Any, str] = {}
        self._members: dict[Any, set[Any]] = defaultdict(set)
        for user, name, group in rows.values_list("pk", users.model.USERNAME_FIELD, "groups"):
            self.names[user] = name
            self._members[group].add(user)
        self._known: dict[Any, frozenset[Any]] = {}

    def approvers(self, holding: tuple[str, ...]) -> frozenset[Any]:
        if holding not in self._known:
            reached: dict[str, set[Any]] = {"approve": set(), "deny": set()}
            for can, scope, user, group in self._grants:
                if scope in holding:
                    reached[can] |= self._members[group] if group else {user}
            allowed = reached["approve"] - reached["deny"]
            self._known[holding] = frozenset(allowed & self.names.keys())
        return self._known[holding]

    def eligible(self, rule: Rule, holding: tuple[str, ...], *, escalated: bool) -> frozenset[Any]:
        if not rule.approvers_id:
            return self.approvers(holding)
        members = self._members[rule.approvers_id]
        if escalated and rule.escalate_to_id:
            members = members | self._members[rule.escalate_to_id]
        return self.approvers(holding) & members


class _Sums:
    """The requests that `sum_over` may add to these."""

    def __init__(self, calls: Sequence[Call], in_scope: Sequence[Rule]) -> None:
        self._now = timezone.now()
        self._by_resource: dict[Any, list[tuple[UUID, datetime, Any]]] = defaultdict(list)
        if not (windows := [rule.sum_over for rule in in_scope if rule.sum_over]):
            return
        related = Call.requests().filter(
            Q(created_at__gte=self._now - max(windows))
            | Q(finished_at__gte=self._now - max(windows))
            | Q(state__in=UNSETTLED),
            resource__in={call.resource for call in calls},
            tool__in={call.tool for call in calls},
        )
        fields = ("pk", "tool", "resource", "state", "finished_at", "arguments", "preview")
        for pk, tool, resource, state, finished, arguments, preview in related.values_list(*fields):
            if state in COUNTED:
                # Money that may still move counts as moving now, however old its request.
                when = finished if state == State.SUCCEEDED else self._now
                values = rules.values_of(arguments, preview)
                self._by_resource[tool, resource].append((pk, when, values))

    def others(self, call: Call, rule: Rule) -> list[Mapping[str, Any]]:
        if not rule.sum_over:
            return []
        since = self._now - rule.sum_over
        related = self._by_resource[call.tool, call.resource]
        return [values for pk, when, values in related if pk != call.pk and when >= since]
