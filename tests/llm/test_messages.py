import pytest

from agentweb.llm.transcript import ProviderError
from tests.support.model import says, streams
from tests.support.model_streams import event

from .talk import QUESTION, answered, ask, calls_in

CALL = {"type": "tool_use", "id": "a", "name": "f", "input": {"n": 1}}


def stream(*blocks, reason="tool_use"):
    raw = b""
    for index, block in enumerate(blocks):
        raw += event("content_block_start", index=index, content_block=block)
        raw += event("content_block_stop", index=index)
    end = event("message_delta", delta={"stop_reason": reason}) + event("message_stop")
    return streams(raw + end)


@pytest.mark.parametrize(
    ("reason", "kind"),
    [
        ("max_tokens", "output_limit"),
        ("refusal", "refusal"),
        ("model_context_window_exceeded", "too_long"),
        ("schema_enforcement_failed", "broken"),
        ("pause_turn", "broken"),
        (None, "broken"),
    ],
)
def test_a_whole_call_in_an_unfinished_response_is_not_returned(provider, reason, kind):
    provider.script(stream(CALL, reason=reason))
    with pytest.raises(ProviderError, match=kind):
        ask("anthropic")


def test_blocks_go_back_in_their_order_with_redacted_thinking(provider):
    blocks = [{"type": "redacted_thinking", "data": "x"}, {"type": "text", "text": "Hi"}, CALL]
    provider.script(stream(*blocks), says("Fine."))
    response = ask("anthropic")
    assert calls_in(response) == [("f", '{"n": 1}')]

    ask("anthropic", QUESTION, *answered(response.message))
    assert provider.requests[-1].body["messages"][1]["content"] == blocks
