"""Which rules match a request, and whether its votes meet them. No queries and no clock."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

from agentweb.models import Rule

DEFAULT_EXPIRY = timedelta(hours=24)
OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}
# Stricter than `Decimal`, which takes NaN, other scripts' digits and exponents that overflow a sum.
NUMBER = re.compile(r"[+-]?([0-9]{1,60}(\.[0-9]{0,60})?|\.[0-9]{1,60})([eE][+-]?[0-9]{1,2})?")


class Match(Enum):
    NO = "no"
    YES = "yes"
    # The condition cannot be evaluated. The rule applies, but the requester may not approve.
    DOUBTFUL = "doubtful"


@dataclass(frozen=True)
class Need:
    """What one matching rule asks for. With no matching rule, `rule` is None."""

    rule: Rule | None
    eligible: frozenset[Any]
    count: int = 1
    allow_self: bool = False
    doubtful: bool = False


def as_number(value: Any) -> Decimal | None:
    text = str(value).strip()
    return Decimal(text) if NUMBER.fullmatch(text) else None


def values_of(arguments: Mapping[str, Any], preview: Mapping[str, Any]) -> dict[str, Any]:
    """A fact comes from the tool's own code, so it wins over an argument of the same name."""
    return {**arguments, **dict(preview["facts"])}


def match(rule: Rule, values: Mapping[str, Any], others: Sequence[Mapping[str, Any]] = ()) -> Match:
    """`others` are the values of the requests that `sum_over` adds."""
    if not rule.field:
        return Match.YES
    compare, value, limit = OPERATORS.get(rule.op), values.get(rule.field), as_number(rule.value)
    if compare is None or value is None or isinstance(value, dict | list):
        return Match.DOUBTFUL

    if limit is None:
        if rule.op not in ("==", "!=") or rule.sum_over:
            return Match.DOUBTFUL
        outcomes = {compare(str(value).strip().casefold(), rule.value.strip().casefold())}
    else:
        added = [other.get(rule.field) for other in others] if rule.sum_over else []
        numbers = [number for each in [value, *added] if (number := as_number(each)) is not None]
        if len(numbers) <= len(added):
            return Match.DOUBTFUL
        # A tool may read -900 as 900, so a sign decides nothing.
        total = sum(number.copy_abs() for number in numbers) if added else numbers[0].copy_abs()
        readings = [total] if rule.sum_over else [total, numbers[0]]
        outcomes = {compare(reading, limit) for reading in readings}

    if len(outcomes) > 1:
        return Match.DOUBTFUL
    return Match.YES if outcomes.pop() else Match.NO


def counted_people(needs: Sequence[Need], requester: Any) -> list[frozenset[Any]]:
    """For each need, the people whose votes count."""
    excluded = set() if all(need.allow_self for need in needs) else {requester}
    return [need.eligible - excluded for need in needs]


def has_enough_votes(needs: Sequence[Need], voters: frozenset[Any], *, requester: Any) -> bool:
    counted = counted_people(needs, requester)
    return all(len(voters & who) >= need.count for need, who in zip(needs, counted, strict=True))


def lifetime(needs: Sequence[Need]) -> timedelta:
    stated = [need.rule.expires_after for need in needs if need.rule and need.rule.expires_after]
    return min(stated, default=DEFAULT_EXPIRY)
