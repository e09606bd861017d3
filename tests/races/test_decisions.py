"""Decisions that arrive together, each over its own HTTP and database connection."""

import logging
from functools import partial

import pytest
from django.db import connection, transaction

from agentweb.actions import upkeep
from agentweb.actions.conversations import delete_conversation
from agentweb.models import AuditEntry, Call, Grant
from tests.support.bank import DAY, KINDS, ask, backdate, events, payment, please, row, rule
from tests.support.people import until
from tests.support.racing import at_once

pytest_plugins = ["tests.support.bank"]
ROUNDS = 4


@pytest.fixture(autouse=True)
def _no_errors_and_no_help_from_the_sweep(caplog, configure):
    """A deadlock's victim is logged, and a lost wake-up would wait for its lease to run out."""
    configure(lease_seconds=600)
    yield
    errors = [each for each in caplog.get_records("call") if each.levelno >= logging.ERROR]
    assert not errors


def statuses(*moves):
    return [response.status_code for response in at_once(*moves)]


@pytest.mark.parametrize("kind", KINDS)
def test_twelve_approvals_give_one_winner_and_one_write(kind, bank, model, chat, person):
    approvers = [person(f"approver{n}", approve="*") for n in range(6)] * 2
    request = ask(chat, tool=kind)

    answers = statuses(*(partial(each.attempt, "approve", request) for each in approvers))

    assert sorted(answers) == [200] + [409] * 11
    assert (chat.states(), len(bank.keys), len(model.requests)) == (["succeeded"], 1, 2)
    assert events(request).count("request.voted") == 1


def test_twelve_approvals_of_a_quorum_count_two_people(bank, chat, person):
    rule(count=2)
    approvers = [person(f"approver{n}", approve="*") for n in range(2)] * 6
    request = ask(chat)

    answers = statuses(*(partial(each.attempt, "approve", request) for each in approvers))

    assert sorted(answers) == [200] * 2 + [409] * 10
    assert (chat.states(), bank.paid, row(request).votes.count()) == (["succeeded"], [5], 2)


@pytest.mark.parametrize("rival", ["reject", "edit", "expire", "withdraw", "stop", "delete"])
def test_an_approval_and_its_rival_give_one_outcome(rival, bank, agent, approver, person):
    other = person("other", approve="*")

    def expire(request, chat):
        backdate(request, field="expires_at")
        upkeep.expire_request(row(request))

    move, if_it_wins = {
        "reject": (lambda request, chat: other.attempt("reject", request), ["rejected"]),
        "edit": (
            lambda request, chat: other.attempt("edit", request, arguments=payment(999)[1]),
            ["pending"],
        ),
        "expire": (expire, ["expired"]),
        "withdraw": (lambda request, chat: agent.attempt("withdraw", request), ["withdrawn"]),
        "stop": (lambda request, chat: chat.stop(), ["withdrawn"]),
        "delete": (
            lambda request, chat: delete_conversation(
                row(request).conversation_id, actor=agent.user
            ),
            ["withdrawn", "refused"],
        ),
    }[rival]
    for amount in range(ROUNDS):
        request = ask(chat := agent.chat(), amount)

        approval, answer = at_once(
            partial(approver.attempt, "approve", request), partial(move, request, chat)
        )

        until(lambda request=request: row(request).state not in ("approved", "running"))
        state, ran = row(request).state, bank.paid.count(amount)
        assert approval.status_code in (200, 409)
        assert (state, ran) in [("succeeded", 1), *((each, 0) for each in if_it_wins)]
        assert approval.is_success or not ran
        assert answer is None or answer.status_code == (409 if ran else 200)
        if rival in ("reject", "edit"):
            assert approval.is_success == bool(ran)
        endings = {"write.succeeded", "call.refused", "request.edited", f"request.{if_it_wins[0]}"}
        assert sum(kind in endings for kind in events(request)) == 1


@pytest.mark.parametrize("verbs", [("approve", "approve"), ("approve", "reject"), ("reject",) * 2])
def test_two_last_decisions_wake_the_model_once(verbs, bank, model, agent, approver):
    for n in range(ROUNDS):
        chat = agent.chat()
        chat.send(please(payment(n, "a"), payment(n, "b")))
        pairs = zip(verbs, chat.requests(), strict=True)

        assert statuses(*(partial(approver.attempt, *pair) for pair in pairs)) == [200, 200]

        assert (chat.settled()["status"], chat.texts("assistant")) == ("idle", ["Noted."])
        assert (len(model.requests), len(model.last_results())) == (2 * n + 2, 2)


def test_opposite_settlements_give_one_outcome(bank, chat, approver, caplog):
    bank.after = lambda ctx: 1 / 0
    request = approver.wait_for(approver.approve(ask(chat)), "unknown")
    caplog.clear()
    outcomes = ["succeeded", "failed"] * 2

    answers = statuses(*(partial(approver.attempt, "settle", request, outcome=o) for o in outcomes))

    assert sorted(answers) == [200, 409, 409, 409]
    assert chat.states() == [outcomes[answers.index(200)]]


@pytest.mark.parametrize("resource", ["account:{account}", ""], ids=["resource", "no resource"])
def test_split_payments_racing_from_many_conversations_stay_under_the_tier(
    resource, bank, agent, approver
):
    rule(when="amount > 500", sum_over=DAY, count=2)
    bank.declare("pay", resource=resource)

    def split_off(chat):
        approver.approve(ask(chat, 200))
        return chat.states()[0]

    # One is paid first, so that the race has an allowance left to overdraw.
    assert split_off(agent.chat()) == "succeeded"
    states = at_once(*(partial(split_off, agent.chat()) for _ in range(6)))

    assert set(states) <= {"pending", "succeeded"}
    assert sum(bank.paid) <= 500


def test_crossing_writes_neither_overlap_nor_deadlock_nor_break_the_chain(
    bank, agent, approver, person
):
    inside, overlaps = set(), []

    def enter(ctx):
        resource = Call.objects.get(pk=ctx.call_id).resource
        overlaps.append(resource in inside)
        inside.add(resource)

    bank.before = enter
    bank.after = lambda ctx: inside.remove(Call.objects.get(pk=ctx.call_id).resource)
    chats, kinds = [agent.chat() for _ in range(6)], list(KINDS)
    for n, chat in enumerate(chats):
        accounts = "ab" if n % 2 else "ba"
        chat.send(please(*(payment(n, account, kinds[n % 3]) for account in accounts)))
    approvals = [partial(approver.approve, each) for chat in chats for each in chat.requests()]
    messages = [partial(chat.post, "Any news?") for chat in chats[:3]]

    at_once(*approvals, *messages, partial(person, "newcomer", use="*"), partial(rule, "New"))

    assert [chat.states() for chat in chats] == [["succeeded"] * 2] * 6
    assert overlaps == [False] * 12
    numbers = list(AuditEntry.objects.order_by("number").values_list("number", flat=True))
    assert numbers == list(range(1, len(numbers) + 1))


def test_a_revocation_that_is_committing_is_seen_by_the_last_check(bank, chat, approver):
    def the_check_waits():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
            )
            return cursor.fetchone()

    bank.checking = gate = bank.gate()
    approver.approve(ask(chat))
    gate.reached()

    with transaction.atomic():
        Grant.objects.filter(user=approver.user).delete()
        gate.open()
        # SQLite has one writer, so there the check cannot even begin.
        if connection.vendor == "postgresql":
            until(the_check_waits)

    assert (chat.states(), bank.keys) == (["pending"], [])
