"""JSON in and out of tools: arguments are read strictly, results are made safe to store."""

import json
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, NoReturn

from pydantic_core import to_jsonable_python

from agentweb.toolkit.definition import Arguments, InvalidArguments

MOST_ARGUMENT_CHARACTERS = 200_000
DEEPEST_NESTING = 32
# PostgreSQL refuses NUL, and UTF-8 has no form for half a surrogate pair.
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def parse_arguments(text: str) -> Arguments:
    """Read a JSON object. Whatever is doubtful is refused, never repaired."""
    if len(text) > MOST_ARGUMENT_CHARACTERS:
        _refuse(f"they pass {MOST_ARGUMENT_CHARACTERS:,} characters")
    try:
        arguments = _DECODER.decode(text) if text.strip() else {}
    except (ValueError, ArithmeticError, RecursionError):
        _refuse("they are not valid JSON")
    if not isinstance(arguments, dict):
        _refuse("they are not a JSON object")
    if any(UNSTORABLE.search(string) for string in _strings(arguments)):
        _refuse("they hold a NUL or half of a surrogate pair")
    return arguments


def to_data(value: Any) -> Any:
    """Dataclasses, pydantic models, `Decimal`, dates and the like, as storable JSON data."""
    return to_jsonable_python(storable(value), inf_nan_mode="strings", bytes_mode="base64")


def to_text(data: Any) -> str:
    return storable(data if isinstance(data, str) else json.dumps(data, ensure_ascii=False))


def storable(value: Any) -> Any:
    """Replace the characters that a database refuses, so that both store the same."""
    if isinstance(value, str):
        return UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, Mapping):
        return {storable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [storable(item) for item in value]
    return value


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


def _strings(value: Any, depth: int = 0) -> Iterator[str]:
    if depth > DEEPEST_NESTING:
        _refuse(f"they nest deeper than {DEEPEST_NESTING} levels")
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(item, depth + 1)


_DECODER = json.JSONDecoder(
    parse_float=_exact_number,
    parse_constant=lambda name: _refuse(f"{name} is not a number"),
    object_pairs_hook=_unique_keys,
)
