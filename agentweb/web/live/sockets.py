"""What every page's socket does: sign in, keep the pending count, and show that it is alive.

Each frame is one JSON object. Its `parts` are HTML elements, which replace those with their ids.
"""

import asyncio
import json
from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import Http404, QueryDict
from django.urls import set_script_prefix
from django.utils import translation

from agentweb.conf import conf
from agentweb.engine.threads import in_background
from agentweb.web.approvals.board import Board, current_board
from agentweb.web.drawing import Viewer
from agentweb.web.live import hub, sessions

Event = dict[str, Any]
Frame = dict[str, Any]
SIGNED_OUT, NOT_FOUND = 4401, 4404


class PageSocket:
    """Handles one event at a time, in the method named after its type.

    Channels' consumers would visit Django's shared thread for each, and die with the layer.
    """

    sign_in: sessions.SignIn
    viewer: Viewer
    conversation_id: UUID | None = None

    def __init__(self, scope: dict[str, Any], send: Any) -> None:
        self.scope, self._send = scope, send
        self.query = QueryDict(scope["query_string"])
        self._events: asyncio.Queue[Event] = asyncio.Queue()
        self._board: Board | None = None
        self._count: int | None = None
        self.tell = self._events.put_nowait

    @classmethod
    async def serve(cls, scope: dict[str, Any], receive: Any, send: Any) -> None:
        socket = cls(scope, send)
        await receive()
        await send({"type": "websocket.accept"})
        listener = asyncio.create_task(socket._listen(receive))
        try:
            await socket._run()
        except Http404:
            await socket.close(NOT_FOUND)
        finally:
            listener.cancel()
            hub.discard(socket)
            await socket.leave()

    async def open(self) -> None:
        """Raise `Http404` if the page is not this user's to see."""

    async def leave(self) -> None:
        pass

    async def draw_board(self, board: Board) -> Frame:
        return {}

    async def send(self, frame: Frame) -> None:
        await self._send({"type": "websocket.send", "text": json.dumps(frame)})

    async def close(self, code: int) -> None:
        await self._send({"type": "websocket.close", "code": code})

    async def websocket_receive(self, event: Event) -> None:
        pass

    async def heartbeat(self, event: Event) -> None:
        await self.send({"beat": conf.heartbeat_seconds})

    async def board_changed(self, event: Event) -> None:
        board = event["board"]
        if self._board and board.serial <= self._board.serial:
            return
        self._board = board
        frame = await self.draw_board(board)
        if (count := board.count_for(self.viewer.id)) != self._count:
            frame["count"] = self._count = count
        if frame:
            await self.send(frame)

    async def _run(self) -> None:
        if not (sign_in := await in_background(sessions.sign_in_of, self.scope["cookies"])):
            return await self.close(SIGNED_OUT)
        translation.activate(self._language())
        set_script_prefix(settings.FORCE_SCRIPT_NAME or self.scope.get("root_path", ""))
        self.sign_in, self.viewer = sign_in, Viewer.of(sign_in.user)
        await self.open()
        hub.add(self)
        await self.board_changed({"board": await in_background(current_board)})
        await self.send({"beat": conf.heartbeat_seconds})

        while (event := await self._events.get())["type"] != "websocket.disconnect":
            if event["type"] == "signed.out":
                return await self.close(SIGNED_OUT)
            await getattr(self, event["type"].replace(".", "_"))(event)
        return None

    async def _listen(self, receive: Any) -> None:
        while (event := await receive())["type"] != "websocket.disconnect":
            self.tell(event)
        self.tell(event)

    def _language(self) -> str:
        try:
            return translation.get_supported_language_variant(self.query.get("language", ""))
        except LookupError:
            return settings.LANGUAGE_CODE
