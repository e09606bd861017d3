"""What holds for every protocol: endings, failures, retries, stalls and cancellation."""

import asyncio
import socket
import threading
import time
from email.utils import formatdate
from pathlib import Path

import pytest

from agentweb.llm.transcript import Attachment, Prompt, ProviderError, Usage, UserMessage
from tests.support.model import (
    breaks_off,
    calls,
    calls_raw,
    errors_midstream,
    fails,
    held,
    hits_limit,
    refuses,
    says,
    streams,
    together,
    too_long,
)
from tests.support.model_streams import event

from .talk import QUESTION, TOOLS, Heard, ask, calls_in, opened

pytestmark = pytest.mark.usefixtures("no_backoff")
PROMPT = Prompt("", [QUESTION], TOOLS)
RECORDED = {"openai": "responses", "anthropic": "messages", "openai-chat": "chat-completions"}
REFUND = calls("refund_order", order_id="12345", amount="1200.00")


def failure(*args, **kwargs):
    with pytest.raises(ProviderError) as raised:
        ask(*args, **kwargs)
    return raised.value


def recording(protocol, name):
    """A stream of llama.cpp's server, running SmolLM2-360M-Instruct."""
    return (Path(__file__).parent / "streams" / f"{RECORDED[protocol]}-{name}.sse").read_bytes()


def test_text_reasoning_calls_and_usage_arrive(provider, protocol):
    reply = says("Let me look, 好\u2028的.", reasoning="Two lookups.")
    provider.script(together(reply, calls("a", x='}"\\'), calls("b", y={"z": [1]})))
    heard = Heard()

    response = ask(protocol, heard=heard)

    assert len(heard.text) > 1 and "".join(heard.text) == response.message.text == reply.text
    assert "".join(heard.reasoning) == response.reasoning == "Two lookups."
    assert calls_in(response) == [("a", '{"x": "}\\"\\\\"}'), ("b", '{"y": {"z": [1]}}')]
    assert heard.calls == list(enumerate(response.message.calls))
    assert response.usage == Usage(input_tokens=100, cached_tokens=40, output_tokens=20)


def test_a_call_is_heard_while_the_stream_is_still_open(provider, protocol):
    release = threading.Event()
    provider.script(held(together(calls("a", x=1), calls("b", x=2)), release))

    async def scenario():
        heard, model = Heard(), opened(protocol)
        responding = asyncio.create_task(model.respond(PROMPT, heard))
        await asyncio.wait_for(heard.something.wait(), 10)
        [(_, early)] = heard.calls
        release.set()
        assert (await responding).message.calls[0] == early
        await model.close()

    asyncio.run(scenario())


@pytest.mark.parametrize("raw", ['{"amount": 12', "{'a': 1}", "[1]", '{"a": NaN}', "null"])
def test_arguments_that_do_not_parse_come_back_untouched_and_unannounced(provider, protocol, raw):
    provider.script(calls_raw("refund_order", raw))
    heard = Heard()
    assert calls_in(ask(protocol, heard=heard)) == [("refund_order", raw)]
    assert heard.calls == []


def test_empty_arguments_mean_no_arguments(provider, protocol):
    provider.script(calls_raw("ping", ""))
    assert calls_in(ask(protocol)) == [("ping", "{}")]


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (breaks_off(says("The total is twelve dollars.")), "broken"),
        (breaks_off(together(calls("a"), REFUND)), "broken"),
        (hits_limit(says("The total is twelve dollars.")), "output_limit"),
        (hits_limit(REFUND), "output_limit"),
        (refuses(), "refusal"),
        (errors_midstream(), "broken"),
        (too_long(), "too_long"),
        (fails(413), "too_long"),
        (fails(401), "key"),
        (fails(404, "The model `m` does not exist."), "model"),
        (fails(404, "Not Found"), "address"),
        (fails(400, "Unknown parameter."), "rejected"),
        (fails(429, "insufficient_quota"), "rate_limit"),
        (fails(429, retry_after=3600), "rate_limit"),
        (streams(b"<html>Sign in</html>", "text/html"), "address"),
        (streams(b"data: {oops\n\n"), "broken"),
        (streams(b"data: [1]\n\n"), "broken"),
    ],
)
def test_a_lasting_failure_is_named_and_not_retried(provider, protocol, reply, kind):
    provider.script(reply, says("Never sent."))
    assert failure(protocol).kind == kind
    assert len(provider.requests) == 1


def test_a_response_at_its_limit_still_counts_its_tokens(provider, protocol):
    provider.script(hits_limit(REFUND))
    assert failure(protocol).usage.output_tokens == 20


@pytest.mark.parametrize(
    "first",
    [
        fails(429, retry_after=0),
        fails(503, retry_after=formatdate(0, usegmt=True)),
        fails(529),
        breaks_off(REFUND),
        streams(event("error", error={"type": "overloaded_error", "message": "Overloaded"})),
    ],
)
def test_a_passing_failure_is_retried_while_nothing_was_heard(provider, protocol, first):
    provider.script(first, REFUND)
    heard = Heard()
    assert len(ask(protocol, heard=heard).message.calls) == len(heard.calls) == 1


def test_retries_wait_as_long_as_asked_and_then_give_up(provider, protocol, monkeypatch):
    waits, sleep = [], asyncio.sleep

    def note_wait(seconds):
        # Other tests' server may be running on its own thread.
        if threading.current_thread() is not threading.main_thread():
            return sleep(seconds)
        waits.append(seconds)
        return sleep(0)

    monkeypatch.setattr(asyncio, "sleep", note_wait)
    provider.respond_with(lambda request: fails(429, retry_after=7))
    assert failure(protocol).kind == "rate_limit"
    assert [wait for wait in waits if wait] == [7, 7]
    assert len(provider.requests) == 3


def test_a_closed_port_is_a_wrong_address(provider, protocol, monkeypatch):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{unlistening.getsockname()[1]}")
        assert failure(protocol).kind == "address"


@pytest.mark.parametrize("reply", [held(says("One two"), threading.Event()), says("x", delay=30)])
def test_a_silent_stream_times_out(provider, protocol, reply):
    provider.script(reply)
    assert failure(protocol, stall_seconds=0.1).kind == "stalled"


def test_a_slow_stream_may_outlast_the_stall_limit(provider):
    class Pacer:
        def wait(self, timeout):
            time.sleep(0.02)
            return True

    provider.script(held(says("word " * 30), Pacer(), after=0))
    assert ask("openai-chat", stall_seconds=0.8).message.text == "word " * 30


def test_a_stream_left_open_after_its_final_event_is_complete(provider, protocol):
    provider.script(held(says("Done."), threading.Event(), after=99))
    assert ask(protocol).message.text == "Done."


def test_cancelling_closes_the_stream_and_the_model_goes_on(provider, protocol):
    provider.script(held(says("One two"), threading.Event()), says("Again."))

    async def scenario():
        heard, model = Heard(), opened(protocol)
        responding = asyncio.create_task(model.respond(PROMPT, heard))
        await asyncio.wait_for(heard.something.wait(), 10)
        responding.cancel()
        with pytest.raises(asyncio.CancelledError):
            await responding
        assert await asyncio.to_thread(provider.hung_up.wait, 10)
        assert (await model.respond(PROMPT, Heard())).message.text == "Again."
        await model.close()

    asyncio.run(scenario())


def test_requests_share_one_connection(provider, protocol):
    provider.script(REFUND, says("One."), says("Two."))

    async def scenario():
        model = opened(protocol)
        for _ in range(3):
            await model.respond(PROMPT, Heard())
        await model.close()

    asyncio.run(scenario())
    assert provider.connections == 1


def test_a_failure_never_shows_the_key(provider, protocol):
    provider.respond_with(
        lambda sent: fails(401, f"Bad {sent.headers['authorization']} sk-ab***yz")
    )
    error = failure(protocol)
    assert error.detail == "HTTP 401: Bad Bearer [key] [key]"
    assert "scripted" not in str(error)


def test_a_refused_attachment_is_named_only_when_there_is_one(provider, protocol):
    provider.respond_with(lambda request: fails(400, "image input is not supported"))
    picture = UserMessage("See", [Attachment("a.png", "image/png", b"png")])
    assert failure(protocol, picture).kind == "attachment"
    assert failure(protocol).kind == "rejected"


def test_recorded_parallel_calls_are_read(provider, protocol):
    provider.script(
        streams(recording(protocol, "parallel")), streams(recording(protocol, "single"))
    )
    response = ask(protocol)
    assert calls_in(response) == [
        ("get_weather", '{"city": "Paris"}'),
        ("get_stock_price", '{"ticker": "AAPL"}'),
    ]
    assert (response.usage.input_tokens, response.usage.output_tokens) == (406, 66)
    assert calls_in(ask(protocol)) == [("get_weather", '{"city": "Paris"}')]


def test_a_recorded_truncated_call_is_never_made_whole(provider, protocol):
    provider.script(streams(recording(protocol, "truncated")))
    if protocol == "openai":  # Here the server calls the response complete.
        assert calls_in(ask(protocol)) == [("get_weather", '{"city": "Paris')]
    else:
        assert failure(protocol).kind == "output_limit"


def test_a_stream_cut_anywhere_before_its_end_is_no_response(provider, protocol):
    whole = recording(protocol, "parallel")
    last = {"openai": b"response.completed", "anthropic": b"message_stop"}
    end = whole.index(last.get(protocol, b'"finish_reason":"tool_calls"'))

    async def scenario():
        model = opened(protocol)
        for length in range(0, end, 211):
            provider.respond_with(lambda request, length=length: streams(whole[:length]))
            with pytest.raises(ProviderError, match="broken"):
                await model.respond(PROMPT, Heard())
        await model.close()

    asyncio.run(scenario())
