"""Channels' in-process layer, without its scan of every channel and copy of every message."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from channels.layers import InMemoryChannelLayer


class LocalLayer(InMemoryChannelLayer):
    """Receivers share each message, so they must not change it."""

    _next_cleaning = 0.0

    async def group_send(self, group: str, message: dict[str, Any]) -> None:
        entry = time.time() + self.expiry, message
        for channel in self.groups.get(group, ()):
            if channel not in self.channels:
                self.channels[channel] = asyncio.Queue(self.capacity)
            with suppress(asyncio.QueueFull):
                self.channels[channel].put_nowait(entry)

    def _clean_expired(self) -> None:
        if time.monotonic() > self._next_cleaning:
            self._next_cleaning = time.monotonic() + self.expiry
            super()._clean_expired()
