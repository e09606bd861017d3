"""The stand-in reads the engine's wording and the shop's results, so it is run with both."""

from agentweb.llm import offline

READS, REFUND_AND_MAIL, _, REPORT = offline.SUGGESTED_PROMPTS["en"]


def test_the_stand_in_tells_the_story_through_the_engine(
    configure, monkeypatch, shop, chat, approver
):
    configure(model="offline")
    monkeypatch.setattr(offline, "PAUSE_SECONDS", 0)

    chat.send(READS)
    assert chat.states() == ["succeeded"] * 3
    assert all(words in chat.last_answer() for words in ("**shipped**", "in stock", "Delivery"))

    chat.send(REFUND_AND_MAIL)
    refund, mail = chat.requests()
    approver.approve(refund)
    approver.reject(mail, reason="Wrong tone")
    approver.wait_for(refund, "succeeded")
    chat.settled()
    assert chat.last_answer().startswith("Refunded $20.00 on order 12345.")
    assert chat.last_answer().endswith("The e-mail was rejected: Wrong tone")

    chat.send("Refund $5")
    late = chat.only_request()
    chat.send(REPORT)
    assert "**Net**" in chat.last_answer()
    approver.reject(late, reason="Enough")
    chat.settled()
    assert chat.last_answer() == "The refund was rejected: Enough"
