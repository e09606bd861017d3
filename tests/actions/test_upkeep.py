"""Expiry, escalation and leases."""

from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agentweb.actions import upkeep
from agentweb.engine import sweep
from agentweb.models import Call
from tests.support.bank import DAY, ask, backdate, crash, events, payment, please, row, rule
from tests.support.people import until

pytest_plugins = ["tests.support.bank"]
HOUR = timedelta(hours=1)


def test_a_request_expires_after_a_day_or_when_its_rule_says(bank, chat, approver):
    rule(when="amount > 500", expires_after=timedelta(milliseconds=50))
    usual, brief = chat.send(please(payment(5), payment(900)))["tool_calls"]

    approver.wait_for(brief, "expired")

    assert approver.attempt("approve", brief).status_code == 409
    upkeep.expire_request(row(usual))
    assert (row(usual).state, row(usual).expires_at - row(usual).created_at) == ("pending", DAY)


def test_a_write_that_is_running_neither_expires_nor_is_taken_from_its_live_job(
    bank, server, chat, approver
):
    bank.before = gate = bank.gate()
    request = approver.approve(ask(chat))
    gate.reached()

    upkeep.hand_back_call(row(request))
    backdate(request, field="expires_at")
    upkeep.expire_request(row(request))
    backdate(request, field="lease_expires_at")
    server.run(sweep.sweep())
    upkeep.renew_leases([row(request).lease])

    assert events(request)[-1] == "write.started"
    assert row(request).lease_expires_at > timezone.now()


def test_the_sweep_takes_over_a_write_whose_lease_has_run_out(bank, chat, approver, configure):
    configure(lease_seconds=0.05)
    bank.after = crash

    approver.approve(ask(chat))

    assert (chat.states(), chat.last_answer(), bank.paid) == (["unknown"], "Noted.", [5])


def test_the_sweep_runs_an_approved_write_whose_job_was_lost(bank, chat, approver):
    request = ask(chat)
    row(request).votes.create(revision=1, voter=approver.user, approves=True)

    Call.objects.update(state="approved", lease_expires_at=timezone.now())

    approver.wait_for(request, "succeeded")


def test_a_call_that_has_ended_is_not_handed_back(bank, chat, shop):
    [read] = chat.send(please(("get_order", {"order_id": "12345"})))["tool_calls"]
    backdate(read, field="lease_expires_at")

    upkeep.hand_back_call(row(read))

    assert chat.states() == ["succeeded"]


def test_escalation_adds_a_group_once_and_only_when_it_is_due(bank, server, chat, person):
    escalation = {"escalate_after": HOUR, "escalate_to": "managers"}
    rule(when="amount > 500", approvers="finance", count=2, **escalation)
    fran = person("fran", groups=["finance"], approve="*")
    mona = person("mona", groups=["managers"], approve="*")
    chat.send(please(payment(900), payment(901), payment(5), payment(902)))
    due, early, unmatched, rejected = chat.requests()
    fran.reject(rejected)

    for request in (due, unmatched, rejected):
        backdate(request, HOUR, field="created_at")
    until(lambda: row(due).escalated)
    for request in (due, early, unmatched, rejected):
        upkeep.escalate_request(row(request))

    counts = [events(call).count("request.escalated") for call in chat.calls()]
    assert counts == [1, 0, 0, 0]
    assert mona.attempt("approve", early).status_code == 403
    assert [each.approve(due)["state"] for each in (mona, fran)] == ["pending", "approved"]


def test_a_sweep_takes_the_same_queries_however_many_requests_wait(bank, chat):
    rule(when="amount > 500", sum_over=DAY, escalate_after=HOUR, escalate_to="managers")
    counts = []
    for amounts in ([1], range(2, 9)):
        chat.send(please(*map(payment, amounts)))
        Call.objects.update(created_at=timezone.now() - HOUR)
        with CaptureQueriesContext(connection) as queries:
            assert sweep._overdue() == []
        counts.append(len(queries))

    assert counts[0] == counts[1]
