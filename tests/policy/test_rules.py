from datetime import timedelta
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentweb.models import Rule
from agentweb.policy import rules
from agentweb.policy.rules import Match, Need

YES, NO, DOUBTFUL = Match.YES, Match.NO, Match.DOUBTFUL
DAY = timedelta(hours=24)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def condition(text, **fields):
    op, value = text.split(" ", 1)
    return Rule(field="x", op=op, value=value, **fields)


@pytest.mark.parametrize(
    ("when", "value", "expected"),
    [
        ("> 500", 500, NO),
        ("> 500", "500.00", NO),
        ("> 500", 500.01, YES),
        ("> 500", "500.000000000000000000000000000000000001", YES),
        ("> 500", " 900 ", YES),
        ("> 500", "9e2", YES),
        ("> 500", "+900", YES),
        ("> 500", 10**59, YES),
        ("> 500", -5, NO),
        ("> 500", -900, DOUBTFUL),
        (">= 500", 500, YES),
        (">= 500", "499.99", NO),
        ("< 50", 50, NO),
        ("< 50", -900, DOUBTFUL),
        ("<= 50", 50, YES),
        ("== 7", "7.0", YES),
        ("!= 7", 7, NO),
        ("== 7", "seven", DOUBTFUL),
        ("== USD", "USD", YES),
        ("== USD", "EUR", NO),
        ("== USD", "usd", DOUBTFUL),
        ("!= USD", "USD", NO),
        ("!= USD", "USD ", DOUBTFUL),
        ("== true", True, YES),
        ("== True", False, NO),
        ("== USD", ["USD"], DOUBTFUL),
        ("== USD", None, DOUBTFUL),
        ("> USD", "EUR", DOUBTFUL),
        ("~ 5", 5, DOUBTFUL),
    ],
    ids=repr,
)
def test_a_condition_matches(when, value, expected):
    assert rules.match(condition(when), {"x": value}) is expected


def test_what_is_no_plain_number_is_doubtful_under_every_operator():
    odd = [float("nan"), float("inf"), -float("inf"), "NaN", "sNaN", "Infinity", "1e999999999"]
    odd += [10**400, 1e300, "", "$900", "1,000", "1_000", "９００", "0x384", True, None, [9], {}]
    for op in rules.OPERATORS:
        for window in (None, DAY):
            rule = condition(f"{op} 500", sum_over=window)
            assert {rules.match(rule, {"x": value}) for value in odd} == {DOUBTFUL}
            assert rules.match(rule, {}) is DOUBTFUL


def test_a_rule_with_no_condition_matches_everything():
    assert rules.match(Rule(), {}) is YES


def test_a_sum_is_exact_and_a_sign_takes_nothing_off_it():
    rule = condition("> 500", sum_over=DAY)

    assert rules.match(rule, {"x": -300}, Decimal(300)) is YES
    assert rules.match(rule, {"x": 200}, Decimal(300)) is NO
    assert rules.match(rule, {"x": "1e-50"}, Decimal(500)) is YES
    assert rules.match(rule, {"x": 1}, None) is DOUBTFUL
    assert rules.match(condition("== USD", sum_over=DAY), {"x": "EUR"}) is DOUBTFUL


def test_a_fact_wins_over_an_argument_of_its_name():
    assert rules.values_of({"x": 1, "y": 2}, {"facts": [["x", 900]]}) == {"x": 900, "y": 2}


amounts = st.one_of(st.integers(), st.floats(), st.decimals(), st.integers(490, 510))
anything = st.one_of(amounts, amounts.map(str), st.text("0123456789.e-+_, \n٩", max_size=8))


@seeded
@given(anything, st.none() | st.decimals(0, 600, places=2))
def test_nothing_that_a_tool_could_read_as_large_passes_for_small(value, added):
    summed = {} if added is None else {"sum_over": DAY}
    given = {"x": value}, added or Decimal(0)

    dodges = rules.match(condition("> 500", **summed), *given) is NO
    is_small = rules.match(condition("<= 500", **summed), *given) is YES

    assert dodges == is_small
    if dodges:
        assert abs(Fraction(str(value).strip())) + Fraction(added or 0) <= 500


people = st.frozensets(st.integers(0, 4))
needs = st.lists(
    st.builds(Need, st.none(), people, st.integers(1, 3), st.booleans()), min_size=1, max_size=3
)


@seeded
@given(needs, people)
def test_every_need_is_met_by_its_own_people_and_by_the_requester_only_if_all_allow(needs, voters):
    def counts(person, need):
        return person in need.eligible and (person != 0 or all(n.allow_self for n in needs))

    def suffice(some):
        return all(sum(counts(person, need) for person in some) >= need.count for need in needs)

    assert rules.has_enough_votes(needs, voters, requester=0) == suffice(voters)
    assert rules.has_too_few_eligible(needs, requester=0) != suffice(range(5))
    counted = rules.counted_people(needs, 0)
    for person in range(5):
        expected = [counts(person, need) for need in needs]
        assert [person in each for each in counted] == expected
        assert rules.is_eligible(needs, person, requester=0) == any(expected)


@pytest.mark.parametrize(
    ("hours", "expected"), [([], 24), ([None], 24), ([72, None], 72), ([72, 2, 5], 2)]
)
def test_the_shortest_stated_lifetime_wins(hours, expected):
    stated = [Need(Rule(expires_after=h and timedelta(hours=h)), frozenset()) for h in hours]

    assert rules.lifetime(stated) == timedelta(hours=expected)
