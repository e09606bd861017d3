"""Keeps the dashboard and a request's page equal to a fresh load."""

from typing import Any
from uuid import UUID

from agentweb.engine.threads import in_background
from agentweb.models import State
from agentweb.web.approvals.board import Board
from agentweb.web.approvals.inbox import Filters, waiting_for
from agentweb.web.approvals.origin import draw_origin, visible_card
from agentweb.web.live.sockets import Frame, PageSocket


class InboxSocket(PageSocket):
    """Sends the `order` of the cards, and those that changed. It makes no query of its own.

    A card that leaves the order stays on the page for a moment, and is told how it ended.
    """

    async def open(self) -> None:
        self._filters = Filters.of(self.query)
        self._drawn: dict[UUID, str] = {}
        self._order: list[UUID] | None = None
        self._footer: Any = None

    async def draw_board(self, board: Board) -> Frame:
        waiting = waiting_for(self.viewer.id, board, self._filters)
        order = [card.call.id for card in waiting.cards]
        before, self._drawn = self._drawn, {}
        parts, gone = [], []
        for call_id in dict.fromkeys([*order, *before]):
            card = board.cards.get(call_id)
            if card is None or not card.is_visible_to(self.viewer.id):
                gone.append(f"c-{call_id}")
                continue
            html = card.draw(self.viewer, "inbox")
            if html != before.get(call_id) or call_id not in (self._order or ()):
                parts.append(html)
            if call_id in order or card.call.state in (State.APPROVED, State.RUNNING):
                self._drawn[call_id] = html
        if (footer := (waiting.total, waiting.filters)) != self._footer:
            self._footer = footer
            parts.append(waiting.draw_footer())

        if not (parts or gone or order != self._order):
            return {}
        frame = {"parts": "".join(parts), "order": [f"c-{each}" for each in order], "gone": gone}
        is_first, self._order = self._order is None, order
        return frame | {"first": is_first}


class RequestSocket(PageSocket):
    async def open(self) -> None:
        self._drawn = ""

    async def draw_board(self, board: Board) -> Frame:
        before, self._drawn = self._drawn, await in_background(self._draw)
        return {} if self._drawn == before else {"parts": self._drawn}

    def _draw(self) -> str:
        card = visible_card(self.sign_in.user, self.scope["url_route"]["kwargs"]["id"])
        return card.draw(self.viewer, "page") + draw_origin(card.call, self.viewer)
