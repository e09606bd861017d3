"""The few queries that every turn makes, compiled once.

Building a query costs the ORM several times what running it costs the database.
"""

from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models import Expression, Field, Model, QuerySet

M = TypeVar("M", bound=Model)
PLAIN_FIELDS = (models.BooleanField, models.CharField, models.IntegerField, models.TextField)


class Slot(Expression):
    """Stands in a queryset for the value that `Prepared` is called with under this name."""

    def __init__(self, name: str, field: "Field[Any, Any]") -> None:
        super().__init__(output_field=field)
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]


class Prepared(Generic[M]):
    """A queryset of whole rows, without joined ones, that is run with values for its slots."""

    def __init__(self, build: Callable[[], QuerySet[M]]) -> None:
        self._build = build
        self._compiled: tuple[Any, ...] | None = None

    def __call__(self, **values: Any) -> list[M]:
        connection = connections[DEFAULT_DB_ALIAS]
        if self._compiled is None:
            compiler = self._build().query.get_compiler(connection=connection)
            sql, parameters = compiler.as_sql()
            converters = compiler.get_converters([column for column, _, _ in compiler.select])
            self._compiled = compiler, sql, parameters, converters
        compiler, sql, parameters, converters = self._compiled
        filled = [
            each.output_field.get_db_prep_value(values[each.name], connection)
            if isinstance(each, Slot)
            else each
            for each in parameters
        ]
        with connection.cursor() as cursor:
            cursor.execute(sql, filled)
            rows = compiler.apply_converters(cursor.fetchall(), converters)
        model = compiler.query.model
        return [model.from_db(DEFAULT_DB_ALIAS, (), row) for row in rows]


def store(rows: Sequence[Model], *, replace: bool = True) -> None:
    """Insert rows of one model, whose keys are set. With `replace`, overwrite those that exist."""
    connection = connections[DEFAULT_DB_ALIAS]
    sql, values_of, adapted = _insertion(type(rows[0]), replace)
    values = [list(values_of(row)) for row in rows]
    for row in values:
        for index, field in adapted:
            if row[index] is not None:
                row[index] = field.get_db_prep_save(row[index], connection)
    with connection.cursor() as cursor:
        cursor.executemany(sql, values)


@cache
def _insertion(model: type[Model], replace: bool) -> tuple[str, Any, list[tuple[int, Any]]]:
    """The SQL, a getter of a row's values, and the fields whose values a driver cannot take."""
    quote = connections[DEFAULT_DB_ALIAS].ops.quote_name
    fields: list[Any] = list(model._meta.concrete_fields)
    key, *others = columns = [quote(field.column) for field in fields]
    sql = (
        f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(columns)})"
        f" VALUES ({', '.join(['%s'] * len(columns))})"
    )
    if replace:
        assignments = ", ".join(f"{column} = excluded.{column}" for column in others)
        sql += f" ON CONFLICT ({key}) DO UPDATE SET {assignments}"
    adapted = [pair for pair in enumerate(fields) if not isinstance(pair[1], PLAIN_FIELDS)]
    return sql, attrgetter(*(field.attname for field in fields)), adapted
