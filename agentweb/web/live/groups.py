"""Hears channel-layer groups, and outlasts a layer that is down. Heartbeats heal what is lost."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from channels.layers import get_channel_layer

from agentweb.conf import conf

logger = logging.getLogger(__name__)
JOIN_SECONDS = 2


class Membership:
    def __init__(self, groups: list[str], deliver: Callable[[dict[str, Any]], None]) -> None:
        self._groups, self._deliver = groups, deliver
        self._layer = get_channel_layer()
        self._channel = ""
        self._listener: asyncio.Task[None] | None = None

    async def join(self) -> None:
        """Call it again now and then: membership lapses, and a restarted layer forgets it."""
        try:
            async with asyncio.timeout(JOIN_SECONDS):
                self._channel = self._channel or await self._layer.new_channel()
                for group in self._groups:
                    await self._layer.group_add(group, self._channel)
        except Exception as error:
            logger.debug("Could not join a group: %s", type(error).__name__)
        if self._channel and not self._listener:
            self._listener = asyncio.create_task(self._listen())

    async def leave(self) -> None:
        if not self._listener:
            return
        self._listener.cancel()
        try:
            async with asyncio.timeout(JOIN_SECONDS):
                for group in self._groups:
                    await self._layer.group_discard(group, self._channel)
        except Exception as error:
            logger.debug("Could not leave a group: %s", type(error).__name__)

    async def _listen(self) -> None:
        while True:
            try:
                self._deliver(await self._layer.receive(self._channel))
            except Exception as error:
                logger.debug("Could not hear a group: %s", type(error).__name__)
                await asyncio.sleep(conf.heartbeat_seconds)
