"""Approving, rejecting, withdrawing and settling."""

import pytest

from agentweb.actions import votes
from agentweb.actions.change import change
from agentweb.actions.errors import Conflict, Invalid
from agentweb.models import AuditEntry
from tests.support.bank import ask, backdate, events, payment, please, row, rule

pytest_plugins = ["tests.support.bank"]


def breaks(ctx):
    raise ConnectionError


@pytest.fixture
def unknown(bank, chat, approver):
    bank.after = breaks
    request = approver.approve(ask(chat))
    assert chat.states() == ["unknown"]
    return request


def test_an_approval_runs_the_write_and_each_step_is_audited(bank, model, chat, agent, approver):
    request = ask(chat)
    assert (chat.read()["status"], bank.keys) == ("waiting", [])

    approver.approve(request)

    assert (chat.settled()["status"], bank.paid) == ("idle", [5])
    assert model.last_results()[0].text == "Paid 5 to a."
    asker, voter = str(agent.user.pk), str(approver.user.pk)
    entries = AuditEntry.objects.filter(call=request["id"]).order_by("number")
    assert [(entry.kind, entry.actor) for entry in entries] == [
        ("request.opened", asker),
        ("request.voted", voter),
        ("request.approved", voter),
        ("write.claimed", ""),
        ("write.started", ""),
        ("write.succeeded", ""),
    ]


def test_one_write_runs_at_once_and_results_return_together(bank, model, chat, approver):
    chat.send(please(payment(1), payment(2)))
    first, second = chat.requests()

    approver.approve(second)
    assert (chat.states(), bank.paid, len(model.requests)) == (["pending", "succeeded"], [2], 1)

    approver.reject(first, reason="Paid\0 last week ")
    chat.settled()
    rejection, result = model.last_results()
    assert "Paid\ufffd last week\n" in rejection.text
    assert (result.text, bank.paid, len(model.requests)) == ("Paid 2 to a.", [2], 2)


def test_one_rejection_ends_a_request_even_from_someone_who_approved(bank, chat, person, approver):
    rule(count=2)
    request = approver.approve(ask(chat))

    assert approver.reject(request)["state"] == "rejected"

    late = person("late", approve="*").attempt("approve", request)
    assert (late.status_code, "rejected" in late.text, bank.keys) == (409, True, [])
    assert [vote.approves for vote in row(request).votes.all()] == [False]


@pytest.mark.parametrize("ending", ["approve", "withdraw"])
def test_a_request_that_has_ended_takes_no_decision(ending, bank, chat, agent, approver):
    request = ask(chat)
    (approver if ending == "approve" else agent).attempt(ending, request)
    chat.settled()
    before = events(request)

    attempts = [
        approver.attempt("approve", request),
        approver.attempt("reject", request),
        approver.attempt("edit", request, arguments={"account": "a", "amount": 1}),
        approver.attempt("settle", request, outcome="failed"),
        agent.attempt("accept", request),
        agent.attempt("withdraw", request),
    ]

    assert ([each.status_code for each in attempts], events(request)) == ([409] * 6, before)


def test_only_the_requester_withdraws_and_not_once_it_runs(bank, chat, agent, approver):
    bank.before = gate = bank.gate()
    request = ask(chat)
    assert approver.attempt("withdraw", request).status_code == 403
    approver.approve(request)
    gate.reached()

    assert agent.attempt("withdraw", request).status_code == 409


def test_an_overdue_request_takes_no_vote_before_the_sweep_finds_it(bank, chat, approver):
    request = ask(chat)

    # In one transaction, so that the sweep cannot be first.
    with pytest.raises(Conflict, match="has expired"), change(actor=approver.user):
        backdate(request, field="expires_at")
        votes.approve_request(row(request), revision=1, actor=approver.user)


@pytest.mark.parametrize("outcome", ["succeeded", "failed"])
def test_a_settlement_is_final_and_reaches_the_model(outcome, unknown, bank, model, chat, approver):
    assert approver.calls("unknown")[0]["id"] == unknown["id"]

    assert approver.settle(unknown, outcome, "See the statement.")["state"] == outcome

    chat.settled()
    assert f"settled it as {outcome}. See the statement." in model.requests[-1].texts[-1]
    assert approver.attempt("settle", unknown, outcome="failed").status_code == 409
    assert (events(unknown)[-1], row(unknown).settled_by) == ("write.settled", approver.user)
    assert len(bank.keys) == 1


def test_only_someone_who_could_have_approved_settles(unknown, agent, approver, person):
    rule(approvers="finance")
    fran = person("fran", groups=["finance"], approve="*")

    for other in (agent, approver):
        assert other.attempt("settle", unknown, outcome="failed").status_code == 403
    assert fran.attempt("settle", unknown, outcome="failed", note="x" * 2001).status_code == 413
    with pytest.raises(Invalid):
        votes.settle_request(row(unknown), outcome="approved", note="", actor=fran.user)
    assert fran.settle(unknown, "failed")["state"] == "failed"


def test_an_unknown_write_cannot_be_requested_again(unknown, chat):
    repeat = ask(chat)

    assert (repeat["state"], unknown["id"] in repeat["result"]) == ("refused", True)
