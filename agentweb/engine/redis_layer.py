"""channels-redis's layer, such that a socket outlives Redis: its heartbeat keeps it right."""

from contextlib import suppress
from uuid import uuid4

from channels_redis.pubsub import RedisPubSubChannelLayer
from redis import RedisError


class RedisLayer(RedisPubSubChannelLayer):
    async def new_channel(self, prefix: str = "specific.") -> str:
        layer = self._get_layer()
        channel = f"{layer.prefix}{prefix}{uuid4().hex}"
        with suppress(RedisError):
            await layer._subscribe_to_channel(channel)
        return channel

    async def group_add(self, group: str, channel: str) -> None:
        """Members join again every few seconds, which makes up for a failure."""
        with suppress(RedisError):
            await self._get_layer().group_add(group, channel)

    async def group_discard(self, group: str, channel: str) -> None:
        with suppress(RedisError):
            await self._get_layer().group_discard(group, channel)
