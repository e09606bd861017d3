"""Where blocking work runs. Never on Django's one shared thread, where it would stall sockets.

Agentweb's own threads are few, and each keeps a database connection. Tools' threads are many and
borrow from Django's pool, so however long tools hold theirs, leases and decisions never wait.
"""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, ParamSpec, TypeVar

from django.db import close_old_connections, connection

from agentweb.conf import conf

P = ParamSpec("P")
R = TypeVar("R")
POSTGRESQL_THREADS = 4
BACKGROUND_THREADS = 4
REQUEST_THREADS = 8
CHAINED_CONNECTIONS = 2

# How many blocking tools are waiting for the code that runs now, through `ctx.call`.
_depth = contextvars.ContextVar("depth", default=0)
_handed = contextvars.ContextVar[list[Callable[[], None]] | None]("handed", default=None)
_chained_pools: dict[int, dict[str, Any]] = {}


def in_database(function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> "asyncio.Future[R]":
    """For actions. SQLite has one writer, and a queue for it is quicker than its busy waiting."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[R] = loop.create_future()

    def run() -> None:
        callbacks: list[Callable[[], None]] = []
        _handed.set(callbacks)
        try:
            answer = partial(future.set_result, _tidily(lambda: function(*args, **kwargs)))
        except Exception as error:
            answer = partial(future.set_exception, error)
        loop.call_soon_threadsafe(deliver, callbacks, answer, context=contextvars.Context())

    def deliver(callbacks: list[Callable[[], None]], answer: Callable[[], None]) -> None:
        for callback in callbacks:
            callback()
        if not future.cancelled():
            answer()

    _database_pool().submit(contextvars.copy_context().run, run)
    return future


def hand_to_loop(loop: asyncio.AbstractEventLoop, callback: Callable[[], None]) -> None:
    """From any thread. Within `in_database` it goes with the answer, to wake the loop only once."""
    if (callbacks := _handed.get()) is None:
        loop.call_soon_threadsafe(callback, context=contextvars.Context())
    else:
        callbacks.append(callback)


def in_background(
    function: Callable[P, R], *args: P.args, **kwargs: P.kwargs
) -> "asyncio.Future[R]":
    """For what only reads or computes, such as drawing a page, so that no action waits for it."""
    return _run(_our_pool("background", BACKGROUND_THREADS), lambda: function(*args, **kwargs))


def in_upkeep(function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> "asyncio.Future[R]":
    """For this process's locks and leases: always one connection, and never behind a backlog."""
    return _run(_our_pool("upkeep", 1), lambda: function(*args, **kwargs))


def in_own_pool(name: str, function: Callable[[], R]) -> "asyncio.Future[R]":
    """For a tool. A thread cannot be stopped, so one that hangs must fill only its own pool."""
    depth = _depth.get()

    def run() -> R:
        _depth.set(depth + 1)
        return function()

    return _run(_tool_pool(name, conf.threads_per_tool, depth), run)


def request_pool() -> ThreadPoolExecutor:
    return _our_pool("request", REQUEST_THREADS)


def keep_own_connection() -> None:
    """Have this thread, which must not be connected yet, stay connected and out of the pool."""
    given = connection.settings_dict
    if connection.vendor == "postgresql":
        connection.settings_dict = {
            **given,
            "OPTIONS": {name: value for name, value in given["OPTIONS"].items() if name != "pool"},
            "CONN_MAX_AGE": None,
            "CONN_HEALTH_CHECKS": True,
        }


@cache
def _database_pool() -> ThreadPoolExecutor:
    return _our_pool("database", 1 if connection.vendor == "sqlite" else POSTGRESQL_THREADS)


@cache
def _our_pool(name: str, size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix=name, initializer=keep_own_connection)


@cache
def _tool_pool(name: str, size: int, depth: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, f"tool {name}", initializer=_borrow_at, initargs=(depth,))


def _borrow_at(depth: int) -> None:
    """A chained read must not wait for a connection that the tools waiting for it all hold."""
    given = connection.settings_dict
    if depth and given["OPTIONS"].get("pool"):
        pool = {"min_size": 0, "max_size": CHAINED_CONNECTIONS, "max_idle": 60}
        connection.settings_dict = {**given, "OPTIONS": {**given["OPTIONS"], "pool": pool}}
        connection._connection_pools = _chained_pools.setdefault(depth, {})  # type: ignore[attr-defined]


def _run(pool: ThreadPoolExecutor, function: Callable[[], R]) -> "asyncio.Future[R]":
    loop = asyncio.get_running_loop()
    return loop.run_in_executor(pool, contextvars.copy_context().run, _tidily, function)


def _tidily(function: Callable[[], R]) -> R:
    try:
        return function()
    finally:
        close_old_connections()
