import asyncio
import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from uuid import UUID

import pytest

from agentweb import ToolContext, ToolError, tool
from agentweb.actions.conversations import delete_conversation, stop_turn
from agentweb.engine import leases
from agentweb.engine.breaker import breakers
from agentweb.models import AuditEntry, Call, Grant
from agentweb.policy.masking import mask
from tests.support.model import calls, calls_raw, held, says, together
from tests.support.people import until


def result_of(model, chat, reply):
    model.script(reply, says("Done."))
    chat.send()
    return model.last_results()[0].text


def test_a_read_is_retried_after_an_exception_but_not_after_a_tool_error(model, chat):
    tries = []

    @tool(effect="read", domain="test", retries=2)
    def flaky(fails: int, politely: bool = False) -> int:
        tries.append(fails)
        if tries.count(fails) <= fails:
            raise ToolError("No.") if politely else OSError
        return tries.count(fails)

    assert result_of(model, chat, calls("flaky", fails=2)) == "3"
    assert result_of(model, chat, calls("flaky", fails=3)).startswith("Failed")
    assert result_of(model, chat, calls("flaky", fails=1, politely=True)).startswith("Failed: No.")
    assert tries == [2, 2, 2, 3, 3, 3, 1]


def test_the_steps_deadline_ends_retries(model, chat, configure):
    @tool(effect="read", domain="test", retries=1000, timeout=0.05)
    async def hang() -> None:
        await asyncio.Future()

    configure(step_seconds=0.2)

    assert "step's reads timed out" in result_of(model, chat, calls("hang"))


def test_a_failing_tool_is_paused_and_then_tried_again(model, chat, configure):
    tries = []

    @tool(effect="read", domain="test")
    def shaky() -> str:
        tries.append(1)
        if len(tries) <= 2:
            raise OSError
        return "Back."

    configure(breaker_failures=2, breaker_seconds=600)
    results = [result_of(model, chat, calls("shaky")) for _ in range(3)]

    assert "paused" in results[2]
    assert len(tries) == 2
    breakers["shaky"].open_until -= 600
    assert result_of(model, chat, calls("shaky")) == "Back."


def test_a_hung_blocking_tool_starves_no_other(model, chat, configure):
    release = threading.Event()

    @tool(effect="read", domain="test", timeout=0.2)
    def stuck(n: int) -> None:
        release.wait(30)

    @tool(effect="read", domain="test")
    def quick() -> str:
        return "Here."

    configure(threads_per_tool=2)
    result_of(model, chat, together(*(calls("stuck", n=n) for n in range(4))))

    assert result_of(model, chat, calls("quick")) == "Here."
    release.set()


@dataclass
class Invoice:
    total: Decimal
    due: date


def test_results_are_validated_and_serialised(model, chat):
    @tool(effect="read", domain="test")
    def invoice(found: bool) -> Invoice:
        return Invoice(Decimal("19.90"), date(2030, 1, 2)) if found else None

    text = result_of(model, chat, calls("invoice", found=True))

    assert json.loads(text) == {"total": "19.90", "due": "2030-01-02"}
    assert result_of(model, chat, calls("invoice", found=False)).startswith("Failed")


def test_a_sync_read_may_return_a_queryset(model, chat):
    @tool(effect="read", domain="test")
    def scopes():
        return Grant.objects.values("scope")

    assert result_of(model, chat, calls("scopes")) == '[{"scope": "*"}]'


def test_characters_that_a_database_refuses_are_cleaned(model, chat, approver):
    @tool(effect="read", domain="test")
    def look() -> str:
        return "a\0b\ud800"

    @tool(domain="test")
    def act() -> dict:
        return {"k\0": "v\udfff"}

    model.script(together(calls("look"), calls("act"), calls("no\0ne")), says("Done\0."))
    chat.send("Hi\0\ud800")
    approver.approve(chat.only_request())

    assert [call["result"] for call in chat.calls()][:2] == [
        "a\ufffdb\ufffd",
        '{"k\ufffd": "v\ufffd"}',
    ]
    assert chat.states() == ["succeeded", "succeeded", "refused"]
    assert (chat.texts("user"), chat.last_answer()) == (["Hi\ufffd\ufffd"], "Done\ufffd.")


def test_the_model_can_page_through_a_result_that_was_cut(protocol, model, chat, configure):
    whole = "".join(f"{n:04}," for n in range(500))

    @tool(effect="read", domain="test")
    def dump() -> str:
        return whole

    def read_on(request):
        cut = re.search(r'call_id "(.+)" and offset (\d+)', request.last_results[0].text)
        assert "read_more" in request.tools
        return calls("read_more", call_id=cut[1], offset=int(cut[2])) if cut else says("Done.")

    configure(result_characters=1000)
    model.script(calls("dump"))
    model.respond_with(read_on)
    chat.send()

    assert "".join(result.text.split("\n[")[0] for result in model.requests[-1].results) == whole


def test_another_conversations_result_cannot_be_paged(model, person, chat, shop):
    result_of(model, chat, calls("get_order", order_id="12345"))
    stolen = calls("read_more", call_id=chat.calls()[0]["id"])

    assert "no such call" in result_of(model, person("eve", use="*").chat(), stolen)


def test_a_huge_result_is_stored_cut(model, chat, configure):
    @tool(effect="read", domain="test")
    def dump() -> str:
        return "x" * 3_000_000

    assert len(result_of(model, chat, calls("dump"))) < 21_000
    assert chat.calls()[0]["result"].endswith("x\n[Cut: it had 3000000 characters.]")


def test_a_grant_revoked_while_the_model_answers_is_honoured(model, chat, shop):
    rest = threading.Event()
    model.script(held(calls("get_order", order_id="12345"), rest, after=0), says("Sorry."))
    chat.post("Go")
    until(lambda: model.requests)

    Grant.objects.update(can="deny")
    rest.set()

    assert chat.states() == ["refused"]
    assert "get_order" in model.requests[0].tools
    assert model.requests[1].tools == []


def test_chained_reads_are_authorised_and_recorded(model, person):
    @tool(effect="read", domain="open")
    def double(n: int) -> int:
        return n * 2

    @tool(effect="read", domain="closed")
    def secret() -> str:
        return "42"

    @tool(domain="open")
    def pay() -> None: ...

    @tool(effect="read", domain="open")
    def chain(ctx: ToolContext, to: str) -> int:
        return ctx.call(to, **{"double": {"n": 2}, "chain": {"to": to}}.get(to, {}))

    chat = person("ann", use="domain:open").chat()

    assert result_of(model, chat, calls("chain", to="double")) == "4"
    assert "not permitted" in result_of(model, chat, calls("chain", to="secret"))
    assert "only reads" in result_of(model, chat, calls("chain", to="pay"))
    assert "limited to 3 deep" in result_of(model, chat, calls("chain", to="chain"))
    chained = AuditEntry.objects.filter(tool__in=["double", "secret"]).exclude(call=None)
    assert [entry.kind for entry in chained.order_by("pk")] == [
        "read.started",
        "read.succeeded",
        "call.refused",
    ]


@pytest.mark.parametrize("place", ["read", "preview"])
def test_a_tool_that_swallows_cancellation_still_times_out(place, model, chat, configure):
    over = threading.Event()

    async def stubborn() -> str:
        while not over.is_set():
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(0.01)
        return "Late."

    def write() -> None: ...

    if place == "read":
        tool(effect="read", domain="test", name="it")(stubborn)
    else:
        tool(domain="test", name="it")(write).preview(stubborn)
    configure(read_seconds=0.05)
    try:
        assert "timed out" in result_of(model, chat, calls("it"))
    finally:
        over.set()


def test_a_tool_that_cancels_its_own_task_only_fails(model, chat):
    @tool(effect="read", domain="test")
    async def quits() -> None:
        asyncio.current_task().cancel()
        await asyncio.sleep(0)

    assert "unexpected error" in result_of(model, chat, calls("quits"))


def test_a_slow_response_does_not_use_up_its_later_reads_time(model, chat, configure):
    timed_out = threading.Event()

    @tool(effect="read", domain="test")
    async def wait(forever: bool) -> str:
        try:
            await (asyncio.Future() if forever else asyncio.sleep(0.001))
        finally:
            timed_out.set()
        return "Here."

    configure(step_seconds=0.3)
    both = together(calls("wait", forever=True), calls("wait", forever=False))
    model.script(held(both, timed_out), says("Done."))
    chat.send()

    assert chat.states() == ["failed", "succeeded"]


@pytest.mark.parametrize("ending", ["stop", "delete"])
def test_a_blocking_read_chains_nothing_once_its_turn_has_ended(ending, model, agent, chat):
    started, go_on, heard = threading.Event(), threading.Event(), []

    @tool(effect="read", domain="test")
    def inner() -> str:
        return "It ran."

    @tool(effect="read", domain="test")
    def outer(ctx: ToolContext) -> None:
        started.set()
        go_on.wait(20)
        try:
            heard.append(ctx.call("inner"))
        except ToolError as error:
            heard.append(str(error))

    model.script(calls("outer"))
    chat.post("Go")
    assert started.wait(20)
    (stop_turn if ending == "stop" else delete_conversation)(UUID(chat.id), actor=agent.user)
    until(lambda: not leases.held)
    go_on.set()

    assert "has ended" in until(lambda: heard)[0]
    assert not Call.objects.filter(tool="inner")


def test_a_running_write_leaves_no_read_in_a_deleted_conversation(model, agent, chat, approver):
    @tool(effect="read", domain="test")
    def inner() -> str:
        return "It ran."

    @tool(domain="test")
    def outer(ctx: ToolContext) -> str:
        delete_conversation(UUID(chat.id), actor=agent.user)
        return ctx.call("inner")

    model.script(calls("outer"))
    chat.send()
    approver.approve(chat.only_request())

    until(Call.objects.filter(tool="outer", result="It ran.").exists)
    assert not Call.objects.filter(tool="inner")
    assert AuditEntry.objects.filter(tool="inner", kind="read.succeeded")


def exported():
    payloads = [json.loads(each) for each in AuditEntry.objects.values_list("payload", flat=True)]
    return str([mask(payload, payload.get("sensitive", {})) for payload in payloads])


@pytest.mark.parametrize("to", ["inner", "missing"])
def test_a_sensitive_value_stays_so_in_the_reads_that_it_is_passed_to(to, model, chat, caplog):
    @tool(effect="read", domain="test")
    def inner(number: str) -> None:
        raise KeyError(number)

    @tool(effect="read", domain="test", sensitive=["card"])
    def outer(ctx: ToolContext, card: str) -> None:
        ctx.call(to, number=card)

    result_of(model, chat, calls("outer", card="4111-secret"))

    assert Call.objects.get(tool=to).arguments == {"number": "4111-secret"}
    assert "4111-secret" not in exported() + caplog.text


def test_reading_on_in_a_result_exports_no_sensitive_value(model, chat):
    @tool(effect="read", domain="test", sensitive=["card"])
    def statement(card: str) -> str:
        return f"Statement of {card}"

    result_of(model, chat, calls("statement", card="4111-secret"))
    more = result_of(model, chat, calls("read_more", call_id=chat.calls()[0]["id"], offset=10))

    assert more == "of 4111-secret"
    assert "4111-secret" not in exported()


@pytest.mark.parametrize(
    "raw", ['{"card": "4111-secret', '{"card": "4111-secret", "x": 1}', '["4111-secret"]']
)
def test_a_refused_call_exports_no_sensitive_value(raw, model, chat, caplog):
    @tool(effect="read", domain="test", sensitive=["card"])
    def statement(card: int) -> None: ...

    assert "invalid" in result_of(model, chat, calls_raw("statement", raw))
    assert "4111-secret" not in exported() + caplog.text


def test_an_empty_direct_answer_leaves_the_conversation_usable(protocol, model, chat):
    @tool(effect="read", domain="test", return_direct=True)
    def nothing() -> str:
        return ""

    model.script(calls("nothing"), says("Still here."))
    chat.send()
    chat.send()

    assert chat.last_answer() == "Still here."
