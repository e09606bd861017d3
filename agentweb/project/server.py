"""Daphne, with Agentweb's background work on its event loop."""

import asyncio
import json
import socket
from collections.abc import Callable
from typing import Any

from daphne.server import Server, twisted_loop

# isort: split
from daphne.http_protocol import WebRequest
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from twisted.internet import reactor as _reactor

from agentweb.conf import conf
from agentweb.engine.background import Background
from agentweb.project.starting import stop_on_signals

reactor: Any = _reactor
# How long a refused client may go on sending. Closing at once would lose it the answer.
LINGER_SECONDS = 5


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise ImproperlyConfigured(
            f"Cannot listen on {host}, port {port} ({cause}): choose another with --port."
        ) from None
    # Connections inherit this. Without it, a small frame can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setblocking(False)
    return listener


def run_server(
    listener: socket.socket,
    *,
    on_ready: Callable[[], None],
    runs_jobs: bool = True,
    stop: asyncio.Event | None = None,
) -> None:
    """Block until `stop` is set or, without one, until a signal arrives."""
    from agentweb.project.asgi import application

    background = Background(runs_jobs=runs_jobs)
    # No connection is accepted before this, so no request's job finds nobody to run it.
    twisted_loop.run_until_complete(background.start())
    if stop is None:
        stop_on_signals(twisted_loop, stop := asyncio.Event())

    async def serve() -> None:
        try:
            factory = _limit_bodies(server.http_factory)
            port = reactor.adoptStreamPort(listener.fileno(), listener.family, factory)
            listener.close()
            on_ready()
            await stop.wait()
            port.stopListening()
            await background.stop()
        finally:
            reactor.stop()

    # Daphne insists on an endpoint, but the socket is bound already.
    server = Server(application, ["adopted"], signal_handlers=False, request_buffer_size=2**18)
    server.endpoints = []
    serving = twisted_loop.create_task(serve())
    server.run()
    serving.result()


def _limit_bodies(factory: Any) -> Any:
    build = factory.buildProtocol

    def build_limited(address: Any) -> Any:
        protocol = build(address)
        protocol.requestFactory = LimitedRequest
        return protocol

    factory.buildProtocol = build_limited
    return factory


class LimitedRequest(WebRequest):
    """Daphne takes in a whole body before the application sees any of it, so refuse here."""

    _limit = _received = 0
    _is_refused = False

    def gotLength(self, length: int | None) -> None:
        self._limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if (self.getHeader(b"content-type") or b"").lower().startswith(b"multipart/"):
            self._limit += conf.attachment_bytes * conf.attachments_per_message
        if (length or 0) > self._limit:
            self._refuse()
        super().gotLength(0 if self._is_refused else length)

    def handleContentChunk(self, data: bytes) -> None:
        self._received += len(data)
        if self._received > self._limit and not self._is_refused:
            self._refuse()
        if not self._is_refused:
            super().handleContentChunk(data)

    def requestReceived(self, *request_line: bytes) -> None:
        if not self._is_refused:
            super().requestReceived(*request_line)

    def _refuse(self) -> None:
        self._is_refused = True
        body = json.dumps({"detail": f"The request is larger than {self._limit:,} bytes."}).encode()
        transport = self.channel.transport
        transport.write(
            b"HTTP/1.1 413 Content Too Large\r\nContent-Type: application/json\r\n"
            b"Connection: close\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
        )
        reactor.callLater(LINGER_SECONDS, transport.abortConnection)
