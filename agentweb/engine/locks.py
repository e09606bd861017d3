"""Refuses processes that cannot share a database. A lock ends with its process, however it dies."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import cache
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from agentweb.models.audit import audit_key


class Lock(IntEnum):
    """The first half of the key of a PostgreSQL advisory lock."""

    STARTING = 0x61770001
    SERVING = 0x61770002
    SECRETS = 0x61770003


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """For what each process does to PostgreSQL as it starts."""
    is_shared = connection.vendor == "postgresql"
    # Polled: a session that waits for a lock would deadlock with a concurrent index build.
    while is_shared and not _try_lock(Lock.STARTING):
        time.sleep(0.05)
    try:
        yield
    finally:
        if is_shared:
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_unlock(%s, 0)", [Lock.STARTING.value])


def take_place(*, is_alone: bool) -> None:
    """Call it again, on the same thread, to take back what a database restart released."""
    if connection.vendor != "postgresql":
        if is_alone:
            lock_sqlite(str(connection.settings_dict["NAME"]))
        return
    # PostgreSQL takes a moment to notice that a process has died.
    deadline = time.monotonic() + 1
    while not _try_lock(Lock.SERVING, shared=not is_alone):
        if time.monotonic() > deadline:
            raise ImproperlyConfigured(
                "Another Agentweb process is using this database, and either it or this one has no"
                " Redis. Stop it, or give every process the same REDIS_URL."
            )
        time.sleep(0.1)
    _compare_secrets()


@cache
def lock_sqlite(database: str) -> Any:
    from filelock import FileLock, Timeout

    lock = FileLock(f"{database}.serving", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise ImproperlyConfigured(
            f"Another Agentweb server is using {database}. Stop it first. Several servers need"
            " DATABASE_URL and REDIS_URL."
        ) from None
    return lock


def _try_lock(lock: Lock, key: int = 0, *, shared: bool = False) -> bool:
    function = "pg_try_advisory_lock_shared" if shared else "pg_try_advisory_lock"
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s, %s)", [lock.value, key])
        return cursor.fetchone()[0]


def _compare_secrets() -> None:
    """Each process holds a lock that is numbered after its secrets, so all must hold the same."""
    digest = hashlib.sha256(audit_key() + settings.SECRET_KEY.encode()).digest()
    ours = int.from_bytes(digest[:4]) // 2
    _try_lock(Lock.SECRETS, ours, shared=True)
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT 1 FROM pg_locks JOIN pg_database ON pg_database.oid = database"
            " WHERE datname = current_database() AND locktype = 'advisory'"
            " AND classid = %s AND objid <> %s",
            [Lock.SECRETS.value, ours],
        )
        if cursor.fetchone():
            raise ImproperlyConfigured(
                "Another Agentweb process on this database has another secret. Give every process"
                " the same AGENTWEB_SECRET_KEY and AGENTWEB_AUDIT_KEY."
            )
