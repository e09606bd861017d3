"""Triggers with which the database itself keeps the audit trail append-only."""

from typing import Any

from agentweb.models.audit import AuditEntry

TABLE = AuditEntry._meta.db_table
REFUSAL = "The audit trail is append-only."
_CHAINED = [f.column for f in AuditEntry._meta.fields if f.name not in ("payload", "salt")]
_MORE_THAN_ERASURE = " OR ".join(
    [
        *(f'NEW."{column}" IS DISTINCT FROM OLD."{column}"' for column in _CHAINED),
        "NEW.payload <> ''",
        "NEW.salt <> ''",
    ]
)
_TRIGGERS = {
    "sqlite": {
        # "IS DISTINCT FROM" is spelled "IS NOT" before SQLite 3.39.
        "update": f"UPDATE ON {TABLE} WHEN {_MORE_THAN_ERASURE.replace('DISTINCT FROM', 'NOT')}",
        "delete": f"DELETE ON {TABLE}",
        # INSERT OR REPLACE deletes without firing the delete trigger.
        "replace": f"INSERT ON {TABLE} WHEN NEW.number IN (SELECT number FROM {TABLE})",
    },
    "postgresql": {
        "update": f"UPDATE ON {TABLE} FOR EACH ROW WHEN ({_MORE_THAN_ERASURE})",
        "delete": f"DELETE ON {TABLE} FOR EACH ROW",
        "truncate": f"TRUNCATE ON {TABLE}",
    },
}


def install_guards(connection: Any) -> None:
    with connection.cursor() as cursor:
        action = f"BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
        if connection.vendor == "postgresql":
            action = "EXECUTE FUNCTION agentweb_refuse()"
            cursor.execute(
                "CREATE OR REPLACE FUNCTION agentweb_refuse() RETURNS trigger"
                " LANGUAGE plpgsql AS $$"
                f" BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END $$"
            )
        for name, event in _TRIGGERS[connection.vendor].items():
            cursor.execute(f"CREATE TRIGGER agentweb_no_{name} BEFORE {event} {action}")


def remove_guards(connection: Any) -> None:
    table = f" ON {TABLE}" if connection.vendor == "postgresql" else ""
    with connection.cursor() as cursor:
        for name in _TRIGGERS[connection.vendor]:
            cursor.execute(f"DROP TRIGGER IF EXISTS agentweb_no_{name}{table}")
