"""Runs Agentweb's background work inside another project's ASGI server."""

import asyncio
from typing import Any

from agentweb.engine.background import Background
from agentweb.engine.threads import in_database
from agentweb.project.preparing import check_audit_key
from agentweb.project.starting import check_configuration


class WithAgentweb:
    """Wraps an ASGI application. Under a server without lifespans, the first request starts it."""

    def __init__(self, application: Any) -> None:
        self._application = application
        self._background = Background()
        self._starting: asyncio.Task[None] | None = None

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        if scope["type"] != "lifespan":
            await self._started()
            return await self._application(scope, receive, send)
        await receive()
        try:
            await self._started()
        except Exception as error:
            return await send({"type": "lifespan.startup.failed", "message": str(error)})
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await self._background.stop()
        return await send({"type": "lifespan.shutdown.complete"})

    async def _started(self) -> None:
        if self._starting is None or (self._starting.done() and self._starting.exception()):
            self._starting = asyncio.create_task(self._start())
        await asyncio.shield(self._starting)

    async def _start(self) -> None:
        check_configuration()
        await in_database(check_audit_key)
        await self._background.start()
