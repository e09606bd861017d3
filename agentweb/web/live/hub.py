"""The work that all of a process's sockets share: one heartbeat, and one load of each change."""

import asyncio
import contextvars
import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING
from uuid import UUID

from agentweb.actions.change import POLICY, REQUESTS
from agentweb.conf import conf
from agentweb.engine.threads import in_background
from agentweb.models import Conversation
from agentweb.web.approvals.board import Board, current_board
from agentweb.web.live import sessions
from agentweb.web.live.groups import Membership

if TYPE_CHECKING:
    from agentweb.web.live.sockets import PageSocket

logger = logging.getLogger(__name__)

_sockets: set["PageSocket"] = set()
_task: asyncio.Task[None] | None = None


def add(socket: "PageSocket") -> None:
    global _task
    _sockets.add(socket)
    if _task is None:
        _task = asyncio.create_task(_run(), context=contextvars.Context())


def discard(socket: "PageSocket") -> None:
    global _task
    _sockets.discard(socket)
    if _task and not _sockets:
        _task.cancel()
        _task = None


async def _run() -> None:
    changed, clock = asyncio.Event(), asyncio.get_running_loop().time
    membership = Membership([REQUESTS, POLICY], lambda event: changed.set())
    board: Board | None = None
    next_beat = clock() + conf.heartbeat_seconds
    try:
        await membership.join()
        while True:
            # Changes that arrive during a load share the next one.
            changed.clear()
            try:
                known, board = board, await in_background(current_board)
                for socket in _sockets if board is not known else ():
                    socket.tell({"type": "board.changed", "board": board})
                if clock() >= next_beat:
                    next_beat = clock() + conf.heartbeat_seconds
                    await _beat()
                    await membership.join()
            except Exception:
                logger.exception("Live pages could not be checked against the database.")
                next_beat = clock() + conf.heartbeat_seconds
            with suppress(TimeoutError):
                async with asyncio.timeout_at(next_beat):
                    await changed.wait()
    finally:
        await membership.leave()


async def _beat() -> None:
    sockets = list(_sockets)
    ended, versions = await in_background(_check, sockets)
    for socket in sockets:
        if socket.sign_in in ended:
            socket.tell({"type": "signed.out"})
        else:
            socket.tell({"type": "heartbeat", "version": versions.get(socket.conversation_id)})


def _check(sockets: Sequence["PageSocket"]) -> tuple[set[sessions.SignIn], dict[UUID | None, int]]:
    ids = {socket.conversation_id for socket in sockets if socket.conversation_id}
    watched = Conversation.objects.filter(pk__in=ids)
    ended = sessions.ended([socket.sign_in for socket in sockets])
    return ended, dict(watched.values_list("pk", "version"))
