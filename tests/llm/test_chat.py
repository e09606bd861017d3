"""Streams in the shapes that users of compatible servers have reported."""

import pytest

from agentweb.llm.transcript import ProviderError
from tests.support.model import says, streams
from tests.support.model_streams import chat_chunk

from .talk import QUESTION, answered, ask, calls_in

ONE, TWO = '{"n": 1}', '{"n": 2}'
BOTH = [("f", ONE), ("f", TWO)]


def part(index=None, id=None, name=None, arguments=None, **more):
    fragment = {"id": id, "function": {"name": name, "arguments": arguments}, **more}
    return chat_chunk(tool_calls=[fragment if index is None else {"index": index, **fragment}])


def stream(*chunks, reason="stop"):
    return streams(b"".join([*chunks, chat_chunk(reason)]))


SHAPES = {
    "no index": ([part(None, "a", "f", ONE), part(None, "b", "f", TWO)], BOTH),
    "no index, no id": ([part(None, "", "f", ONE), part(None, "", "f", TWO)], BOTH),
    "no index, split": (
        [part(None, "a", "f", '{"n"'), part(arguments=": 1}"), part(None, "b", "f", TWO)],
        BOTH,
    ),
    "index always 0": ([part(0, "a", "f", ONE), part(0, "b", "f", TWO)], BOTH),
    "index always 0, empty ids later": (
        [part(0, "a", "f", ""), part(0, "", "", ONE), part(0, "b", "f"), part(0, "", None, TWO)],
        BOTH,
    ),
    "one id for all": ([part(0, "a", "f", ONE), part(1, "a", "f", TWO)], BOTH),
    "interleaved": (
        [
            part(1, "a", "f"),
            part(2, "b", "f", TWO[:3]),
            part(1, arguments=ONE),
            part(2, arguments=TWO[3:]),
        ],
        BOTH,
    ),
    "id and name repeated": ([part(0, "a", "f", ONE[:3]), part(0, "a", "f", ONE[3:])], BOTH[:1]),
    "new id each time": ([part(0, "a", "f", ONE[:3]), part(0, "b", "f", ONE[3:])], BOTH[:1]),
    "name last": ([part(0, "a", "", ONE), part(0, name="f")], BOTH[:1]),
    "restated at the end": ([part(0, "a", "f", ONE), part(0, "a", "f", ONE)], BOTH[:1]),
    "arguments as an object": ([part(0, "a", "f", {"n": 1})], BOTH[:1]),
    "no arguments": ([part(0, "a", "f"), part(0, "b", "g")], [("f", "{}"), ("g", "{}")]),
    "ambiguous, so left to be refused": (
        [part(0, "a", "f", ONE), part(0, arguments=TWO)],
        [("f", ONE + TWO)],
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_unambiguous_calls_are_recovered_and_the_next_request_is_valid(provider, shape):
    chunks, expected = SHAPES[shape]
    provider.script(stream(*chunks), says("Fine."))
    response = ask("openai-chat")
    assert calls_in(response) == expected
    assert ask("openai-chat", QUESTION, *answered(response.message)).message.text == "Fine."


def test_reasoning_and_signatures_go_back_under_the_names_they_came_with(provider):
    signature = {"google": {"thought_signature": "abc"}}
    details = [{"type": "reasoning.encrypted", "data": "xyz"}]
    chunks = [chat_chunk(reasoning="Hm"), chat_chunk(reasoning="m.", reasoning_details=details)]
    chunks += [part(None, "a", "f", ONE), part(extra_content=signature), part(None, "b", "f", TWO)]
    provider.script(stream(*chunks), says("Fine."))

    ask("openai-chat", QUESTION, *answered(ask("openai-chat").message))

    message = provider.requests[-1].body["messages"][2]
    assert (message["reasoning"], message["reasoning_details"]) == ("Hmm.", details)
    assert [call.get("extra_content") for call in message["tool_calls"]] == [signature, None]


def test_reasoning_sent_under_two_names_is_heard_once(provider):
    provider.script(stream(chat_chunk(reasoning="Hm", reasoning_content="Hm")))
    assert ask("openai-chat").reasoning == "Hm"


@pytest.mark.parametrize(
    ("reason", "kind"),
    [
        ("content_filter", "refusal"),
        ("insufficient_system_resource", "overloaded"),
        ("abort", "broken"),
    ],
)
def test_a_bad_finish_reason_is_not_undone_by_a_later_one(provider, reason, kind):
    provider.script(stream(part(0, "a", "f", ONE), chat_chunk(reason)))
    with pytest.raises(ProviderError, match=kind):
        ask("openai-chat")


def test_done_without_a_finish_reason_is_no_response(provider):
    provider.script(streams(chat_chunk(content="Half") + b"data: [DONE]\n\n"))
    with pytest.raises(ProviderError, match="broken"):
        ask("openai-chat")
