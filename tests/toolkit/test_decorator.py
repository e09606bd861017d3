import asyncio
import socket
import sys

import pytest
from pydantic import SecretStr

from agentweb import Preview, ToolContext, tool
from agentweb.toolkit.definition import DeclarationError

CONTEXT = ToolContext("maya", "conversation", "call", None)


def plain(order_id: str): ...
async def waits(order_id: str): ...
def unhinted(order_id): ...
def starred(*orders: str): ...
def positional(order_id: str, /): ...
def unresolved(order: "Missing"): ...  # noqa: F821
def unsupported(line: socket.socket): ...
def secret(password: SecretStr): ...
def generates(order_id: str):
    yield order_id


@pytest.mark.parametrize(
    ("function", "options", "problem"),
    [
        (plain, {"domain": ""}, "domain"),
        (plain, {"domain": "two words"}, "domain"),
        (plain, {"effect": "delete"}, "effect"),
        (plain, {"efect": "read"}, "efect"),
        (plain, {"timeout": 0}, "timeout"),
        (plain, {"name": "has.dots"}, "64 letters"),
        (plain, {"name": "search_tools"}, "Agentweb's own"),
        (plain, {"resource": "order:{id}"}, "id, which is no parameter"),
        (plain, {"resource": "order:{order_id"}, "expected '}'"),
        (plain, {"sensitive": ["card"]}, "card, which is no parameter"),
        (plain, {"sensitive": "order_id"}, "sensitive"),
        (plain, {"effect": "read", "atomic": True}, "are for writes"),
        (plain, {"retry": 2}, "retry: @tool has no such option"),
        (plain, {"retries": 2}, "are for reads"),
        (plain, {"return_direct": True}, "are for reads"),
        (plain, {"atomic": True, "idempotent": True}, "not both"),
        (waits, {"atomic": True}, "cannot be async"),
        (unhinted, {}, "order_id has no type hint"),
        (starred, {}, "cannot be passed by name"),
        (positional, {}, "cannot be passed by name"),
        (unresolved, {}, "Missing"),
        (unsupported, {}, "socket"),
        (secret, {}, "sensitive="),
        (generates, {}, "generator"),
    ],
)
def test_a_wrong_declaration_names_the_tool_and_the_mistake(build, function, options, problem):
    with pytest.raises(DeclarationError) as caught:
        build(function, **options)

    [line] = str(caught.value).splitlines()
    assert line.startswith(f"Tool {options.get('name', function.__name__)}: ")
    assert problem in line


def test_a_domain_is_required(registry):
    with pytest.raises(DeclarationError, match="Tool plain: it needs a domain"):
        tool(plain)
    tool()(plain)
    with pytest.raises(DeclarationError, match="Tool plain: domain"):
        registry.tools()


def test_a_name_is_used_once(build):
    build(plain)
    with pytest.raises(DeclarationError, match="Tool plain: it is declared twice"):
        build(waits, name="plain")


def test_a_tool_is_a_write_unless_it_says_otherwise(build):
    assert build(plain).effect == "write"


def test_the_function_stays_callable_and_gets_the_context_wherever_it_asks_for_it(registry):
    @tool(domain="tests")
    async def greet(word: str, who: ToolContext):
        return f"{word} {who.user}"

    built = registry.tools()["greet"]

    assert list(built.parameters["properties"]) == ["word"]
    assert built.run.is_async
    assert asyncio.run(built.run.invoke(CONTEXT, {"word": "hi"})) == "hi maya"
    assert asyncio.run(greet("hello", CONTEXT)) == "hello maya"


def test_a_preview_takes_any_of_the_parameters_and_no_others(registry):
    @tool(domain="tests")
    def ship(order_id: str, boxes: int = 1): ...

    ship.preview(lambda boxes: Preview(f"{boxes} box"))
    assert registry.tools()["ship"].preview.invoke(CONTEXT, {"order_id": "1"}).title == "1 box"

    ship.preview(lambda weight: Preview(""))
    with pytest.raises(DeclarationError, match="Tool ship: its preview takes weight"):
        registry.tools()


def test_the_fingerprint_follows_what_an_approver_relies_on(registry):
    def fingerprint(**options):
        registry.declared.clear()
        return tool(domain="tests", **options)(plain).build(None).fingerprint

    assert fingerprint() == fingerprint(owner="Finance", examples=["Refund it"])
    assert len({fingerprint(), fingerprint(atomic=True), fingerprint(description="Other")}) == 3


def run(registry, name):
    return registry.tools()[name].run.invoke(CONTEXT, {"n": 2})


def test_a_method_and_its_preview_run_on_the_modules_instance(registry, monkeypatch):
    class Till:
        def __init__(self, rate):
            self.rate = rate

        @tool(domain="tests")
        def charge(self, n: int):
            return self.rate * n

        @charge.preview
        def preview_charge(self, n: int):
            return Preview(f"{n} at {self.rate}")

    with pytest.raises(DeclarationError, match="Tool charge: create exactly one Till"):
        registry.tools()
    monkeypatch.setattr(sys.modules[__name__], "till", Till(10), raising=False)

    assert run(registry, "charge") == 20
    assert registry.tools()["charge"].preview.invoke(CONTEXT, {"n": 2}).title == "2 at 10"
    assert Till(3).charge(2) == 6


def test_two_instances_are_ambiguous(registry, monkeypatch):
    class Till:
        @tool(domain="tests")
        def charge(self, n: int): ...

    for name in ("first", "second"):
        monkeypatch.setattr(sys.modules[__name__], name, Till(), raising=False)
    with pytest.raises(DeclarationError, match="exactly one Till"):
        registry.tools()


def test_the_methods_of_a_class_without_an_instance_share_a_new_one(registry):
    class Till:
        @tool(domain="tests")
        def put(self, n: int):
            self.held = n

        @tool(domain="tests")
        def take(self, n: int):
            return self.held + n

    run(registry, "put")
    assert run(registry, "take") == 4


def test_static_class_and_bound_methods_need_no_module_level_instance(registry):
    class Till:
        rate = 5

        def __init__(self, rate):
            self.rate = rate

        @tool(domain="tests")
        @staticmethod
        def static(n: int):
            return n

        @staticmethod
        @tool(domain="tests")
        def static_outside(n: int):
            return -n

        @tool(domain="tests")
        @classmethod
        def of_class(cls, n: int):
            return cls.rate * n

        def bound(self, n: int):
            return self.rate * n

    tool(domain="tests")(Till(7).bound)

    assert [run(registry, name) for name in registry.tools()] == [2, -2, 10, 14]
    assert (Till.static(1), Till.of_class(1), Till(0).of_class(1)) == (1, 5, 5)


def test_a_class_method_decorated_in_the_wrong_order_says_so(registry):
    class Till:
        @classmethod
        @tool(domain="tests")
        def charge(cls, n: int): ...

    with pytest.raises(DeclarationError, match="Tool charge: put @tool above @classmethod"):
        registry.tools()
