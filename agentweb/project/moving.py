"""Copies a site's rows, exactly, from SQLite into the new PostgreSQL database.

Django's dumpdata would cut times to milliseconds, which breaks the audit chain, and loaddata would
send signals that add entries to it.
"""

from itertools import islice
from pathlib import Path
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.core.exceptions import ImproperlyConfigured
from django.core.management.color import no_style
from django.db import DatabaseError, connection, connections, transaction

from agentweb.engine.locks import lock_sqlite, take_place
from agentweb.models import AuditEntry
from agentweb.project.preparing import check_audit_key, migrations_applied

SOURCE = "moving"
ROWS_AT_ONCE = 200


def copy_from_sqlite(path: Path) -> int:
    """All or nothing, and the file is only read. Returns the number of rows."""
    if connection.vendor != "postgresql":
        raise ImproperlyConfigured("Set DATABASE_URL to the PostgreSQL database to move to.")
    if not path.is_file():
        raise ImproperlyConfigured(f"There is no file {path}.")
    lock_sqlite(str(path.resolve()))
    take_place(is_alone=True)
    if AuditEntry.objects.exists() or get_user_model()._default_manager.exists():
        raise ImproperlyConfigured("DATABASE_URL names a database in use. Move to a new one.")

    source = {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{path.resolve().as_uri()}?mode=ro"}
    connections.settings[SOURCE] = connections.configure_settings({"default": source})["default"]
    models = _models_to_copy(path)
    with transaction.atomic(), connection.cursor() as cursor:
        copied = sum(_copy(model, cursor) for model in models)
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
        check_audit_key()
    return copied


def _models_to_copy(path: Path) -> list[Any]:
    try:
        theirs, ours = migrations_applied(connections[SOURCE]), migrations_applied(connection)
    except DatabaseError:
        theirs = set()
    their_apps = {app for app, _ in theirs}
    if "agentweb" not in their_apps:
        raise ImproperlyConfigured(f"{path} is not an Agentweb database.")
    if missing := their_apps - {app for app, _ in ours}:
        raise ImproperlyConfigured(
            f"{path} also holds the tables of {', '.join(sorted(missing))}. Run this with the same"
            " AGENTWEB_ variables as the server, so that they are moved too."
        )
    if theirs != {(app, name) for app, name in ours if app in their_apps}:
        raise ImproperlyConfigured(
            f"{path} is of another version. Run this version's server on it once, and try again."
        )
    return [
        model
        for model in apps.get_models(include_auto_created=True)
        if model._meta.app_label in their_apps and model._meta.managed and not model._meta.proxy
    ]


def _copy(model: Any, cursor: Any) -> int:
    quote, fields = connection.ops.quote_name, model._meta.local_concrete_fields
    table, columns = quote(model._meta.db_table), ", ".join(quote(f.column) for f in fields)
    insert = f"INSERT INTO {table} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})"
    # Migrating made a few rows, such as permissions, under keys that may differ.
    cursor.execute(f"DELETE FROM {table}")
    found = model._base_manager.using(SOURCE).order_by().values_list(*(f.attname for f in fields))
    rows = (
        [
            field.get_db_prep_save(value, connection)
            for field, value in zip(fields, row, strict=True)
        ]
        for row in found.iterator(ROWS_AT_ONCE)
    )
    copied = 0
    while batch := list(islice(rows, ROWS_AT_ONCE)):
        cursor.executemany(insert, batch)
        copied += len(batch)
    return copied
