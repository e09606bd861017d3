import json
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal
from uuid import UUID, uuid4

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, BaseModel, Field, ValidationError, computed_field

from agentweb.toolkit.definition import InvalidArguments
from agentweb.toolkit.values import parse_arguments

quickly = settings(
    max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


class Line(BaseModel):
    price: Decimal = Field(alias="unitPrice")
    weight: float = 0

    @computed_field
    def double(self) -> Decimal:
        return self.price * 2


@dataclass
class Box:
    width: float


def order(
    amount: Decimal,
    note: str = None,
    count: int = 1,
    gift: bool = False,
    lines: list[Line] = (),
    box: Box | None = None,
    on: date | None = None,
    speed: Speed = Speed.SLOW,
    tags: frozenset[str] = frozenset(),
    extra: Any = None,
    fee: Annotated[Decimal, Field(max_digits=6, decimal_places=2)] = 0,
):
    return locals()


@pytest.fixture
def built(build):
    return build(order)


def through(built, text):
    """What is stored for the model's text, and what the function then gets."""
    stored = json.loads(json.dumps(built.validate(parse_arguments(text)), allow_nan=False))
    return stored, built.run.invoke(None, stored)


def test_the_schema_comes_from_the_hints_and_the_docstring(build):
    def find(schema: str, json: Literal["a", "b"] = "a", limit: int = Field(5, le=9)):
        """Find things.

        Only live ones.

        Args:
            schema: Where to look.
        """

    built = build(find)

    assert built.description.split() == ["Find", "things.", "Only", "live", "ones."]
    assert built.parameters == {
        "type": "object",
        "additionalProperties": False,
        "required": ["schema"],
        "properties": {
            "schema": {"type": "string", "description": "Where to look."},
            "json": {"type": "string", "enum": ["a", "b"], "default": "a"},
            "limit": {"type": "integer", "default": 5, "maximum": 9},
        },
    }


@pytest.mark.parametrize(
    ("extra", "named"),
    [
        ('"colour": "red"', "colour"),
        ('"field_1": "x"', "field_1"),
        ('"count": "2"', "count"),
        ('"count": true', "count"),
        ('"count": 1.5', "count"),
        ('"gift": "yes"', "gift"),
        ('"note": 5', "note"),
        ('"on": "02/01/2027"', "on"),
        ('"speed": "warp"', "speed"),
        ('"lines": [{"unitPrice": 1, "colour": "red"}]', "lines.0.colour"),
        ('"lines": [{"unitPrice": "NaN"}]', "lines"),
        ('"lines": [{"unitPrice": "1e999999"}]', "range"),
        ('"lines": [{"unitPrice": 1, "weight": "NaN"}]', "lines"),
        ('"lines": [{"unitPrice": 1, "weight": 1e999}]', "lines"),
        (f'"lines": [{{"unitPrice": 1, "weight": {10**400}}}]', "lines"),
        (f'"box": {{"width": {10**400}}}', "box"),
        ('"fee": "1e999999999"', "fee|range"),
        ('"fee": "1e-999999999"', "fee|range"),
        ('"fee": 0.001', "fee"),
    ],
    ids=lambda value: value[:40],
)
def test_a_wrong_argument_is_refused_by_name_and_never_coerced(built, extra, named):
    with pytest.raises(InvalidArguments, match=named):
        through(built, f'{{"amount": 1, {extra}}}')


@pytest.mark.parametrize(
    "amount", ['"NaN"', '"-Infinity"', "1e999999999", '"1e-999999999"', '"$5"', '"1,5"', "null"]
)
def test_an_amount_is_a_finite_number_of_ordinary_size(built, amount):
    with pytest.raises(InvalidArguments, match="amount"):
        through(built, f'{{"amount": {amount}}}')


@pytest.mark.parametrize("value", [float("nan"), [{"deep": float("inf")}], "a\0b"])
def test_arguments_that_did_not_come_from_a_model_are_checked_alike(built, value):
    with pytest.raises(InvalidArguments):
        built.validate({"amount": Decimal(1), "extra": value})


@quickly
@given(st.decimals(-(10**25), 10**25, places=20) | st.decimals(0, 10**6, places=2), st.booleans())
def test_a_decimal_arrives_exactly_whether_quoted_or_not(built, amount, quoted):
    number = f'"{amount}"' if quoted else f"{amount:f}"
    stored, received = through(built, f'{{"amount": {number}}}')
    assert Decimal(stored["amount"]) == received["amount"] == amount


texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
floats = st.floats(allow_nan=False, allow_infinity=False)
money = st.decimals(0, 999, places=2).map(str)
optional = {
    "note": texts | st.none(),
    "count": st.integers(),
    "lines": st.lists(st.fixed_dictionaries({"unitPrice": money, "weight": floats}), max_size=2),
    "box": st.fixed_dictionaries({"width": floats}),
    "on": st.dates().map(str),
    "speed": st.sampled_from(["slow", "fast"]),
    "extra": st.recursive(texts | floats | st.none(), st.lists, max_leaves=4),
}


@quickly
@given(st.fixed_dictionaries({"amount": money}, optional=optional))
def test_what_is_stored_is_what_was_given_and_what_the_function_gets(built, arguments):
    stored, received = through(built, json.dumps(arguments))

    assert stored.keys() == received.keys()
    assert {name: stored[name] for name in arguments} == arguments
    assert built.validate(stored) == stored
    assert [(str(line.price), line.weight) for line in received["lines"]] == [
        (line["unitPrice"], line["weight"]) for line in stored["lines"]
    ]
    assert received["box"] == (stored["box"] and Box(**stored["box"]))
    assert received["on"] == (stored["on"] and date.fromisoformat(stored["on"]))
    assert received["speed"] is Speed(stored["speed"])
    assert all(received[name] == stored[name] for name in ("note", "count", "extra"))


def test_a_generated_default_is_fixed_when_the_call_is_stored(build):
    def ticket(key: Annotated[UUID, Field(default_factory=uuid4)]):
        return key

    stored, received = through(build(ticket), "{}")
    assert received == UUID(stored["key"])


def test_a_validator_that_would_change_approved_arguments_again_is_refused(build):
    def pay(cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)]): ...

    with pytest.raises(InvalidArguments, match="change them each time"):
        build(pay).validate({"cents": 5})


def test_a_reads_result_is_checked_against_its_hint(build):
    def count() -> list[int]: ...

    check = build(count, effect="read").check_result
    check([1])
    with pytest.raises(ValidationError):
        check(None)
