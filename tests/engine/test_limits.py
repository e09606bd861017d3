import asyncio
import itertools
import threading
from uuid import UUID

import pytest

from agentweb import tool
from agentweb.actions.conversations import delete_conversation, stop_turn
from agentweb.engine import relay
from agentweb.models import Budget, Step
from tests.support.model import calls, held, says, together
from tests.support.people import until


@pytest.fixture(autouse=True)
def _echo():
    @tool(effect="read", domain="test")
    def echo(n: int) -> int:
        return n


def assert_still_usable(model, chat):
    model.script(says("Still here."))
    chat.send()
    assert chat.last_answer() == "Still here."


@pytest.mark.parametrize(
    ("limit", "asked", "note"),
    [
        ({"steps_per_turn": 3}, 3, "limit of 3 steps"),
        ({"calls_per_turn": 2}, 3, "limit of 2 tool calls"),
        ({"tokens_per_turn": 1}, 1, "limit of 1 tokens"),
    ],
)
def test_a_limit_ends_a_loop_and_says_so(limit, asked, note, model, chat, configure):
    configure(**limit)
    numbers = itertools.count()
    model.respond_with(lambda request: calls("echo", n=next(numbers)))

    chat.send()

    assert len(model.requests) == asked
    assert note in chat.last_notice()
    assert chat.states().count("succeeded") == min([asked, *limit.values()])
    assert_still_usable(model, chat)


def test_an_approval_does_not_reset_the_limits(model, chat, approver, configure):
    @tool(domain="test")
    def pay(n: int) -> None: ...

    configure(steps_per_turn=2)
    model.script(calls("pay", n=1), calls("pay", n=2))
    chat.send()
    for _ in range(2):
        approver.approve(chat.only_request())

    assert "limit of 2 steps" in chat.last_notice()


def test_the_same_failing_call_ends_the_turn_early(model, chat):
    model.respond_with(lambda request: calls("echo", n="one"))

    chat.send()

    assert chat.states() == ["refused"] * 3
    assert "same call failed 3 times" in chat.last_notice()
    assert_still_usable(model, chat)


def test_calls_past_a_steps_cap_are_refused(model, chat, configure):
    configure(calls_per_step=2)
    model.script(together(*(calls("echo", n=n) for n in range(3))), says("Done."))

    chat.send()

    assert chat.states() == ["succeeded", "succeeded", "refused"]


def test_no_more_reads_run_at_once_than_the_cap(model, chat, configure):
    running, seen = set(), []

    @tool(effect="read", domain="test")
    async def busy(n: int) -> None:
        running.add(n)
        await asyncio.sleep(0.02)
        seen.append(len(running))
        running.remove(n)

    configure(concurrent_reads=2)
    model.script(together(*(calls("busy", n=n) for n in range(6))), says("Done."))
    chat.send()

    assert (len(seen), max(seen)) == (6, 2)


@pytest.mark.parametrize("holder", ["user", "group"])
def test_a_daily_budget_stops_those_it_is_for(holder, model, person, group):
    ann, bob = person("ann", groups=["support"]), person("bob", groups=["support"])
    Budget.objects.create(
        tokens_per_day=1, **{holder: ann.user if holder == "user" else group("support")}
    )
    model.respond_with(lambda request: says("Hello."))
    hers, his = ann.chat(), bob.chat()

    hers.send()
    hers.send()
    his.send()

    assert hers.texts("assistant") == ["Hello."]
    assert "budget of 1 tokens" in hers.last_notice()
    assert his.texts("assistant") == (["Hello."] if holder == "user" else [])


def test_each_step_records_its_tokens_and_what_it_chose(protocol, model, agent, chat):
    model.script(calls("echo", n=1), says("Done."))
    chat.send()

    first, second = Step.objects.order_by("created_at")
    assert (first.user, first.model) == (agent.user, f"{protocol}:scripted")
    assert (first.chosen, second.chosen) == (["echo"], [])
    assert "echo" in first.offered
    assert min(first.input_tokens, first.output_tokens) > 0
    assert second.first_token_ms <= second.duration_ms


@pytest.mark.parametrize("setting", ["stall_seconds", "response_seconds"])
def test_a_silent_stream_times_out_and_is_no_answer(setting, model, chat, configure):
    configure(model=f"openai-chat:{setting}", **{setting: 0.5})
    model.script(held(says("Only half of it."), threading.Event()))

    assert chat.send()["can_retry"]

    assert "timed out" in chat.last_notice()
    assert chat.texts("assistant") == []


def test_a_missing_model_is_named_in_the_chat(chat, configure):
    configure(model="gpt")

    assert chat.send()["can_retry"]
    assert "AGENTWEB_MODEL is 'gpt'" in chat.last_notice()


@pytest.mark.parametrize("after", [0, 1])
@pytest.mark.parametrize("end", [stop_turn, delete_conversation])
def test_an_answer_that_is_cut_short_still_counts_against_a_budget(end, after, model, agent, chat):
    model.script(held(says("One two three."), threading.Event(), after=after))
    chat.post("A long question. " * 100)
    until(lambda: model.requests and (not after or relay.streaming[chat.id].text))

    end(UUID(chat.id), actor=agent.user)

    step = until(Step.objects.filter(user=agent.user, failure="stopped").first)
    assert step.input_tokens > 400


def test_a_stopped_answers_reasoning_counts_too(model, chat):
    model.script(held(says("One two.", reasoning="Hmm." * 500), threading.Event()))
    chat.post("Go")
    until(lambda: model.requests and relay.streaming[chat.id].text)

    chat.stop()

    assert until(Step.objects.first).output_tokens > 400
