import json
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from types import MappingProxyType

import pytest
from django.utils.functional import lazystr
from pydantic import BaseModel

from agentweb.toolkit.definition import InvalidArguments
from agentweb.toolkit.values import parse_arguments, to_data, to_text


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('{"amount": 12', "not valid JSON"),
        ('{"a": 1} {"a": 2}', "not valid JSON"),
        ("{'a': 1}", "not valid JSON"),
        ('{"a": 1e99999999999999999999999}', "not valid JSON"),
        ("[1]", "not a JSON object"),
        ('{"a": 1, "a": 2}', "one name twice"),
        ('{"a": NaN}', "NaN is not a number"),
        ('{"a": ["\\u0000"]}', "NUL"),
        ('{"\\ud800": 1}', "surrogate"),
        ('{"a": ' + "[" * 40 + "]" * 40 + "}", "nest deeper"),
        ("[" * 100_000, "not valid JSON"),
        (" " * 200_001, "200,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_doubtful_arguments_are_refused(text, problem):
    with pytest.raises(InvalidArguments, match=problem):
        parse_arguments(text)


def test_empty_text_is_no_arguments():
    assert parse_arguments(" ") == {}


@dataclass
class Note:
    text: object


class Reading(BaseModel):
    value: float


class Record:
    def __str__(self):
        return "Order 7"


@pytest.mark.parametrize(
    ("value", "data"),
    [
        ({"total": Decimal("1.10"), "on": date(2027, 1, 2)}, {"total": "1.10", "on": "2027-01-02"}),
        ({"a\0": "b\ud800"}, {"a\ufffd": "b\ufffd"}),
        (Note("a\0\ud800"), {"text": "a\ufffd\ufffd"}),
        (("\0", {"\udfff": 1}), ["\ufffd", {"\ufffd": 1}]),
        (Note(float("nan")), {"text": "NaN"}),
        (Reading(value=float("inf")), {"value": "Infinity"}),
        (b"\xfb\x00", "-wA="),
        (Record(), "Order 7"),
        (Note(MappingProxyType({"n": range(2)})), {"text": {"n": [0, 1]}}),
        (lazystr("Done"), "Done"),
        (None, None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_result_becomes_data_that_both_databases_store(value, data):
    assert json.loads(json.dumps(to_data(value), allow_nan=False)) == data


def test_text_is_passed_on_as_it_is_and_data_as_readable_json():
    assert to_text('say "hi"') == 'say "hi"'
    assert to_text({"合计": 3}) == '{"合计": 3}'
