"""The three kinds of write, after an error, a timeout and a crash."""

import re
import time
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from agentweb import ToolContext, ToolError, tool
from agentweb.actions import upkeep, writes
from agentweb.actions.calls import Outcome
from agentweb.engine import leases
from agentweb.engine.writes import execute_call
from agentweb.models import Grant, State
from tests.support.bank import KINDS, ask, backdate, crash, events, once, please, row, take_over
from tests.support.model import calls, says
from tests.support.people import until

pytest_plugins = ["tests.support.bank"]


def in_turn(*steps):
    """A hook that, on each attempt, raises the next exception or calls the next function."""
    left = list(steps)

    def hook(ctx):
        step = left.pop(0) if left else None
        if isinstance(step, Exception):
            raise step
        if step:
            step(ctx)

    return hook


@pytest.mark.parametrize("kind", KINDS)
def test_a_tool_error_is_a_failure_with_its_text(kind, bank, model, chat, approver):
    bank.before = in_turn(ToolError("No funds."))

    approver.approve(ask(chat, tool=kind))

    assert (chat.states(), len(bank.keys)) == (["failed"], 1)
    assert model.last_results()[0].text == "Failed: No funds.\nIt had no effect."


@pytest.mark.parametrize(
    ("kind", "state", "attempts", "paid"),
    [
        ("pay", "unknown", 1, [5]),
        ("pay_atomic", "failed", 1, []),
        ("pay_idempotent", "succeeded", 2, [5]),
    ],
)
def test_an_exception_after_the_effect(kind, state, attempts, paid, bank, model, chat, approver):
    bank.after = in_turn(OSError("a password"))

    approver.approve(ask(chat, tool=kind))

    assert (chat.states(), len(bank.keys), bank.paid) == ([state], attempts, paid)
    assert "a password" not in str([chat.read(), model.requests[-1].body])


@pytest.mark.parametrize(
    ("kind", "state", "attempts"),
    [("pay", "unknown", 1), ("pay_atomic", "succeeded", 2), ("pay_idempotent", "succeeded", 2)],
)
def test_a_crash_after_the_effect(kind, state, attempts, bank, chat, approver):
    bank.after = once(crash)

    take_over(approver.approve(ask(chat, tool=kind)))

    assert (chat.states(), len(bank.keys), bank.paid) == ([state], attempts, [5])


def test_a_crash_during_the_last_check_is_no_attempt(bank, chat, approver):
    bank.checking = once(crash)

    take_over(approver.approve(ask(chat)))

    assert (chat.states(), bank.paid) == (["succeeded"], [5])


def test_a_job_that_has_lost_its_claim_starts_nothing(bank, chat, approver):
    stale, current = bank.gate(), bank.gate()
    bank.checking = in_turn(stale, current)
    request = approver.approve(ask(chat))
    stale.reached()
    lease = row(request).lease
    backdate(request, field="lease_expires_at")
    upkeep.hand_back_call(row(request))
    current.reached()

    stale.open()
    until(lambda: lease not in leases.held)
    assert bank.keys == []
    current.open()

    assert (chat.states(), bank.paid) == (["succeeded"], [5])


def test_an_atomic_write_that_keeps_crashing_fails_after_three_attempts(bank, chat, approver):
    bank.after = crash
    request = approver.approve(ask(chat, tool="pay_atomic"))

    for _ in range(3):
        take_over(request)

    assert (chat.states(), len(bank.keys), bank.paid) == (["failed"], 3, [])


def test_an_atomic_write_is_checked_again_after_a_crash(bank, chat, approver):
    bank.after = once(crash)
    request = approver.approve(ask(chat, tool="pay_atomic"))
    until(lambda: bank.keys)
    bank.facts = {"balance": 0}

    take_over(request)

    assert (chat.states(), bank.paid) == (["pending"], [])


def test_an_atomic_write_that_has_lost_its_claim_is_rolled_back(bank, chat, approver, monkeypatch):
    gate, run_atomically = bank.gate(), writes.run_atomically
    hold = once(gate)
    # Held before its transaction, which on SQLite would keep the takeover waiting.
    monkeypatch.setattr(writes, "run_atomically", lambda *a: hold(None) or run_atomically(*a))
    request = approver.approve(ask(chat, tool="pay_atomic"))
    gate.reached()
    lease = row(request).lease
    backdate(request, field="lease_expires_at")
    upkeep.hand_back_call(row(request))
    approver.wait_for(request, "succeeded")

    gate.open()

    until(lambda: lease not in leases.held)
    assert (bank.paid, events(request).count("write.succeeded")) == ([5], 1)


def test_an_atomic_write_past_its_timeout_is_rolled_back(bank, chat, approver):
    bank.declare("pay_atomic", timeout=0.05)
    bank.after = lambda ctx: time.sleep(0.1)

    request = approver.approve(ask(chat, tool="pay_atomic"))

    assert (chat.states(), bank.paid) == (["failed"], [])
    assert "rolled back" in approver.call(request)["result"]


def test_an_atomic_write_cannot_chain_reads(bank, chat, approver, shop):
    bank.after = lambda ctx: ctx.call("get_order", order_id="12345")

    approver.approve(ask(chat, tool="pay_atomic"))

    assert (chat.states(), bank.paid) == (["failed"], [])


def test_an_idempotent_write_is_tried_five_times_with_one_key(bank, chat, approver, configure):
    configure(retry_seconds=0.0001)
    bank.after = in_turn(*[OSError()] * 5)

    approver.approve(ask(chat, tool="pay_idempotent"))
    assert (chat.states(), len(bank.keys), len(set(bank.keys))) == (["unknown"], 5, 1)

    approver.approve(ask(chat, 5, "b", tool="pay_idempotent"))
    assert (chat.states(), bank.paid) == (["unknown", "succeeded"], [5, 5])


def test_a_retry_waits_for_its_pause_and_holds_the_resource(
    bank, server, chat, agent, approver, configure
):
    configure(retry_seconds=600)
    bank.after = in_turn(OSError())
    request = approver.approve(ask(chat, tool="pay_idempotent"))
    until(lambda: "write.interrupted" in events(request))

    server.run(execute_call(request["id"]))
    other = approver.approve(ask(agent.chat(), 6))

    until(lambda: row(other).blocked)
    assert len(bank.keys) == 1


def test_a_retry_skips_the_last_check_since_its_own_effect_may_show(bank, chat, agent, approver):
    def land_unheard(ctx):
        bank.facts = {"balance": 0}
        Grant.objects.filter(user=agent.user).delete()
        raise OSError

    bank.after = once(land_unheard)

    approver.approve(ask(chat, tool="pay_idempotent"))

    assert (chat.states(), bank.paid) == (["succeeded"], [5])


def test_a_retry_cannot_say_that_nothing_happened(bank, chat, approver):
    bank.after = in_turn(OSError(), ToolError("Already paid."))

    approver.approve(ask(chat, tool="pay_idempotent"))

    assert (chat.states(), len(bank.keys)) == (["unknown"], 2)


@pytest.mark.parametrize("change", ["an hour passes", "its tool changes"])
def test_a_key_that_may_not_be_honoured_is_not_tried_again(change, bank, chat, approver):
    bank.after = once(crash)
    request = approver.approve(ask(chat, tool="pay_idempotent"))
    until(lambda: bank.keys)
    if change == "an hour passes":
        backdate(request, timedelta(minutes=61), field="started_at")
    else:
        bank.declare("pay_idempotent", idempotent=False)

    take_over(request)

    assert (chat.states(), len(bank.keys)) == (["unknown"], 1)


@pytest.mark.parametrize(
    ("late", "settled", "state", "last_event"),
    [
        (None, None, "succeeded", "write.succeeded"),
        (ToolError("No funds."), None, "failed", "write.failed"),
        (OSError(), None, "unknown", "write.late_result"),
        (None, "succeeded", "succeeded", "write.late_result"),
        (OSError(), "failed", "failed", "write.late_result"),
        (None, "failed", "succeeded", "write.contradicted"),
        (ToolError("No funds."), "succeeded", "failed", "write.contradicted"),
    ],
)
def test_a_timeout_is_unknown_and_its_late_result_is_recorded(
    late, settled, state, last_event, bank, model, chat, approver, person
):
    bank.declare("pay", timeout=0.01)
    bank.before, bank.after = (gate := bank.gate()), in_turn(late)
    request = approver.approve(ask(chat))
    assert chat.states() == ["unknown"]
    assert model.last_results()[0].text.startswith("Unknown")
    if settled:
        settler = person("settler", approve="*")
        settler.settle(request, settled)
        settler.user.delete()

    gate.open()

    until(lambda: events(request)[-1] == last_event, last_event)
    assert (chat.states(), len(bank.keys)) == ([state], 1)
    assert row(request).contradicted == (last_event == "write.contradicted")
    if state != "unknown":
        assert f"has ended as {state}" in chat.last_notice()


@pytest.mark.parametrize(("late", "state"), [(None, "succeeded"), (ToolError(), "running")])
def test_of_an_earlier_attempt_only_a_success_counts(late, state, bank, chat, approver, configure):
    first, second = bank.gate(), bank.gate()
    configure(write_seconds=0.01)
    bank.before = in_turn(lambda ctx: configure(write_seconds=60) or first(), second)
    bank.after = in_turn(late)
    request = approver.approve(ask(chat, tool="pay_idempotent"))
    second.reached()
    before = events(request)

    first.open()

    until(lambda: events(request) != before)
    assert row(request).state == state
    second.open()
    assert (chat.states(), bank.paid) == (["succeeded"], [5])


def test_a_chained_reads_error_does_not_say_that_the_write_did_nothing(bank, chat, approver, shop):
    bank.after = lambda ctx: ctx.call("get_order", order_id="no such order")

    request = approver.approve(ask(chat))

    assert approver.wait_for(request, "unknown")["result"].startswith("get_order: ")


def test_a_write_has_succeeded_whatever_it_returns(bank, chat, approver):
    class Unprintable:
        def __str__(self):
            raise ValueError

    @tool(domain="bank")
    async def wire(odd: bool):
        return Unprintable() if odd else "Sent\0\ud800"

    chat.send(please(("wire", {"odd": True}), ("wire", {"odd": False})))
    for request in chat.requests():
        approver.approve(request)

    assert chat.states() == ["succeeded"] * 2
    assert chat.calls()[1]["result"] == "Sent\ufffd\ufffd"


def test_a_result_waits_for_a_database_that_is_away(bank, chat, approver, monkeypatch):
    away, finish_write = in_turn(OperationalError()), writes.finish_write
    monkeypatch.setattr(writes, "finish_write", lambda *a: away(None) or finish_write(*a))

    approver.approve(ask(chat))

    assert (chat.states(), bank.paid) == (["succeeded"], [5])


def test_a_second_job_leaves_a_running_retry_alone(bank, server, chat, approver):
    bank.before = in_turn(OSError(), gate := bank.gate())
    request = approver.approve(ask(chat, tool="pay_idempotent"))
    gate.reached()

    server.run(execute_call(request["id"]))

    assert len(bank.keys) == 2


def test_a_stale_atomic_attempt_cannot_fail_the_current_one(bank, chat, approver):
    bank.after = once(crash)
    request = approver.approve(ask(chat, tool="pay_atomic"))
    until(lambda: bank.keys)
    stale, bank.checking = row(request), bank.gate()
    take_over(request)
    bank.checking.reached()

    writes.finish_write(stale, stale.lease, Outcome(State.FAILED, "No funds."))
    bank.checking.open()

    assert (chat.states(), bank.paid) == (["succeeded"], [5])


def test_an_atomic_tool_that_changes_policy_keeps_the_order_of_locks(model, chat, approver):
    tables = []

    @tool(domain="test", atomic=True)
    def give_access(ctx: ToolContext) -> None:
        with CaptureQueriesContext(connection) as queries:
            Grant.objects.create(user=ctx.user, can="use", scope="domain:test")
        tables.extend(re.findall(r'FROM "agentweb_(conversation|audithead)"', str(list(queries))))

    model.script(calls("give_access"), says("Done."))
    chat.send()
    approver.wait_for(approver.approve(chat.only_request()), "succeeded")

    assert tables[:2] == ["conversation", "audithead"]
