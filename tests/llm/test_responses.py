import pytest

from agentweb.llm.transcript import ProviderError
from tests.support.model import says, streams
from tests.support.model_streams import event

from .talk import QUESTION, answered, ask, calls_in

CALL = {"type": "function_call", "id": "fc", "call_id": "a", "name": "f", "arguments": '{"n": 1}'}
OPENED = event("response.output_item.added", item=CALL | {"arguments": ""})
DONE = event("response.output_item.done", item=CALL)


def completed(*output):
    return event("response.completed", response={"status": "completed", "output": output})


@pytest.mark.parametrize(
    "raw",
    [
        completed(CALL),
        OPENED + completed(CALL),
        DONE + completed(CALL),
        OPENED + DONE + completed(),
    ],
)
def test_a_call_without_deltas_is_read_once(provider, raw):
    provider.script(streams(raw))
    assert calls_in(ask("openai")) == [("f", '{"n": 1}')]


def test_arguments_that_change_at_the_end_are_not_chosen_between(provider):
    delta = event("response.function_call_arguments.delta", item_id="fc", delta='{"n": 9}')
    provider.script(streams(OPENED + delta + DONE + completed(CALL)))
    with pytest.raises(ProviderError, match="differ"):
        ask("openai")


def test_reasoning_without_its_content_is_not_sent_back(provider):
    thought = event(
        "response.output_item.done", item={"type": "reasoning", "id": "rs", "summary": []}
    )
    provider.script(streams(thought + DONE + completed()), says("Fine."))
    ask("openai", QUESTION, *answered(ask("openai").message))
    assert not any("id" in item for item in provider.requests[-1].body["input"])


@pytest.mark.parametrize(
    ("status", "fields", "kind"),
    [
        ("incomplete", {"incomplete_details": {"reason": "content_filter"}}, "refusal"),
        ("incomplete", {"incomplete_details": {"reason": "steered"}}, "broken"),
        ("failed", {"error": {"code": "context_length_exceeded", "message": "No."}}, "too_long"),
        ("failed", {"error": {"code": "invalid_prompt", "message": "No."}}, "refusal"),
        ("failed", {}, "broken"),
    ],
)
def test_a_whole_call_in_an_unfinished_response_is_not_returned(provider, status, fields, kind):
    provider.script(streams(DONE + event(f"response.{status}", response=fields)))
    with pytest.raises(ProviderError, match=kind):
        ask("openai")
