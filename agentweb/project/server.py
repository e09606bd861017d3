"""Daphne, with Agentweb's background work on its event loop."""

import asyncio
from collections.abc import Callable

from daphne.endpoints import build_endpoint_description_strings
from daphne.server import Server

# isort: split
from twisted.internet import reactor
from twisted.internet.defer import Deferred

from agentweb.engine.background import Background


def run_server(
    host: str, port: int, *, on_ready: Callable[[int], None], signal_handlers: bool = True
) -> None:
    """Block until it is stopped. `on_ready` is given the port."""
    from agentweb.project.asgi import application

    async def start() -> None:
        background = Background(is_alone=True)
        reactor.addSystemEventTrigger(  # type: ignore[attr-defined]
            "before",
            "shutdown",
            lambda: Deferred.fromFuture(asyncio.ensure_future(background.stop())),
        )
        await background.start()
        on_ready(server.listening_addresses[0][1])

    server = Server(
        application,
        build_endpoint_description_strings(host=host, port=port),
        signal_handlers=signal_handlers,
        ready_callable=lambda: asyncio.get_event_loop().create_task(start()),
    )
    server.run()
