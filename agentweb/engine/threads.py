"""Where blocking work runs. Never on Django's one shared thread, where it would stall sockets."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import ParamSpec, TypeVar

from django.db import close_old_connections, connection

from agentweb.conf import conf

P = ParamSpec("P")
R = TypeVar("R")
POSTGRESQL_THREADS = 8
PAGE_THREADS = 4


def in_database(function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> "asyncio.Future[R]":
    """For actions. SQLite has one writer, and a queue for it is quicker than its busy waiting."""
    return _run(_database_pool(), lambda: function(*args, **kwargs))


def in_background(
    function: Callable[P, R], *args: P.args, **kwargs: P.kwargs
) -> "asyncio.Future[R]":
    """For what only reads or computes, such as drawing a page, so that no action waits for it."""
    return _run(_pool("background", PAGE_THREADS), lambda: function(*args, **kwargs))


def in_own_pool(name: str, function: Callable[[], R]) -> "asyncio.Future[R]":
    """For a tool. A thread cannot be stopped, so one that hangs must fill only its own pool."""
    return _run(_pool(f"tool {name}", conf.threads_per_tool), function)


@cache
def _database_pool() -> ThreadPoolExecutor:
    return _pool("database", 1 if connection.vendor == "sqlite" else POSTGRESQL_THREADS)


@cache
def _pool(name: str, size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix=name)


def _run(pool: ThreadPoolExecutor, function: Callable[[], R]) -> "asyncio.Future[R]":
    def run() -> R:
        try:
            return function()
        finally:
            close_old_connections()

    return asyncio.get_running_loop().run_in_executor(pool, contextvars.copy_context().run, run)
