"""Other tests trust the scripted server to refuse bad histories, so it has to."""

import json

import pytest

from tests.support.model_requests import Refusal, read_request

USER = {"role": "user", "content": "Hi"}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "ok"}
USE = {"type": "tool_use", "id": "a", "name": "f", "input": {}}
TOOL = {"name": "f", "input_schema": {"type": "object", "properties": {}}}


def call(id="a", name="f", arguments="{}"):
    function = {"name": name, "arguments": arguments}
    return {"role": "assistant", "tool_calls": [{"id": id, "function": function}]}


def anthropic(block, *reply, tools=(TOOL,)):
    messages = [USER, {"role": "assistant", "content": [block]}, {"role": "user", "content": reply}]
    return "anthropic", {"max_tokens": 1, "tools": tools, "messages": messages}


TEXT = {"type": "text", "text": "Hi"}


@pytest.mark.parametrize(
    ("protocol", "body", "why"),
    [
        ("openai-chat", {"messages": [USER, call(), USER]}, "without a result"),
        ("openai-chat", {"messages": [USER, RESULT]}, "without a call"),
        ("openai-chat", {"messages": [USER, call(), RESULT, call(), RESULT]}, "Duplicate"),
        ("openai-chat", {"messages": [USER, call(id="x" * 41)]}, "Invalid id"),
        ("openai-chat", {"messages": [USER, call(name="a.b"), RESULT]}, "Invalid tool name"),
        ("openai-chat", {"messages": [USER, call(arguments="{"), RESULT]}, "Malformed"),
        ("openai-chat", {"messages": [USER | {"content": " "}]}, "Empty"),
        (
            "openai",
            {"input": [USER, {"type": "function_call_output", "call_id": "a", "output": "x"}]},
            "without a call",
        ),
        (*anthropic(USE, TEXT, {"type": "tool_result", "tool_use_id": "a"}), "without a result"),
        (*anthropic({"type": "thinking", "thinking": "x", "signature": "y"}, TEXT), "signature"),
        (*anthropic(TEXT, TEXT, tools=[TOOL] * 129), "Too many tools"),
        (*anthropic(TEXT, TEXT, tools=[TOOL | {"input_schema": {"type": "x"}}]), "schema"),
    ],
)
def test_a_bad_request_is_refused(protocol, body, why):
    with pytest.raises(Refusal, match=why):
        read_request(protocol, json.dumps({"model": "m", "stream": True, **body}), {})
