"""Makes the database ready for a command, or says why it cannot be."""

import os
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DatabaseError, connection

from agentweb.actions.change import change
from agentweb.engine.locks import one_at_a_time
from agentweb.engine.threads import keep_own_connection
from agentweb.models import AuditEntry
from agentweb.models.audit import audit_key


def prepare_database(*, check_key: bool = True) -> None:
    """Migrate if that is needed. Of several processes that start together, one does."""
    if connection.connection is None:
        # A pool would retry for half a minute, and then not say what is wrong.
        keep_own_connection()
    with _only_one_preparing():
        if _migrations_on_disk() - migrations_applied(connection):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        if check_key:
            check_audit_key()


def check_audit_key() -> None:
    """One entry made with another key would break the chain for good, so refuse before that."""
    newest = list(AuditEntry.objects.order_by("-number")[:4])
    links = [(entry, before.digest) for entry, before in pairwise(newest)]
    links += [(entry, "") for entry in newest if entry.number == 1]
    key = audit_key()
    if not links or any(entry.digest_after(before, key) == entry.digest for entry, before in links):
        return
    if os.environ.get("AGENTWEB_ACCEPT_NEW_KEY") != "1":
        raise ImproperlyConfigured(
            "This database's audit trail was written with another secret. Give every process the"
            " same AGENTWEB_SECRET_KEY (a generated one is in secret_key, in the data directory)"
            " and AGENTWEB_AUDIT_KEY. If it is lost, start once with AGENTWEB_ACCEPT_NEW_KEY=1."
        )
    with change(actor=None) as effects:
        effects.record("audit.key_changed", {})


@contextmanager
def _only_one_preparing() -> Iterator[None]:
    if connection.vendor == "postgresql":
        _connect()
        with one_at_a_time():
            yield
    else:
        from filelock import FileLock

        # Locked before connecting: SQLite does not wait for another's switch to WAL.
        with FileLock(f"{connection.settings_dict['NAME']}.migrating"):
            _connect()
            yield


def _connect() -> None:
    try:
        connection.ensure_connection()
    except DatabaseError as error:
        cause = str(error).strip().partition("\n")[0]
        variable = "DATABASE_URL" if os.environ.get("DATABASE_URL") else "AGENTWEB_DATA_DIR"
        raise ImproperlyConfigured(f"Cannot open the database. Check {variable}: {cause}") from None


def _migrations_on_disk() -> set[tuple[str, str]]:
    """By their files' names: importing them, as Django's own check does, takes much longer."""
    return {
        (app.label, module.name)
        for app in apps.get_app_configs()
        if (package := find_spec(f"{app.name}.migrations"))
        for module in pkgutil.iter_modules(package.submodule_search_locations or [])
        if module.name[0].isdigit()
    }


def migrations_applied(database: Any) -> set[tuple[str, str]]:
    with database.cursor() as cursor:
        if "django_migrations" not in database.introspection.table_names(cursor):
            return set()
        cursor.execute("SELECT app, name FROM django_migrations")
        return set(cursor.fetchall())
