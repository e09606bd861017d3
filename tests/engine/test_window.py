"""Conversations that outgrow the model's window."""

import json

from agentweb import tool
from tests.support.model import calls, says, too_long

FILLER = "word " * 120  # About 200 tokens by our estimate.


def test_old_turns_are_left_out_but_kept_and_the_chat_says_so(protocol, model, chat, configure):
    configure(context_tokens=1000)
    model.respond_with(lambda request: says("Noted."))

    for n in range(12):
        chat.send(f"{n}: {FILLER}")

    sent = "".join(model.requests[-1].texts)
    assert "11: word" in sent
    assert "6: word" not in sent
    assert len(chat.texts("user")) == 12
    assert "no longer sees its earliest parts" in chat.last_notice()
    # It trims in a few big steps, so that the provider's cache mostly holds.
    assert len(chat.texts("notice")) <= 4


def test_a_request_from_a_trimmed_turn_is_not_forgotten(protocol, model, chat, approver, configure):
    @tool(domain="test")
    def pay(amount: int) -> str:
        return "Paid."

    configure(context_tokens=500)
    model.script(calls("pay", amount=77))
    model.respond_with(lambda request: says("Noted."))
    for _ in range(5):
        chat.send(FILLER)

    assert model.requests[-1].results == []
    assert 'pay with {"amount": 77} (pending)' in model.requests[-1].texts[0]
    approver.approve(chat.only_request())
    chat.settled()
    assert "has ended as succeeded" in model.requests[-1].texts[-1]


def test_one_turn_that_passes_the_window_keeps_its_question(protocol, model, chat, configure):
    @tool(effect="read", domain="test")
    def dump(n: int) -> str:
        return FILLER * 5

    configure(context_tokens=600)
    model.script(*(calls("dump", n=n) for n in range(8)), says("Done."))

    chat.send("The question")

    last = model.requests[-1]
    assert last.texts[0] == "The question"
    assert 0 < sum(len(result.text) for result in last.results) < 600 * 3
    assert chat.last_answer() == "Done."


def test_a_providers_too_long_is_recovered_from(protocol, model, chat):
    def with_a_small_window(request):
        return too_long() if json.dumps(request.texts).count("word") > 500 else says("Noted.")

    model.respond_with(with_a_small_window)

    for _ in range(8):
        chat.send(FILLER)

    assert chat.texts("assistant") == ["Noted."] * 8


def test_a_message_too_long_for_the_model_spoils_nothing_after_it(model, chat):
    model.respond_with(lambda request: too_long() if "word" in str(request.texts) else says("Ok."))

    chat.send(FILLER * 10)
    assert "too long for the model" in chat.last_notice()

    chat.send("Something short")
    assert chat.last_answer() == "Ok."
