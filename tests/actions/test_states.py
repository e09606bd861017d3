"""Requests outlive their conversation and their people."""

import pytest

from agentweb.actions.conversations import delete_conversation
from agentweb.models import Message
from tests.support.bank import DAY, ask, crash, events, once, payment, please, row, rule, take_over
from tests.support.people import until

pytest_plugins = ["tests.support.bank"]


@pytest.fixture(params=["conversation", "user"])
def delete(request, chat, agent):
    def delete_the_conversation():
        delete_conversation(Message.objects.get(position=0).conversation_id, actor=agent.user)

    return agent.user.delete if request.param == "user" else delete_the_conversation


def test_deleting_withdraws_what_waits_and_sums_still_count_the_rest(
    delete, bank, model, chat, approver, person
):
    accounts = ["paid", "unknown", "unknown", "running", "pending", "rejected"]
    chat.send(please(*(payment(300 + n, account) for n, account in enumerate(accounts))))
    paid, unknown, approved, running, pending, rejected = requests = chat.requests()
    approver.wait_for(approver.approve(paid), "succeeded")
    bank.after = once(lambda ctx: 1 / 0)
    approver.wait_for(approver.approve(unknown), "unknown")
    approver.approve(approved)
    approver.reject(rejected)
    bank.before = gate = bank.gate()
    approver.approve(running)
    gate.reached()

    delete()

    states = ["succeeded", "unknown", "withdrawn", "running", "withdrawn", "rejected"]
    assert [approver.call(request)["state"] for request in requests] == states
    gate.open()
    approver.wait_for(running, "succeeded")
    assert approver.settle(unknown, "succeeded")["state"] == "succeeded"
    assert (len(model.requests), Message.objects.count()) == (1, 0)
    assert bank.paid == [300, 301, 303]
    assert all(events(request)[0] == "request.opened" for request in requests)

    rule(when="amount > 500", sum_over=DAY, count=2)
    again = person("other", use="*").chat()
    again.send(please(*(payment(300, account) for account in dict.fromkeys(accounts))))
    outcomes = [approver.approve(request)["state"] for request in again.requests()]
    assert outcomes == ["pending", "pending", "pending", "approved", "approved"]


@pytest.mark.parametrize("then", ["a fact changes", "it crashes"])
def test_a_claimed_write_does_not_come_back_to_a_deleted_conversation(
    then, delete, bank, chat, approver
):
    gate = bank.gate()
    bank.checking = once(lambda ctx: gate() or (then == "it crashes" and crash(ctx)))
    request = approver.approve(ask(chat))
    gate.reached()

    delete()
    bank.facts = {"balance": 0}
    gate.open()
    if then == "it crashes":
        take_over(request)

    until(lambda: row(request).state not in ("running", "approved"))
    assert (row(request).state, bank.keys) == ("refused", [])


def test_a_deleted_approvers_vote_no_longer_counts(bank, chat, approver, person):
    rule(count=2)
    request = approver.approve(ask(chat))

    approver.user.delete()

    assert person("other", approve="*").approve(request)["state"] == "pending"
