"""Hands live events to the channel layer, in order. One that is lost is healed by a heartbeat."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterable
from typing import Any

from channels.layers import InMemoryChannelLayer, get_channel_layer

logger = logging.getLogger(__name__)
Event = tuple[str, dict[str, Any]]

_waiting: deque[Event] = deque(maxlen=10_000)
_sender: asyncio.Task[None] | None = None


def publish(*events: Event) -> None:
    """Call this on the event loop."""
    global _sender
    _waiting.extend(events)
    if _waiting and (_sender is None or _sender.done()):
        _sender = asyncio.create_task(send(_drain()))


async def flush() -> None:
    if _sender:
        await asyncio.wait([_sender], timeout=2)


async def send(events: Iterable[Event]) -> None:
    layer = get_channel_layer()
    is_local = isinstance(layer, InMemoryChannelLayer)
    for group, event in events:
        if not is_local:
            # Rows spare a socket its query, but cannot leave the process.
            event.pop("rows", None)
        try:
            await layer.group_send(group, event)
        except Exception as error:
            logger.warning("A live event was dropped: %s", type(error).__name__)


def _drain() -> Iterable[Event]:
    while _waiting:
        yield _waiting.popleft()
