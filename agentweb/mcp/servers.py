"""The configured servers: their connections, their tools, and calls to them."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from agentweb.mcp import schemas
from agentweb.mcp.config import ServerConfig
from agentweb.mcp.remote import RemoteTool, read_result
from agentweb.toolkit.context import ToolContext, ToolError
from agentweb.toolkit.definition import Arguments, Effect, Handler, Tool

if TYPE_CHECKING:
    from agentweb.mcp.connection import Connection, Listing

# Seconds. The first start of a server may include its download.
WAIT_TO_LIST = 60.0
WAIT_BEFORE_CALL = 15.0


class ServerDown(Exception):
    """One line that is safe to show."""

    def __init__(self, server: str, cause: str) -> None:
        super().__init__(f"MCP server {server} is unavailable: {cause}.")


class Servers:
    def __init__(self, configs: Mapping[str, ServerConfig]) -> None:
        self.configs = dict(configs)
        self._connections: list[Connection] = []
        self._sdk: Any = None

    async def list_tools(self, server: str) -> list[RemoteTool]:
        async with self._reach(server, WAIT_TO_LIST) as (_, listing):
            return [RemoteTool.from_listing(server, entries) for entries in listing.values()]

    def as_tool(self, remote: RemoteTool, effect: Effect) -> Tool:
        """For a `remote` that has no `problem`."""
        config = self.configs.get(remote.server)
        timeout = config.timeout if config else None
        return Tool(
            name=remote.name,
            domain=remote.server,
            effect=effect,
            description=remote.description,
            parameters=schemas.adapt(remote.input_schema),
            validate=partial(schemas.validate, remote.input_schema),
            run=Handler(partial(self._call, remote, timeout), is_async=True),
            timeout=timeout,
        )

    async def close(self) -> None:
        """End the running loop's connections and their processes."""
        if connections := self._on_this_loop():
            for connection in connections:
                connection.close()
            await asyncio.wait([connection.task for connection in connections])

    async def _call(
        self, remote: RemoteTool, timeout: float | None, ctx: ToolContext, arguments: Arguments
    ) -> Any:
        # Give up before the engine does: only we know that nothing was sent yet.
        wait = min(WAIT_BEFORE_CALL, timeout * 0.8) if timeout else WAIT_BEFORE_CALL
        try:
            async with self._reach(remote.server, wait) as (connection, listing):
                entries = listing.get(remote.remote_name)
                current = entries and RemoteTool.from_listing(remote.server, entries)
                if not current or current.fingerprint != remote.fingerprint:
                    raise ToolError(
                        f"{remote.name} has changed or gone since it was admitted, so it was not "
                        "called. An administrator must sync the tools and admit it again."
                    )
                return read_result(await connection.call(remote.remote_name, arguments))
        except ServerDown as error:
            raise ToolError(f"{error} The call was not sent.") from error

    @asynccontextmanager
    async def _reach(
        self, server: str, wait: float
    ) -> AsyncIterator[tuple["Connection", "Listing"]]:
        """A connection that has just listed its tools.

        Listing before each call finds a dead connection while it is still safe to make a new
        one, and a changed definition whether or not the server announces it.
        """
        if server not in self.configs:
            raise ServerDown(server, "it is not in the mcpServers file")
        deadline = asyncio.get_running_loop().time() + wait
        if self._sdk is None:
            self._sdk = await asyncio.to_thread(importlib.import_module, "agentweb.mcp.connection")
        for may_reconnect in (True, False):
            connection = self._connection(server)
            reused = connection.has_started
            # Silence means that a server hangs, unless it is starting or busy with a call.
            idle = reused and not connection.calls
            with connection.kept_open():
                try:
                    async with (
                        asyncio.timeout_at(deadline),
                        asyncio.timeout(wait / 3 if idle else None),
                    ):
                        listing = await connection.list_tools()
                except TimeoutError:
                    cause = "it did not answer in time"
                    if idle:
                        connection.retire()
                except self._sdk.Unreachable as error:
                    cause = str(error)
                else:
                    yield connection, listing
                    return
            if not (may_reconnect and reused and connection.retired):
                raise ServerDown(server, cause)

    def _connection(self, server: str) -> "Connection":
        for connection in self._on_this_loop():
            if connection.name == server and not connection.retired:
                return connection
        connection = self._sdk.Connection(server, self.configs[server])
        self._connections.append(connection)
        connection.task.add_done_callback(lambda _: self._connections.remove(connection))
        return connection

    def _on_this_loop(self) -> list["Connection"]:
        loop = asyncio.get_running_loop()
        return [each for each in list(self._connections) if each.task.get_loop() is loop]
