import asyncio
import json
import re
import threading
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from agentweb import ToolContext, ToolError, tool
from agentweb.models import AuditEntry, Grant
from tests.support.model import calls, held, says, together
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

    configure(breaker_failures=2, breaker_seconds=1)
    results = [result_of(model, chat, calls("shaky")) for _ in range(3)]

    assert "paused" in results[2]
    assert len(tries) == 2
    until(lambda: result_of(model, chat, calls("shaky")) == "Back.")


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
