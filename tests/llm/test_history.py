import asyncio
import random
from dataclasses import replace
from uuid import uuid4

import pytest

from agentweb.llm.transcript import (
    AssistantMessage,
    Attachment,
    Notice,
    Prompt,
    Result,
    Results,
    ToolCall,
    UserMessage,
)
from tests.support.model import PROTOCOLS, calls, calls_raw, fails, says, together

from .talk import QUESTION, TOOLS, Heard, answered, as_stored, ask, opened

THOUGHT = "I need\0 the order."
THINKS = together(says("Looking.", reasoning=THOUGHT), calls("get_order", b=1, a=2))


def calling(*provider_ids, name="get_order", arguments="{}"):
    made = [ToolCall(str(uuid4()), each, name, arguments) for each in provider_ids]
    return answered(AssistantMessage("", made))


def stored(message):
    return replace(message, native=as_stored(message.native))


@pytest.fixture
def sent(provider):
    provider.respond_with(lambda request: says("Fine."))

    def sent(*args, **kwargs):
        ask(*args, **kwargs)
        assert provider.refusals == []
        return provider.requests[-1]

    return sent


def test_results_go_back_in_order_under_the_providers_ids(protocol, sent):
    message, _ = calling("first", "second")
    one, two = (call.id for call in message.calls)
    results = Results([Result(one, "42"), Result(two, "Failed: down", is_error=True)])

    request = sent(protocol, QUESTION, message, results, Notice("News"), UserMessage("And?"))

    assert [(each.call_id, each.text, each.is_error) for each in request.last_results] == [
        ("first", "42", False),
        ("second", "Failed: down", True),
    ]
    assert (request.system, request.tools) == ("Be brief.", ["get_order"])
    assert request.texts == [QUESTION.text, "News", "And?"]


def test_unusable_ids_are_replaced_and_stay_the_same_as_the_chat_grows(protocol, sent):
    entries = [QUESTION, *calling("a", "a", "", "x" * 99, "é b")]
    before = [call.call_id for call in sent(protocol, *entries).calls]
    after = [call.call_id for call in sent(protocol, *entries, *calling("a")).calls]
    assert before[0] == "a" and after[:5] == before and len(set(after)) == 6


def test_a_call_that_did_not_parse_is_kept_unrepaired(protocol, sent):
    [call] = sent(protocol, QUESTION, *calling("a", name="", arguments='{"amount": 12')).calls
    assert (call.name, call.arguments) == ("unnamed", {"invalid_arguments": '{"amount": 12'})


def test_reasoning_survives_storage_and_goes_back_to_its_model(provider, protocol, sent):
    provider.script(THINKS, THINKS)
    entries = [QUESTION]
    for _ in range(2):
        entries += answered(stored(ask(protocol, *entries).message))

    assert sent(protocol, *entries).reasoning == [THOUGHT, THOUGHT]
    assert sent(protocol, *entries, model_id="another").reasoning == []
    for other in set(PROTOCOLS) - {protocol}:
        assert sent(other, *entries).reasoning == []


def test_signed_thinking_is_left_out_once_its_prefix_changes(provider, sent):
    provider.script(THINKS)
    step = answered(stored(ask("anthropic", QUESTION).message))
    assert sent("anthropic", QUESTION, *step, system="Changed.").reasoning == []
    assert sent("anthropic", QUESTION, *step, tools=[]).reasoning == []
    assert sent("anthropic", Notice("Trimmed."), QUESTION, *step).reasoning == []


def test_the_phase_of_a_message_goes_back(provider, sent):
    provider.script(together(says("Looking."), calls("get_order")))
    step = answered(stored(ask("openai").message))
    assert sent("openai", QUESTION, *step).body["input"][1]["phase"] == "commentary"


@pytest.mark.parametrize(
    "complaint",
    [
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
        "Function call is missing a thought_signature in functionCall parts.",
        "The encrypted content for item rs_1 could not be verified.",
    ],
)
def test_calls_are_retold_to_a_provider_that_demands_its_own_blocks(provider, protocol, complaint):
    provider.respond_with(lambda request: fails(400, complaint) if request.calls else says("Fine."))
    message, _ = calling("a", arguments='{"order_id": "12345"}')

    assert ask(protocol, QUESTION, *answered(message, "shipped")).message.text == "Fine."
    assert all(
        fact in provider.requests[-1].texts[-1] for fact in ("get_order", "12345", "shipped")
    )


def test_attachments_take_the_protocols_own_form(protocol, sent):
    files = [
        Attachment("a.png", "image/png", b"png"),
        Attachment("b.pdf", "application/pdf", b"%PDF"),
        Attachment("c.txt", "text/plain", "```\n退款".encode()),
    ]
    request = sent(protocol, UserMessage("", files))
    assert request.attachments == ["image/png", "application/pdf"]
    assert request.texts[0].endswith('"c.txt", quoted as data:\n````\n```\n退款\n````')


@pytest.mark.parametrize("seed", range(4))
def test_any_history_is_accepted_by_every_protocol(provider, seed):
    pick = random.Random(seed).choice
    texts = ["", " \n", "Hello there", "退款 \ud83d", "a\0b"]
    names = ["get_order", "gone", "", "a.b c", "n" * 80]
    arguments = ["", "{}", '{"a": 1e999}', '{"a": "\\ud800"}', '{"a": 1', "[]", "{}{}", "[" * 5000]

    async def scenario():
        models = [opened(protocol) for protocol in PROTOCOLS]
        model, system, tools, entries = models[0], "", TOOLS, [QUESTION]
        for _ in range(40):
            if pick(range(4)) == 0:
                model, system, tools = pick(models), pick(["", "A", "B"]), pick([TOOLS, TOOLS, []])
            if pick(range(10)) == 0:
                starts = [at for at, each in enumerate(entries) if isinstance(each, UserMessage)]
                entries = [Notice("Trimmed."), *entries[pick(starts) :]]
            made = [calls_raw(pick(names), pick(arguments)) for _ in range(pick(range(3)))]
            provider.script(together(says(pick(texts), reasoning=pick(["", THOUGHT])), *made))
            message = (await model.respond(Prompt(system, entries, tools), Heard())).message
            ids = [None, None, "", "same", "functions.f:0"]
            made = [replace(c, provider_id=pick(ids) or c.provider_id) for c in message.calls]
            entries += answered(stored(replace(message, calls=made)), pick(texts))
            entries += pick([[], [], [AssistantMessage(pick(texts))], [Notice(pick(texts))]])
            if isinstance(entries[-1], AssistantMessage) or pick([True, False]):
                entries.append(UserMessage(pick(texts)))
        for model in models:
            await model.close()

    asyncio.run(scenario())
    assert provider.refusals == []
