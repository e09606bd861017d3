import asyncio
import threading

import pytest

from agentweb import ToolError, tool
from tests.support.model import (
    breaks_off,
    calls,
    calls_raw,
    fails,
    held,
    hits_limit,
    says,
    together,
)
from tests.support.people import until


def test_an_answer_needs_no_tools(protocol, model, chat):
    model.script(says("Hello there."))

    state = chat.send("Hi")

    assert state["status"] == "idle"
    assert state["messages"] == [
        {"role": "user", "text": "Hi"},
        {"role": "assistant", "text": "Hello there."},
    ]


def test_blocking_reads_all_run_at_once(protocol, model, chat):
    everyone = threading.Barrier(3, timeout=10)

    @tool(effect="read", domain="test")
    def meet(name: str) -> str:
        everyone.wait()
        return name

    model.script(together(*(calls("meet", name=name) for name in "abc")), says("Done."))
    chat.send()

    assert [result.text for result in model.last_results()] == ["a", "b", "c"]


def test_results_keep_the_models_order_when_they_finish_in_another(protocol, model, chat):
    finish = {name: asyncio.Event() for name in "abc"}

    @tool(effect="read", domain="test")
    async def relay(name: str, then: str = "") -> str:
        if name != "c":
            await finish[name].wait()
            await asyncio.sleep(0.03)
        if then:
            finish[then].set()
        return name

    model.script(
        together(
            calls("relay", name="a"),
            calls("relay", name="b", then="a"),
            calls("relay", name="c", then="b"),
        ),
        says("Done."),
    )
    chat.send()

    assert [result.text for result in model.last_results()] == ["a", "b", "c"]
    assert [call["result"] for call in chat.calls()] == ["a", "b", "c"]


def test_each_bad_call_gets_its_own_error_and_spares_the_others(protocol, model, person, caplog):
    @tool(effect="read", domain="test", timeout=0.1)
    async def probe(mode: str, times: int = 1) -> str:
        if mode == "hang":
            await asyncio.Event().wait()
        if mode == "decline":
            raise ToolError("No such order.")
        if mode == "raise":
            raise ValueError("postgres://admin:hunter2@db")
        if mode == "exit":
            raise SystemExit
        return "fine"

    expected = [
        (calls("nowhere"), "refused", "no tool called nowhere"),
        (calls("probe"), "refused", "mode: Field required"),
        (calls("probe", mode="ok", colour="red"), "refused", "colour: Extra"),
        (calls("probe", mode="ok", times="many"), "refused", "times: Input should be"),
        (calls_raw("probe", '{"mode": "ok",}'), "refused", "not valid JSON"),
        (calls("get_order", order_id="12345"), "refused", "not permitted"),
        (calls("probe", mode="hang"), "failed", "timed out"),
        (calls("probe", mode="decline"), "failed", "No such order."),
        (calls("probe", mode="raise"), "failed", "reference"),
        (calls("probe", mode="exit"), "failed", "reference"),
        (calls("probe", mode="ok"), "succeeded", "fine"),
    ]
    model.script(together(*(call for call, _, _ in expected)), says("Done."))
    chat = person("ann", use="domain:test").chat()
    state = chat.send()

    assert chat.states() == [state for _, state, _ in expected]
    for result, (_, ending, cause) in zip(model.last_results(), expected, strict=True):
        assert cause in result.text
        assert ("do not invent" in result.text) == (ending != "succeeded")
    assert "hunter2" not in str(state) + str(model.requests[-1].body)
    assert "hunter2" in caplog.text


def test_a_tool_without_parameters_takes_empty_arguments(protocol, model, chat):
    @tool(effect="read", domain="test")
    def ping() -> str:
        return "pong"

    model.script(calls_raw("ping", ""), says("Done."))
    chat.send()

    assert model.last_results()[0].text == "pong"


def test_dependent_calls_take_several_steps(protocol, model, chat, shop):
    model.script(
        calls("get_order", order_id="12345"),
        calls("track_shipment", order_id="12345"),
        says("It is on its way."),
    )
    chat.send()

    assert chat.states() == ["succeeded", "succeeded"]
    assert chat.last_answer() == "It is on its way."


def test_a_read_starts_while_the_model_still_streams_but_a_write_waits(protocol, model, chat, shop):
    rest = threading.Event()
    refund = calls("refund_order", order_id="12345", amount="5")
    reply = together(refund, calls("get_order", order_id="12345"), calls("get_order", order_id="1"))
    model.script(held(reply, rest, after=2))

    chat.post("Go")

    assert [call["tool"] for call in until(lambda: chat.read()["tool_calls"])] == ["get_order"]
    rest.set()
    assert sorted(chat.states()) == ["failed", "pending", "succeeded"]


@pytest.mark.parametrize("cut", [breaks_off, hits_limit])
def test_a_truncated_response_raises_no_request(protocol, cut, model, chat, shop):
    whole = calls("refund_order", order_id="12345", amount="12")
    model.script(cut(together(whole, calls("refund_order", order_id="12346", amount="1200"))))

    state = chat.send()

    assert state["tool_calls"] == []
    assert "nothing in it was requested" in chat.last_notice()
    model.script(says("Still here."))
    chat.send()
    assert chat.last_answer() == "Still here."


def test_a_provider_failure_ends_the_turn_with_its_cause_and_can_be_retried(protocol, model, chat):
    model.script(fails(401, "Incorrect API key"), says("Back."))

    assert chat.send()["can_retry"]
    assert "did not accept the API key" in chat.last_notice()

    assert not chat.retry()["can_retry"]
    assert chat.texts("assistant") == ["Back."]


def test_a_lone_direct_read_answers_without_the_model(protocol, model, chat):
    @tool(effect="read", domain="test", return_direct=True)
    def report() -> str:
        return "All is well."

    model.script(calls("report"))
    chat.send()
    assert chat.last_answer() == "All is well."

    model.script(together(calls("report"), calls("report")), says("Twice well."))
    chat.send()
    assert chat.last_answer() == "Twice well."


def test_an_approved_write_runs_and_a_rejected_one_tells_the_model_why(
    protocol, model, chat, approver, shop, mailoutbox
):
    from tools.shop.models import Customer, Refund

    to = Customer.objects.first().email
    model.script(
        together(
            calls("refund_order", order_id="12345", amount="40.00"),
            calls("get_order", order_id="12345"),
            calls("send_email", to=to, subject="Sorry", body="We are sorry."),
        ),
        says("Refunded, but not mailed."),
    )
    assert chat.send()["status"] == "waiting"
    refund, email = chat.requests()
    assert not Refund.objects.filter(order="12345", amount=40).exists()

    approver.approve(refund)
    approver.wait_for(refund, "succeeded")
    assert len(model.requests) == 1
    approver.reject(email, reason="Wrong tone")

    assert chat.last_answer() == "Refunded, but not mailed."
    assert Refund.objects.filter(order="12345", amount=40).count() == 1
    assert mailoutbox == []
    assert "Wrong tone" in model.last_results()[2].text
