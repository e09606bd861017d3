"""Where requests stand under today's policy. Cards, votes and the last check all ask here."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, reduce
from typing import Any
from uuid import UUID

from django.contrib.auth import get_user_model
from django.db.models import Q, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from agentweb.models import Call, Grant, Rule, State, Vote
from agentweb.models.calls import COUNTED, IS_REQUEST, UNSETTLED
from agentweb.policy import rules
from agentweb.policy.access import scopes_of
from agentweb.policy.rules import Match, Need

# All that a standing reads of its call, for those who load many.
STANDING_FIELDS = (
    *("tool", "domain", "resource", "arguments", "preview", "requester"),
    *("state", "revision", "escalated", "awaits_requester", "alerts"),
)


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
        return rules.has_too_few_eligible(self.needs, requester=self.call.requester_id)

    def is_eligible(self, user_id: Any) -> bool:
        return rules.is_eligible(self.needs, user_id, requester=self.call.requester_id)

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

    def may_dismiss(self, user_id: Any) -> bool:
        return self.call.alerts and self.is_eligible(user_id)


def standing_of(call: Call) -> Standing:
    return standings_of([call])[call.pk]


def standings_of(calls: Sequence[Call]) -> dict[UUID, Standing]:
    """In a fixed number of queries, however many requests there are."""
    if not calls:
        return {}
    holding = {(call.tool, call.domain): scopes_of(call.tool, call.domain) for call in calls}
    scopes = set().union(*holding.values())
    found = list(Rule.objects.filter(scope__in=scopes).select_related("approvers", "escalate_to"))
    in_scope = {
        key: [rule for rule in found if rule.scope in held] for key, held in holding.items()
    }
    people = _People(scopes)
    sums = _Sums(calls, in_scope)
    voters = defaultdict(set)
    approvals = Vote.objects.filter(call__pk__in=[call.pk for call in calls], approves=True)
    for call_id, revision, voter in approvals.values_list("call", "revision", "voter"):
        voters[call_id, revision].add(voter)

    standings = {}
    for call in calls:
        key = call.tool, call.domain
        approvers, values = people.approvers(holding[key]), _values_of(call)
        needs = [
            people.need(rule, holding[key], matched, rule.id in (call.escalated or ()))
            for rule in in_scope[key]
            if (matched := rules.match(rule, values, sums.added_to(call, rule))) is not Match.NO
        ]
        standings[call.id] = Standing(
            call,
            needs or [people.need(None, holding[key], Match.YES, False)],
            approvers,
            frozenset(voters.get((call.id, call.revision), ())),
            people.names,
        )
    return standings


def unsettled_original(call: Call) -> Call | None:
    """The open or unknown request of its own conversation that this one repeats."""
    equal = Call.requests().filter(signature=call.signature, conversation=call.conversation_id)
    others = equal.exclude(pk=call.pk).only("state")
    return next((other for other in others if other.state in UNSETTLED), None)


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


def _values_of(call: Call) -> dict[str, Any]:
    return rules.values_of(call.arguments, call.preview or {"facts": ()})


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
        self._needs: dict[Any, Need] = {}

    def approvers(self, holding: tuple[str, ...]) -> frozenset[Any]:
        if holding not in self._known:
            reached: dict[str, set[Any]] = {"approve": set(), "deny": set()}
            for can, scope, user, group in self._grants:
                if scope in holding:
                    reached[can] |= self._members[group] if group else {user}
            allowed = reached["approve"] - reached["deny"]
            self._known[holding] = frozenset(allowed & self.names.keys())
        return self._known[holding]

    def need(
        self, rule: Rule | None, holding: tuple[str, ...], matched: Match, escalated: bool
    ) -> Need:
        key = rule and rule.id, holding, matched, escalated
        if key not in self._needs:
            eligible = self.approvers(holding)
            if rule and rule.approvers_id:
                members = self._members[rule.approvers_id]
                if escalated and rule.escalate_to_id:
                    members = members | self._members[rule.escalate_to_id]
                eligible &= members
            self._needs[key] = Need(
                rule,
                eligible,
                rule.count if rule else 1,
                allow_self=bool(rule and rule.allow_self) and matched is Match.YES,
                doubtful=matched is Match.DOUBTFUL,
            )
        return self._needs[key]


class _Sums:
    """What `sum_over` adds to these requests. Each total is worked out once, however many ask."""

    def __init__(self, calls: Sequence[Call], in_scope: Mapping[Any, Sequence[Rule]]) -> None:
        self._now = timezone.now()
        self._related: dict[Any, list[Any]] = defaultdict(list)
        self._totals: dict[Any, tuple[dict[UUID, Decimal], set[UUID], Decimal]] = {}
        windows = {(key, r.sum_over) for key, held in in_scope.items() for r in held if r.sum_over}
        if not windows:
            return
        tools, longest = {key for key, _ in windows}, max(window for _, window in windows)
        summed = [call for call in calls if (call.tool, call.domain) in tools]
        related = Call.objects.filter(
            resource__in={call.resource for call in summed}, tool__in={call.tool for call in summed}
        )
        # Money that may still move counts as moving now, however old its request.
        unsettled = related.filter(state__in=UNSETTLED, effect="write")
        ended = related.filter(IS_REQUEST, finished_at__gte=self._now - longest)
        # As text: most requests are alone on their resource, and need no decoding.
        texts = [Cast(field, TextField()) for field in ("arguments", "preview")]
        # A union, so that each half has an index of its own.
        first, second = (
            half.values_list("tool", "resource", "pk", "state", "finished_at", *texts)
            for half in (unsettled, ended.exclude(state__in=UNSETTLED))
        )
        for tool, resource, *row in first.union(second, all=True):
            if row[1] in COUNTED:
                self._related[tool, resource].append(row)

    def added_to(self, call: Call, rule: Rule) -> Decimal | None:
        """None if one of the others has no number to add."""
        related = self._related.get((call.tool, call.resource), ()) if rule.sum_over else ()
        if all(row[0] == call.id for row in related):
            return Decimal(0)
        key = rule.id, call.tool, call.resource
        if key not in self._totals:
            self._totals[key] = self._total(rule, related)
        sizes, unreadable, total = self._totals[key]
        if any(pk != call.id for pk in unreadable):
            return None
        return rules.EXACT.subtract(total, sizes.get(call.id, 0))

    def _total(
        self, rule: Rule, related: Sequence[Any]
    ) -> tuple[dict[UUID, Decimal], set[UUID], Decimal]:
        assert rule.sum_over
        sizes, unreadable = {}, set()
        for pk, state, finished_at, *texts in related:
            if state != State.SUCCEEDED or finished_at >= self._now - rule.sum_over:
                size = rules.size_of(rules.values_of(*map(json.loads, texts)).get(rule.field))
                if size is None:
                    unreadable.add(pk)
                else:
                    sizes[pk] = size
        return sizes, unreadable, reduce(rules.EXACT.add, sizes.values(), Decimal(0))
