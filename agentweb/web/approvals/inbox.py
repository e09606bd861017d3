"""Which requests the dashboard lists for one person, under the filters in its address."""

from dataclasses import asdict, dataclass, replace
from typing import Any
from urllib.parse import urlencode

from django.contrib.auth import get_user_model
from django.db.models import Q, TextField
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast
from django.http import QueryDict
from django.utils.safestring import SafeString

from agentweb.models import Call, User
from agentweb.models.calls import OPEN
from agentweb.policy.access import visible_requests
from agentweb.toolkit.values import storable
from agentweb.web.approvals.board import Board
from agentweb.web.approvals.cards import Card
from agentweb.web.drawing import draw
from agentweb.web.views import whole_number

CARDS_PER_PAGE, ROWS_PER_PAGE = 20, 40


@dataclass(frozen=True)
class Filters:
    q: str = ""
    tool: str = ""
    # "needs-me" or "mine".
    show: str = ""
    state: str = ""
    page: int = 1

    @classmethod
    def of(cls, query: QueryDict) -> "Filters":
        names = ("q", "tool", "show", "state")
        texts = {name: storable(query.get(name, "")).strip()[:300] for name in names}
        return cls(**texts, page=max(whole_number(query.get("page")), 1))

    @property
    def query(self) -> str:
        return urlencode({k: v for k, v in asdict(self).items() if v != getattr(Filters, k)})

    @property
    def narrows(self) -> bool:
        return replace(self, page=1) != Filters()

    def links(self, *, has_more: bool) -> dict[str, str]:
        return {
            "previous": f"?{replace(self, page=self.page - 1).query}" if self.page > 1 else "",
            "next": f"?{replace(self, page=self.page + 1).query}" if has_more else "",
        }


@dataclass(frozen=True)
class Waiting:
    cards: list[Card]
    total: int
    filters: Filters

    def draw_footer(self) -> SafeString:
        end = self.filters.page * CARDS_PER_PAGE
        return draw(
            "approvals/footer",
            first=end - CARDS_PER_PAGE + 1,
            last=min(end, self.total),
            total=self.total,
            narrows=self.filters.narrows,
            **self.filters.links(has_more=end < self.total),
        )


def waiting_for(user_id: Any, board: Board, filters: Filters) -> Waiting:
    """Unknown and contradicted writes first, then what needs this person, then the rest."""
    cards = needing = board.needing(user_id)
    if filters.show != "needs-me" and len(needing) < len(board.listed):
        hers = set(needing)
        rest = [c for c in board.listed if c not in hers and c.is_visible_to(user_id)]
        cards = sorted([*needing, *rest], key=lambda card: not card.is_alarming)
    if filters.show == "mine":
        cards = [card for card in cards if card.call.requester_id == user_id]
    if filters.tool:
        cards = [card for card in cards if card.call.tool == filters.tool]
    for word in filters.q.casefold().split():
        cards = [card for card in cards if word in card.words]

    last_page = max(-(-len(cards) // CARDS_PER_PAGE), 1)
    filters = replace(filters, page=min(filters.page, last_page))
    start = (filters.page - 1) * CARDS_PER_PAGE
    return Waiting(cards[start : start + CARDS_PER_PAGE], len(cards), filters)


def history_for(user: User, filters: Filters) -> tuple[list[Call], bool]:
    """A page of the requests that have ended, newest first, and whether more follow."""
    calls = visible_requests(user).exclude(state__in=OPEN)
    if filters.show == "mine":
        calls = calls.filter(requester=user)
    if filters.tool:
        calls = calls.filter(tool=filters.tool)
    if filters.state:
        calls = calls.filter(state=filters.state)
    calls = calls.alias(title=Cast(KeyTextTransform("title", "preview"), TextField()))
    for word in filters.q.split()[:10]:
        name = {f"requester__{get_user_model().USERNAME_FIELD}__icontains": word}
        calls = calls.filter(Q(title__icontains=word) | Q(tool__icontains=word) | Q(**name))
    start = (filters.page - 1) * ROWS_PER_PAGE
    newest_first = calls.select_related("requester").defer("result").order_by("-created_at")
    found: list[Call] = list(newest_first[start : start + ROWS_PER_PAGE + 1])
    return found[:ROWS_PER_PAGE], len(found) > ROWS_PER_PAGE
