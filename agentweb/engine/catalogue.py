"""Brings the catalogue up to date with the MCP servers."""

import asyncio

from agentweb.actions import catalogue
from agentweb.engine.threads import in_background, in_database
from agentweb.mcp.servers import ServerDown
from agentweb.models import User
from agentweb.policy.catalogue import mcp_servers


async def sync_servers(*, actor: User | None = None) -> list[str]:
    """Returns what went wrong: servers that are down, and names that clash."""
    names = list(mcp_servers().configs)
    problems = await asyncio.gather(*(_sync_server(name, actor) for name in names))
    return [problem for of_server in problems for problem in of_server]


async def sync_and_close(*, actor: User | None = None) -> list[str]:
    """For an event loop that ends afterwards, and so cannot keep the connections."""
    try:
        return await sync_servers(actor=actor)
    finally:
        await mcp_servers().close()


def sync_declared(*, actor: User | None = None) -> None:
    """Record this process's Python tools, and which servers its mcpServers file still names."""
    catalogue.sync_python_tools(actor=actor)
    catalogue.forget_servers_except(list(mcp_servers().configs), actor=actor)


async def _sync_server(name: str, actor: User | None) -> list[str]:
    try:
        found = await mcp_servers().list_tools(name)
    except ServerDown as error:
        await in_database(catalogue.sync_server, name, None, error=str(error), actor=actor)
        return [str(error)]
    # Checking schemas is slow and cached, so it is done before the database is locked.
    await in_background(lambda: [remote.problem for remote in found])
    return await in_database(catalogue.sync_server, name, found, actor=actor)
