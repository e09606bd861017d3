"""Django's ASGI handler, with one hop to a lasting thread for each request.

The stock one starts a thread and opens a database connection for every request, and crosses between
that thread and the event loop several times.
"""

from typing import Any

from asgiref.sync import sync_to_async
from django.core import signals
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler
from django.db import close_old_connections, connections

from agentweb.engine.threads import request_pool


class Handler(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        self._respond = sync_to_async(
            self._response, thread_sensitive=False, executor=request_pool()
        )

    async def handle(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            body = await self.read_body(receive)
        except RequestAborted:
            return
        with body:
            response = await self._respond(scope, body)
            try:
                await self.send_response(response, send)
            finally:
                if response.streaming:
                    # On the request's own thread, where a stream makes its queries.
                    await sync_to_async(response.close)()
                    await sync_to_async(connections.close_all)()

    def _response(self, scope: Any, body: Any) -> Any:
        signals.request_started.send(type(self), scope=scope)
        request, refusal = self.create_request(scope, body)
        response: Any = refusal or self.get_response(request)  # type: ignore[arg-type]
        if response.streaming:
            close_old_connections()
        else:
            response.close()
        return response
