"""A request's card: loaded once for everyone, and drawn once for all who would see the same."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

from django.db.models import QuerySet
from django.utils.safestring import SafeString

from agentweb.models import Call, Revision, State, Vote
from agentweb.models.calls import WAITING
from agentweb.policy.catalogue import Listing, current_catalogue
from agentweb.policy.standing import Standing, equal_requests, standings_of
from agentweb.web.drawing import Viewer, draw, state_labels

Place = Literal["chat", "inbox", "page"]
NAMES_SHOWN = 8


class Role(NamedTuple):
    """What one viewer may do with a request."""

    is_requester: bool
    approve: bool
    reject: bool
    edit: bool
    accept: bool
    withdraw: bool
    settle: bool
    dismiss: bool


@dataclass(eq=False)
class Card:
    call: Call
    standing: Standing
    votes: Sequence[Vote]
    revisions: Sequence[Revision]
    equal: Sequence[Call]
    listing: Listing | None
    _drawn: dict[Any, SafeString] = field(default_factory=dict, init=False)

    @cached_property
    def waits_for(self) -> tuple[frozenset[Any], frozenset[Any], Any]:
        """It needs the first people, less the second, and the third. Quick to ask of thousands."""
        call, standing = self.call, self.standing
        if call.state != State.PENDING and not self.is_alarming:
            return frozenset(), frozenset(), None
        may_act = standing.is_eligible if self.is_alarming else standing.may_approve
        return (
            _union(*(need.eligible for need in standing.needs)),
            frozenset(each for each in (*standing.voters, call.requester_id) if not may_act(each)),
            call.requester_id if call.awaits_requester and call.state == State.PENDING else None,
        )

    @cached_property
    def rank(self) -> tuple[Any, ...]:
        return not self.is_alarming, self.call.created_at, self.call.position, self.call.id

    @cached_property
    def is_alarming(self) -> bool:
        return self.call.state == State.UNKNOWN or self.call.alerts

    @cached_property
    def words(self) -> str:
        """What a search looks through."""
        call, preview = self.call, self.call.preview or {}
        values = [value for _, value in (*call.arguments.items(), *preview["details"])]
        return " ".join(map(str, [call, call.tool, self.requester_name, *values])).casefold()

    @property
    def arguments(self) -> list[tuple[str, Any]]:
        """In the tool's order, which PostgreSQL does not keep."""
        declared = self.listing.tool.parameters.get("properties", {}) if self.listing else {}
        given = self.call.arguments
        return [(name, given[name]) for name in {**declared, **given} if name in given]

    @property
    def lapsed_voters(self) -> list[Any]:
        return [each for each in self.standing.voters if not self.standing.is_eligible(each)]

    @property
    def requester_name(self) -> str:
        return self.call.requester.get_username() if self.call.requester else ""

    def is_visible_to(self, user_id: Any) -> bool:
        return user_id in self.standing.approvers or user_id == self.call.requester_id

    def role_of(self, user_id: Any) -> Role:
        call, standing = self.call, self.standing
        is_requester = user_id == call.requester_id
        return Role(
            is_requester,
            approve=standing.may_approve(user_id),
            reject=standing.may_reject(user_id),
            edit=standing.may_edit(user_id),
            accept=is_requester and call.state == State.PENDING and call.awaits_requester,
            withdraw=is_requester and call.state in WAITING,
            settle=standing.may_settle(user_id),
            dismiss=standing.may_dismiss(user_id),
        )

    def draw(self, viewer: Viewer, place: Place, *, inner: str = "") -> SafeString:
        """`inner` is the drawing of the reads that its tool made."""
        role = self.role_of(viewer.id)
        key = role, place, viewer.language, viewer.root, inner
        if key not in self._drawn:
            self._drawn[key] = draw(
                "approvals/card",
                card=self,
                call=self.call,
                id=str(self.call.id),
                may=role,
                has_actions=any(role[1:]),
                place=place,
                inner=inner,
                root=viewer.root,
                state=state_labels(viewer.language)[self.call.state],
            )
        return self._drawn[key]

    def needs(self) -> list[dict[str, Any]]:
        """For each rule: what it asks for, how far it has come, and who can still vote."""
        standing, described = self.standing, []
        for need, counted in zip(standing.needs, standing.counted, strict=True):
            could = sorted(standing.names[each] for each in counted - standing.voters)
            described.append(
                {
                    "need": need,
                    "have": min(len(counted & standing.voters), need.count),
                    "could": ", ".join(could[:NAMES_SHOWN]),
                    "others": max(len(could) - NAMES_SHOWN, 0),
                    "is_escalated": need.rule and need.rule.pk in (self.call.escalated or ()),
                }
            )
        return described


def cards_of(requests: QuerySet[Call]) -> list[Card]:
    """In a fixed number of queries."""
    calls = list(requests.select_related("requester", "settled_by"))
    if not calls:
        return []
    standings, equal = standings_of(calls), equal_requests(calls)
    votes, revisions = defaultdict(list), defaultdict(list)
    for vote in Vote.objects.filter(call__pk__in=list(standings)).select_related("voter"):
        votes[vote.call_id, vote.revision].append(vote)
    revised = [call.id for call in calls if call.revision > 1]
    for revision in Revision.objects.filter(call__pk__in=revised).select_related("author"):
        revisions[revision.call_id].append(revision)
    listings = current_catalogue().listings
    return [
        Card(
            call,
            standings[call.id],
            votes[call.id, call.revision],
            revisions[call.id],
            equal[call.id],
            listings.get(call.tool),
        )
        for call in calls
    ]


@lru_cache(256)
def _union(*groups: frozenset[Any]) -> frozenset[Any]:
    return frozenset().union(*groups)
