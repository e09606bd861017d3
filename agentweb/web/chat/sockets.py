"""A conversation's socket. It takes its owner's messages, and keeps her page current."""

import json
from collections.abc import Sequence
from typing import Any, Literal
from uuid import UUID

from django.db.models import Q
from django.http import Http404
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from pydantic import BaseModel

from agentweb.actions import conversations as actions
from agentweb.actions.change import JOBS, conversation_group
from agentweb.actions.errors import Declined
from agentweb.engine import events
from agentweb.engine.threads import in_background, in_database
from agentweb.models import Call, Conversation, Message
from agentweb.policy.access import own_conversations
from agentweb.web import markdown
from agentweb.web.approvals.board import Board
from agentweb.web.approvals.cards import Card, cards_of
from agentweb.web.chat import thread
from agentweb.web.live.groups import Membership
from agentweb.web.live.sockets import Event, Frame, PageSocket
from agentweb.web.views import whole_number

# More Markdown than this is drawn on a thread, so that other sockets do not wait for it.
QUICK_CHARACTERS = 2000
# A page that has missed more than this loads afresh.
MOST_MISSED = 200


class Command(BaseModel):
    type: Literal["send", "stop", "retry"]
    text: str = ""
    client_id: str | None = None
    attachments: list[UUID] = []


class ChatSocket(PageSocket):
    conversation_id: UUID
    _membership: Membership | None = None

    async def open(self) -> None:
        self.conversation_id = UUID(self.scope["url_route"]["kwargs"]["id"])
        self._seen = whole_number(self.query.get("version"))
        self._status: Frame = {}
        # What the page shows of each row, so that a change which nobody would see sends nothing.
        self._looks: dict[UUID, Any] = {}
        self._answer: str | None = None
        self._stream = markdown.Stream()
        self._has_streamed = False
        # Joined first, so that no change falls between the two. Nothing is sent to a stranger.
        self._membership = Membership([conversation_group(self.conversation_id)], self.tell)
        await self._membership.join()
        await self._catch_up()

    async def leave(self) -> None:
        if self._membership:
            await self._membership.leave()

    async def websocket_receive(self, event: Event) -> None:
        try:
            command = Command.model_validate(json.loads(event.get("text") or ""))
        except (ValueError, RecursionError):
            return await self.send({"error": _("That message could not be read."), "code": 422})
        try:
            await in_database(self._obey, command)
        except Declined as error:
            declined = {"error": str(error), "code": error.status, "declined": command.client_id}
            return await self.send(declined)
        return await self.send({"accepted": command.client_id})

    async def conversation_changed(self, event: Event) -> None:
        if event["version"] <= self._seen:
            return
        if event["version"] > self._seen + 1 or "rows" not in event:
            await self._catch_up()
            return
        conversation, *rows = event["rows"]
        if conversation.deleted:
            raise Http404
        if all(map(_is_quick, rows)):
            frame = self._draw(conversation, rows)
        else:
            frame = await in_background(self._draw, conversation, rows)
        if len(frame) > 1:
            await self.send(frame)

    async def answer_text(self, event: Event) -> None:
        if event["message"] != self._answer:
            if UUID(event["message"]) not in self._looks:
                await self._catch_up()
            return
        stream, self._has_streamed = self._stream, True
        if event["offset"] > stream.length:
            self._ask_for_replay()
        elif text := event["text"][stream.length - event["offset"] :]:
            is_first = stream.length == 0
            if len(stream.unfinished) + len(text) <= QUICK_CHARACTERS:
                drawn = stream.add(text)
            else:
                drawn = await in_background(stream.add, text)
            await self.send({"stream": {"id": self._answer, "first": is_first, **drawn}})

    async def heartbeat(self, event: Event) -> None:
        assert self._membership
        await self._membership.join()
        if event["version"] is None or event["version"] > self._seen:
            await self._catch_up()
        elif self._answer and not self._has_streamed:
            self._ask_for_replay()
        self._has_streamed = False
        await super().heartbeat(event)

    async def draw_board(self, board: Board) -> Frame:
        """A card also changes with the policy, and with other conversations' requests."""
        cards = board.by_conversation.get(self.conversation_id, ())
        parts = "".join(map(self._draw_card, cards))
        return {"parts": parts} if parts else {}

    def _obey(self, command: Command) -> None:
        conversation_id, user = self.conversation_id, self.sign_in.user
        if command.type == "retry":
            actions.retry_turn(conversation_id, actor=user)
        elif command.type == "stop" or command.text.strip().lower() == "/stop":
            actions.stop_turn(conversation_id, actor=user)
        else:
            actions.send_message(
                conversation_id,
                command.text,
                client_id=command.client_id,
                attachment_ids=command.attachments,
                actor=user,
            )

    async def _catch_up(self) -> None:
        await self.send(await in_background(self._draw_missed))
        if self._answer:
            self._ask_for_replay()

    def _ask_for_replay(self) -> None:
        events.publish((JOBS, {"type": "job.replay", "conversation": str(self.conversation_id)}))

    def _draw_missed(self) -> Frame:
        mine = own_conversations(self.sign_in.user)
        conversation = get_object_or_404(mine, pk=self.conversation_id)
        missed = Q(version__gt=self._seen, version__lte=conversation.version)
        messages = conversation.messages.filter(missed | Q(state=Message.State.STREAMING))
        rows = [*messages[: MOST_MISSED + 1]]
        if len(rows) > MOST_MISSED or self._seen > conversation.version:
            self._seen = conversation.version
            return {"reload": True}
        return self._draw(conversation, [*rows, *conversation.calls.filter(missed)])

    def _draw(self, conversation: Conversation, rows: Sequence[Message | Call]) -> Frame:
        self._seen = conversation.version
        parts = [self._draw_message(row) for row in rows if isinstance(row, Message)]
        requests = []
        for call in (row for row in rows if isinstance(row, Call)):
            if call.is_request:
                requests.append(call.id)
            elif self._is_new(call.id, call.state):
                parts.append(thread.draw_read(call, self.viewer))
        if requests:
            parts += map(self._draw_card, cards_of(Call.objects.filter(pk__in=requests)))

        frame: Frame = {"version": self._seen}
        if html := "".join(parts):
            frame["parts"] = html
        if (status := thread.status_of(conversation)) != self._status:
            frame["conversation"] = self._status = status
        return frame

    def _draw_message(self, message: Message) -> str:
        if message.role == Message.Role.RESULTS:
            return ""
        is_answer = str(message.id) == self._answer
        if message.state == Message.State.STREAMING and not is_answer:
            self._answer, self._stream = str(message.id), markdown.Stream()
        elif message.state != Message.State.STREAMING and is_answer:
            self._answer = None
            if self._stream.length:
                del self._looks[message.id]
        look = message.position, message.text and message.state, "reasoning" in message.data
        return thread.draw_message(message, self.viewer) if self._is_new(message.id, look) else ""

    def _draw_card(self, card: Card) -> str:
        version, before = self._looks.get(card.call.id, (0, None))
        if card.call.version < version:
            return ""
        html = card.draw(self.viewer, "chat")
        self._looks[card.call.id] = card.call.version, hash(html)
        return "" if hash(html) == before else html

    def _is_new(self, row_id: UUID, look: Any) -> bool:
        before, self._looks[row_id] = self._looks.get(row_id), look
        return look != before


def _is_quick(row: Message | Call) -> bool:
    if isinstance(row, Call):
        return not row.is_request
    return len(row.text) <= QUICK_CHARACTERS and "```" not in row.text
