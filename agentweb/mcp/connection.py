"""One connection to one server, from its start to its end. Importing this loads the SDK."""

import asyncio
import contextvars
import logging
import sys
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.types import PaginatedRequestParams

from agentweb.mcp.config import ServerConfig

logger = logging.getLogger(__name__)

Listing = dict[str, list[dict[str, Any]]]
RAW_TOOLS = "agentweb/tools"
START_TIMEOUT = 60
MOST_PAGES = 1000
LARGEST_EVENT = 32 * 1024 * 1024


class Unreachable(Exception):
    """Its text is safe to show: it holds no address, header or argument."""


class Connection:
    def __init__(self, name: str, config: ServerConfig) -> None:
        self.name = name
        self.config = config
        self.calls = 0
        self.retired = False
        self._client: Client | None = None
        self._cause = "it closed the connection"
        self._http_error = 0
        self._started = asyncio.Event()
        self._listing: asyncio.Task[Listing | str] | None = None
        # One task must enter and leave the SDK's client, and it outlives whoever asked first.
        self.task = asyncio.create_task(self._hold(), context=contextvars.Context())

    @property
    def has_started(self) -> bool:
        return self._started.is_set()

    async def list_tools(self) -> Listing:
        """Ask the server afresh. Callers that overlap share one answer."""
        if self._listing is None or self._listing.done():
            self._listing = asyncio.create_task(self._list_or_explain())
        listing = await asyncio.shield(self._listing)
        if isinstance(listing, str):
            raise Unreachable(listing)
        return listing

    async def call(self, name: str, arguments: dict[str, Any]) -> Any:
        assert self._client is not None
        # `Client.call_tool` may send a call again. The session's never does.
        return await self._client.session.call_tool(name, arguments)

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        self.calls += 1
        try:
            yield
        finally:
            self.calls -= 1
            if self.retired:
                self.retire()

    def retire(self) -> None:
        """Take no more calls, and close when those under way have ended."""
        self.retired = True
        if not self.calls:
            self.close()

    def close(self) -> None:
        self.retired = True
        self._started.set()
        # A second cancellation would interrupt the SDK while it stops the process.
        if not self.task.cancelling():
            self.task.cancel()

    async def _hold(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                client = Client(
                    await self._transport(stack),
                    cache=None,
                    middleware=[_set_tools_aside],
                    # A complaint about its output would hide that a write succeeded.
                    validate_tool_results=False,
                )
                self._client = await stack.enter_async_context(client)
                self._started.set()
                await asyncio.Future()
        except Exception as error:
            self._cause = self._explain(error)
        finally:
            self._client = None
            self.retired = True
            self._started.set()

    async def _transport(self, stack: AsyncExitStack) -> Any:
        config = self.config
        if config.command:
            # The SDK adds only PATH, HOME and the like to `env`.
            process = StdioServerParameters(
                command=config.command, args=config.args, env=config.env, cwd=config.cwd or None
            )
            return stdio_client(process, errlog=sys.__stderr__ or sys.stderr)
        if config.type == "sse":
            return sse_client(config.url, config.headers, max_sse_event_size=LARGEST_EVENT)
        http = httpx2.AsyncClient(
            headers=config.headers,
            timeout=httpx2.Timeout(10, read=None),
            event_hooks={"response": [self._note_status]},
        )
        return streamable_http_client(
            config.url,
            http_client=await stack.enter_async_context(http),
            keep_open_on_network_error=True,
            max_sse_event_size=LARGEST_EVENT,
        )

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._http_error = response.status_code if response.status_code >= 300 else 0

    async def _list_or_explain(self) -> Listing | str:
        # A failure is a value, since every caller may have stopped waiting for it.
        try:
            async with asyncio.timeout(START_TIMEOUT):
                await self._started.wait()
                if self._client is not None:
                    return await _read_pages(self._client)
        except Exception as error:
            self._cause = self._explain(error)
        self.retire()
        return self._cause

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        logger.debug("MCP server %s failed", self.name, exc_info=error)
        if isinstance(error, httpx2.HTTPStatusError):
            self._http_error = error.response.status_code
        if self._http_error:
            return f"it answered HTTP {self._http_error}"
        if isinstance(error, Unreachable):
            return str(error)
        if isinstance(error, TimeoutError):
            return "it did not answer in time"
        if isinstance(error, OSError) and self.config.command:
            return f"its command could not be started ({error.strerror})"
        if isinstance(error, ConnectionClosedError) and self.config.command:
            return "its process ended; the log has its error output"
        if isinstance(error, ConnectionClosedError | httpx2.TransportError):
            return f"the connection failed ({type(error.__cause__ or error).__name__})"
        if isinstance(error, MCPError):
            return f"it answered with MCP error {error.code}"
        return f"its answer was not understood ({type(error).__name__})"


async def _read_pages(client: Client) -> Listing:
    listing: Listing = {}
    cursor = None
    for _ in range(MOST_PAGES):
        page = await client.session.list_tools(params=PaginatedRequestParams(cursor=cursor))
        for entry in (page.meta or {})[RAW_TOOLS]:
            listing.setdefault(entry["name"], []).append(entry)
        if not (cursor := page.next_cursor):
            return listing
    raise Unreachable(f"its list of tools passes {MOST_PAGES:,} pages")


async def _set_tools_aside(message: Any, send: Any) -> Any:
    """The SDK refuses a whole page for one awkward schema, so we take the entries as they came."""
    result = await send(message)
    if message.method != "tools/list":
        return result
    entries = [e for e in result["tools"] if isinstance(e, dict) and isinstance(e.get("name"), str)]
    # It must still see the tools whose arguments it has to repeat in headers.
    with_headers = [entry for entry in entries if "x-mcp-header" in repr(entry.get("inputSchema"))]
    return {**result, "tools": with_headers, "_meta": {RAW_TOOLS: entries}}
