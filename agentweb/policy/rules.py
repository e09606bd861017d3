"""Which rules match a request, and whether its votes meet them. No queries and no clock."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Context, Decimal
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
# Wide enough that no sum of those is rounded.
EXACT = Context(prec=400)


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


def size_of(value: Any) -> Decimal | None:
    """A tool may read -900 as 900, so a sign decides nothing."""
    number = as_number(value)
    return None if number is None else number.copy_abs()


def match(rule: Rule, values: Mapping[str, Any], added: Decimal | None = Decimal(0)) -> Match:
    """`added` is what other requests add under `sum_over`, or None if one of them has no number."""
    if not rule.field:
        return Match.YES
    compare, value, limit = OPERATORS.get(rule.op), values.get(rule.field), as_number(rule.value)
    if compare is None or value is None or isinstance(value, dict | list):
        return Match.DOUBTFUL

    if limit is None:
        if rule.op not in ("==", "!=") or rule.sum_over:
            return Match.DOUBTFUL
        outcomes = {compare(str(value).strip().casefold(), rule.value.strip().casefold())}
        # Only the tool knows whether "acct_a" and "ACCT_A" are one account.
        if isinstance(value, str):
            outcomes.add(compare(value, rule.value.strip()))
    elif (number := as_number(value)) is None or added is None:
        return Match.DOUBTFUL
    elif rule.sum_over:
        outcomes = {compare(EXACT.add(number.copy_abs(), added), limit)}
    else:
        outcomes = {compare(number, limit), compare(number.copy_abs(), limit)}

    if len(outcomes) > 1:
        return Match.DOUBTFUL
    return Match.YES if outcomes.pop() else Match.NO


def counted_people(needs: Sequence[Need], requester: Any) -> list[frozenset[Any]]:
    """For each need, the people whose votes count."""
    return [need.eligible - _excluded(needs, requester) for need in needs]


def is_eligible(needs: Sequence[Need], person: Any, *, requester: Any) -> bool:
    is_named = any(person in need.eligible for need in needs)
    return is_named and person not in _excluded(needs, requester)


def has_enough_votes(needs: Sequence[Need], voters: frozenset[Any], *, requester: Any) -> bool:
    counted = voters - _excluded(needs, requester)
    return all(len(counted & need.eligible) >= need.count for need in needs)


def has_too_few_eligible(needs: Sequence[Need], *, requester: Any) -> bool:
    excluded = _excluded(needs, requester)
    return any(len(need.eligible) - len(excluded & need.eligible) < need.count for need in needs)


def lifetime(needs: Sequence[Need]) -> timedelta:
    stated = [need.rule.expires_after for need in needs if need.rule and need.rule.expires_after]
    return min(stated, default=DEFAULT_EXPIRY)


def _excluded(needs: Sequence[Need], requester: Any) -> set[Any]:
    return set() if all(need.allow_self for need in needs) else {requester}
