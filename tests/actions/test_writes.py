"""The claim and the last check."""

from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from agentweb import Preview, ToolError, tool
from agentweb.actions import votes, writes
from agentweb.actions.change import change
from agentweb.actions.drafts import Draft
from agentweb.engine.writes import execute_call
from agentweb.models import Call, Grant, ToolEntry
from agentweb.toolkit.registry import registry
from tests.support.bank import DAY, ask, backdate, events, once, payment, please, row, rule
from tests.support.people import until

pytest_plugins = ["tests.support.bank"]


@pytest.fixture(autouse=True)
def _no_help_from_the_sweep(configure):
    """A wake-up that is missed must fail its test, not be made good when a lease runs out."""
    configure(lease_seconds=600)


def changes(request):
    return [(each["kind"], each["name"]) for each in row(request).revisions.last().changes]


def blocked(request):
    until(lambda: row(request).blocked, "it to wait in line")
    return request


def raises(error):
    def hook(ctx):
        raise error

    return hook


def test_a_changed_fact_returns_the_request_and_shows_the_change(bank, model, chat, approver):
    bank.facts = {"recipient": "ann@example.com", "balance": 9}
    request = ask(chat)
    bank.facts["recipient"] = "eve@example.com"

    approver.approve(request)

    returned = chat.only_request()
    assert (returned["revision"], bank.keys, len(model.requests)) == (2, [], 1)
    assert returned["preview"]["facts"]["recipient"] == "eve@example.com"
    [change] = row(request).revisions.get().changes
    assert (change["before"], change["after"]) == ("ann@example.com", "eve@example.com")
    assert approver.attempt("approve", request).status_code == 409
    approver.approve(returned)
    assert (chat.states(), bank.paid) == (["succeeded"], [5])


def test_the_third_change_refuses_it(bank, model, chat, approver):
    ask(chat)
    # A fact that appears, one that changes type, and one that goes.
    for facts in ({"vip": 1}, {"vip": True}, {}):
        request, bank.facts = chat.only_request(), facts
        approver.approve(request)

    assert (chat.states(), bank.keys) == (["refused"], [])
    assert "changed three times" in model.last_results()[0].text


def test_a_returned_request_takes_the_lifetime_of_its_new_rules(bank, chat, approver):
    rule(when="risk == high", expires_after=timedelta(hours=1))
    bank.facts = {"risk": "low"}
    request = ask(chat)
    bank.facts = {"risk": "high"}

    approver.approve(request)

    assert row(chat.only_request()).expires_at <= timezone.now() + timedelta(hours=1)


def test_an_order_refunded_meanwhile_is_asked_about_again(bank, agent, approver, shop):
    chats = [agent.chat(), agent.chat()]
    for chat in chats:
        chat.send(please(("refund_order", {"order_id": "12345", "amount": 5})))

    for chat in chats:
        approver.approve(chat.only_request())
        chat.settled()

    assert [chat.states() for chat in chats] == [["succeeded"], ["pending"]]
    assert changes(chats[1].only_request()) == [("fact", "refunded_before")]


def test_a_changed_definition_returns_the_request(bank, chat, approver):
    request = ask(chat)
    bank.declare("pay", description="Pay, and close the account.")

    approver.approve(request)

    assert (chat.states(), changes(request), bank.keys) == (["pending"], [("definition", "")], [])


def test_a_definition_is_compared_by_its_whole_fingerprint(bank, chat):
    call = row(ask(chat))
    same = Draft(call.pk, "pay", 0, registry.tools()["pay"], call.arguments, call.preview)
    same = replace(same, resource=call.resource)
    assert same.changes_from(call) == []

    call.fingerprint = call.fingerprint[:8].ljust(64, "0")

    assert [each["kind"] for each in same.changes_from(call)] == ["definition"]


@pytest.mark.parametrize("becomes", ["absent", "a read", "stricter"])
def test_a_tool_that_can_no_longer_take_the_call_refuses_it(becomes, bank, chat, approver):
    request, ran = ask(chat), []
    del registry.declared["pay"]
    registry.forget_built()
    if becomes != "absent":
        amounts = int if becomes == "stricter" else str

        @tool(domain="bank", effect="read" if becomes == "a read" else "write")
        def pay(account: str, amount: amounts, memo: str) -> None:
            ran.append(amount)

    approver.approve(request)

    assert (chat.states(), ran, bank.keys) == (["refused"], [], [])


@pytest.mark.parametrize("what", ["voter", "rule", "sum"])
def test_votes_that_no_longer_suffice_return_the_request(what, bank, chat, agent, approver):
    rule("Large", "amount > 500", sum_over=DAY, count=2)
    bank.checking = gate = bank.gate()
    request = approver.approve(ask(chat, 300))
    gate.reached()

    {
        "voter": Grant.objects.filter(user=approver.user).delete,
        "rule": lambda: rule("New", count=2),
        "sum": lambda: ask(agent.chat(), 201),
    }[what]()
    gate.open()

    assert (chat.states(), changes(request), bank.keys) == (["pending"], [("votes", "")], [])


def test_a_change_of_policy_that_the_votes_still_meet_troubles_nobody(bank, chat, approver):
    bank.checking = lambda ctx: rule()

    approver.approve(ask(chat))

    assert chat.states() == ["succeeded"]


@pytest.mark.parametrize("what", ["grant", "account", "switch", "preview"])
def test_what_is_no_longer_permitted_is_refused(what, bank, chat, agent, approver):
    users = type(agent.user).objects.filter(pk=agent.user.pk)
    bank.checking = {
        "grant": lambda ctx: Grant.objects.filter(user=agent.user).delete(),
        "account": lambda ctx: users.update(is_active=False),
        "switch": lambda ctx: ToolEntry.objects.update_or_create({"is_on": False}, name="pay"),
        "preview": raises(ToolError("The account is closed.")),
    }[what]

    approver.wait_for(approver.approve(ask(chat)), "refused")

    assert bank.keys == []


def test_no_code_runs_for_a_requester_who_has_lost_the_tool(bank, chat, agent, approver):
    request, checked = ask(chat), []
    bank.checking = checked.append
    Grant.objects.filter(user=agent.user).delete()

    approver.approve(request)

    assert (chat.states(), checked) == (["refused"], [])


def test_a_job_runs_only_what_is_approved_and_unclaimed(bank, server, chat, approver):
    request = ask(chat)
    bank.before = gate = bank.gate()
    server.run(execute_call(request["id"]))
    assert events(request) == ["request.opened"]

    approver.approve(request)
    gate.reached()
    server.run(execute_call(request["id"]))
    gate.open()
    chat.settled()
    server.run(execute_call(request["id"]))

    assert (chat.states(), len(bank.keys)) == (["succeeded"], 1)


def test_an_approval_that_expires_before_its_claim_does_not_run(bank, chat, approver):
    request = ask(chat)

    # In one transaction, so that neither the job nor the sweep can be first.
    with change(actor=approver.user) as effects:
        votes.approve_request(row(request), revision=1, actor=approver.user)
        effects.lock_call(row(request)).expires_at = effects.now
        assert writes.claim_write(row(request).pk, uuid4()) is None

    assert (chat.states(), bank.keys) == (["expired"], [])


def test_writes_to_one_resource_run_one_by_one_and_oldest_first(bank, agent, approver):
    gate = bank.gate()
    bank.before = once(gate)
    chats = [agent.chat() for _ in range(4)]
    first, *waiting = (ask(chat, n) for n, chat in enumerate(chats))
    approver.approve(first)
    gate.reached()
    for request in reversed(waiting):
        blocked(approver.approve(request))

    approver.wait_for(approver.approve(ask(agent.chat(), 9, "another")), "succeeded")
    assert chats[1].read()["status"] == "working"
    gate.open()

    assert [chat.states() for chat in chats] == [["succeeded"]] * 4
    assert bank.paid == [9, 0, 1, 2, 3]


def test_a_newer_write_does_not_take_a_free_resource_from_an_older_one(bank, agent, approver):
    older, newer = ask(agent.chat(), 1), ask(agent.chat(), 2)
    # As if its job had been lost on the way.
    row(older).votes.create(revision=1, voter=approver.user, approves=True)
    Call.objects.filter(pk=older["id"]).update(state="approved")

    approver.wait_for(approver.approve(newer), "succeeded")

    assert bank.paid == [1, 2]


def test_with_no_resource_only_one_conversations_writes_are_kept_apart(bank, chat, agent, approver):
    bank.declare("pay", resource="")
    gate = bank.gate()
    bank.before = once(gate)
    chat.send(please(payment(1), payment(2)))
    first, second = chat.requests()
    approver.approve(first)
    gate.reached()

    blocked(approver.approve(second))
    approver.wait_for(approver.approve(ask(agent.chat(), 3)), "succeeded")
    gate.open()

    assert (chat.states(), bank.paid) == (["succeeded"] * 2, [3, 1, 2])


def test_an_unknown_write_holds_its_resource_until_it_is_settled(bank, agent, approver):
    gate = bank.gate()
    bank.after = once(lambda ctx: gate() or 1 / 0)
    chats = [agent.chat() for _ in range(4)]
    unknown, withdrawn, expired, last = (ask(chat, n) for n, chat in enumerate(chats))
    approver.approve(unknown)
    gate.reached()
    blocked(approver.approve(withdrawn))
    gate.open()

    assert (chats[1].settled()["status"], chats[1].states()) == ("waiting", ["approved"])
    for request in (expired, last):
        blocked(approver.approve(request))
    agent.withdraw(withdrawn)
    backdate(expired, field="expires_at")
    agent.wait_for(expired, "expired")
    assert bank.paid == [0]

    approver.settle(unknown, "succeeded")

    agent.wait_for(last, "succeeded")
    assert bank.paid == [0, 3]


def test_a_request_whose_resource_changes_is_returned_and_frees_the_old_one(bank, agent, approver):
    owners, gate = {"first": "one", "second": "one"}, bank.gate()

    @tool(domain="bank")
    def wire(account: str) -> None: ...

    @wire.preview
    def preview(account: str):
        if account == "first" and Call.objects.filter(state="running").exists():
            gate()
        return Preview("Wire", resource=owners[account])

    first, second = (
        agent.chat().send(please(("wire", {"account": each})))["tool_calls"][0] for each in owners
    )
    approver.approve(first)
    gate.reached()
    blocked(approver.approve(second))
    owners["first"] = "two"
    gate.open()

    agent.wait_for(second, "succeeded")
    assert (row(first).state, changes(first)) == ("pending", [("resource", "")])
