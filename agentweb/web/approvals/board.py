"""Every request that is not finished with, held once in each process for all its viewers.

Each use checks it against the audit head, and reloads what the entries since then have touched.
"""

import itertools
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from uuid import UUID

from agentweb.models import AuditEntry, AuditHead, Call, Rule
from agentweb.models.calls import UNSETTLED
from agentweb.policy.catalogue import audit_head
from agentweb.policy.standing import standings_of
from agentweb.web.approvals.cards import Card, cards_of

# Time alone moves the window of a rule's sum, so no standing is kept for longer than this.
FRESH_SECONDS = 60


@dataclass(eq=False)
class Board:
    head: AuditHead
    # Also those that have just ended, so that a page which shows one can say how.
    cards: dict[UUID, Card]
    stale_at: float
    serial: int = field(default_factory=itertools.count().__next__)
    _needing: dict[Any, list[Card]] = field(default_factory=dict)

    @cached_property
    def listed(self) -> list[Card]:
        """Unknown and contradicted writes, then the open ones, oldest first."""
        cards = [c for c in self.cards.values() if c.call.state in UNSETTLED or c.call.alerts]
        return sorted(cards, key=lambda card: card.rank)

    @cached_property
    def by_conversation(self) -> dict[UUID, list[Card]]:
        found = defaultdict(list)
        for card in self.cards.values():
            found[card.call.conversation_id].append(card)
        return dict(found)

    def needing(self, user_id: Any) -> list[Card]:
        """Those that this person can approve, accept, settle or dismiss now."""
        if user_id not in self._people:
            return []
        if user_id not in self._needing:
            self._needing[user_id] = [
                card
                for card, (people, but, requester) in self._waits
                if (user_id in people and user_id not in but) or user_id == requester
            ]
        return self._needing[user_id]

    def count_for(self, user_id: Any) -> int:
        return len(self.needing(user_id))

    @cached_property
    def _waits(self) -> list[tuple[Card, Any]]:
        return [(card, card.waits_for) for card in self.listed]

    @cached_property
    def _people(self) -> set[Any]:
        requesters = {requester for _, (_, _, requester) in self._waits}
        return requesters.union(*{people for _, (people, _, _) in self._waits})


_current: Board | None = None
_loading = threading.Lock()


def current_board() -> Board:
    """Two small queries, unless something has changed."""
    global _current
    with _loading:
        head, known = audit_head(), _current
        if known is None or not _is_in_history(known.head):
            _current = _load(head, [])
        elif head.policy_version != known.head.policy_version:
            _current = _load(head, [card.call.id for card in known.listed])
        elif head.requests_version != known.head.requests_version:
            _current = _update(known, head)
        elif known.stale_at < time.monotonic():
            _current = _age(known)
        assert _current
        return _current


def _is_in_history(head: AuditHead) -> bool:
    """False once the database has been put back to before this head, as from a backup."""
    return AuditEntry.objects.filter(number=head.number, digest=head.digest).exists()


def _load(head: AuditHead, listed_before: list[UUID]) -> Board:
    unsettled = Call.requests().filter(state__in=UNSETTLED)
    cards = {card.call.id: card for card in cards_of(unsettled)}
    alerting = Call.objects.filter(alerts=True).values_list("pk", flat=True)
    ended = [pk for pk in (*listed_before, *alerting) if pk not in cards]
    cards |= {card.call.id: card for card in cards_of(Call.objects.filter(pk__in=ended))}
    return Board(head, cards, time.monotonic() + FRESH_SECONDS)


def _age(known: Board) -> Board:
    """Forget the requests that have ended, and work out the others' sums again."""
    standings = standings_of([card.call for card in known.listed])
    cards = {c.call.id: replace(c, standing=standings[c.call.id]) for c in known.listed}
    return Board(known.head, cards, time.monotonic() + FRESH_SECONDS)


def _update(known: Board, head: AuditHead) -> Board:
    entries = AuditEntry.objects.filter(number__gt=known.head.number)
    touched = Call.objects.filter(pk__in=entries.values("call")).exclude(effect="read")
    changed = list(touched.values_list("pk", "tool", "resource", "signature"))
    has_sums = Rule.objects.filter(sum_over__isnull=False).exists()
    summed = {(tool, resource) for _, tool, resource, _ in changed if has_sums}
    signatures = {signature for *_, signature in changed}
    related = [
        card.call.id
        for card in known.listed
        if card.call.signature in signatures or (card.call.tool, card.call.resource) in summed
    ]
    ids = [*related, *(pk for pk, *_ in changed)]
    fresh = cards_of(Call.requests().filter(pk__in=ids))
    return Board(head, known.cards | {card.call.id: card for card in fresh}, known.stale_at)
