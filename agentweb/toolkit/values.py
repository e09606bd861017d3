"""JSON in and out of tools: arguments are read strictly, results are made safe to store."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NoReturn

from pydantic_core import to_jsonable_python

from agentweb.toolkit.definition import Arguments, InvalidArguments

MOST_ARGUMENT_CHARACTERS = 200_000
DEEPEST_NESTING = 32
# Printing or rounding 1e999999999 would take a gigabyte.
MOST_DECIMAL_PLACES = 100
# PostgreSQL refuses NUL, and UTF-8 has no form for half a surrogate pair.
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def parse_arguments(text: str) -> Arguments:
    """Read a JSON object. Whatever is doubtful is refused, never repaired."""
    if len(text) > MOST_ARGUMENT_CHARACTERS:
        _refuse(f"they pass {MOST_ARGUMENT_CHARACTERS:,} characters")
    try:
        arguments = EXACT_JSON.decode(text) if text.strip() else {}
    except (ValueError, ArithmeticError, RecursionError):
        _refuse("they are not valid JSON")
    if not isinstance(arguments, dict):
        _refuse("they are not a JSON object")
    check_storable(arguments)
    return arguments


def check_storable(arguments: Arguments) -> None:
    """Refuse values that could not be stored, shown or compared as they are."""
    for name, argument in arguments.items():
        for value in _leaves([name, argument]):
            if isinstance(value, str) and UNSTORABLE.search(value):
                _refuse("they hold a NUL or half of a surrogate pair")
            if not _in_range(value):
                raise InvalidArguments({name: "a number is out of range"})


def to_data(value: Any) -> Any:
    """Dataclasses, pydantic models, `Decimal`, dates and the like, as storable JSON data."""
    # Cleaned before, as pydantic refuses a broken key, and after, for what objects held.
    return storable(to_jsonable_python(storable(value), bytes_mode="base64", fallback=_plain))


def to_text(data: Any) -> str:
    return storable(data if isinstance(data, str) else json.dumps(data, ensure_ascii=False))


def storable(value: Any) -> Any:
    """Replace what a database refuses, so that both store the same."""
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, str):
        return UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, Mapping):
        return {storable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    return value


def _plain(value: Any) -> Any:
    # A write has already happened when its result turns out to be a queryset or a record.
    # Django's lazy strings are iterable, but are text.
    if hasattr(value, "casefold") or not isinstance(value, Iterable):
        return str(value)
    return dict(value) if isinstance(value, Mapping) else list(value)


def _in_range(value: Any) -> bool:
    if isinstance(value, Decimal):
        exponent = value.as_tuple().exponent
        return isinstance(exponent, int) and max(-exponent, value.adjusted()) <= MOST_DECIMAL_PLACES
    return not isinstance(value, float) or math.isfinite(value)


def _refuse(problem: str) -> NoReturn:
    raise InvalidArguments({"": problem})


def _exact_number(text: str) -> float | str:
    # A number that a float would round stays text, which `Decimal` parameters read exactly.
    number = float(text)
    return number if Decimal(repr(number)) == Decimal(text) else text


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        _refuse("they give one name twice")
    return found


def _leaves(value: Any, depth: int = 0) -> Iterator[Any]:
    if depth > DEEPEST_NESTING:
        _refuse(f"they nest deeper than {DEEPEST_NESTING} levels")
    if isinstance(value, dict | list | tuple | set | frozenset):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _leaves(item, depth + 1)
    else:
        yield value


# Rounds no number, and takes no key twice.
EXACT_JSON = json.JSONDecoder(
    parse_float=_exact_number,
    parse_constant=lambda name: _refuse(f"{name} is not a number"),
    object_pairs_hook=_unique_keys,
)
