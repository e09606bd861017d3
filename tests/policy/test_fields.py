from functools import wraps

import pytest

import agentweb
from agentweb import Preview, tool
from agentweb.policy.fields import Fields, fields_of
from agentweb.toolkit.registry import registry

STORED = {"hidden": 1}


def helper(title, **facts):
    return Preview(title, {"base": 1, **facts}, {"Detail": 1})


def adds_a_fact(function):
    @wraps(function)
    def wrapper():
        return Preview("", {**function().facts, "hidden": 1})

    return wrapper


def none():
    return Preview(title="", details={"Detail": 1})


def through_a_helper():
    return helper(title="", extra=1)


async def in_branches(amount):
    if amount:
        return agentweb.Preview("", facts=dict(one=1))  # noqa: C408
    facts = {"two": 2}
    return Preview("", facts=facts)


def grown():
    facts = {"shown": 1}
    facts.update(STORED)
    return Preview("", facts)


def spread():
    return helper("", **STORED)


def from_outside():
    return Preview("", STORED)


def computed(amount):
    return Preview("", {f"{amount}": 1})


def endless():
    return endless()


@adds_a_fact
def decorated():
    return Preview("")


def fields_with(preview):
    @tool(domain="test")
    def pay(amount: int) -> None: ...

    pay.preview(preview)
    return fields_of(registry.tools()["pay"])


@pytest.mark.parametrize(
    ("preview", "facts"),
    [(none, []), (through_a_helper, ["base", "extra"]), (in_branches, ["one", "two"])],
)
def test_facts_that_the_source_spells_out_are_known(preview, facts):
    assert fields_with(preview) == Fields(frozenset({"amount", *facts}), is_complete=True)


@pytest.mark.parametrize(
    "preview", [grown, spread, from_outside, computed, endless, decorated, lambda: Preview("")]
)
def test_any_other_preview_may_have_any_fact(preview):
    assert not fields_with(preview).is_complete


def test_a_methods_helper_is_followed():
    class Bank:
        @tool(domain="test")
        def pay(self) -> None: ...

        @pay.preview
        def preview(self):
            return self.card()

        def card(self):
            return Preview("", {"balance": 1})

    assert fields_of(registry.tools()["pay"]) == Fields(frozenset({"balance"}), is_complete=True)
