"""Whose votes a request needs, under rules, groups and sums."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agentweb import tool
from agentweb.models import Call, Grant
from agentweb.policy.standing import equal_requests, standing_of, standings_of
from tests.support.bank import DAY, ask, backdate, payment, please, row, rule

pytest_plugins = ["tests.support.bank"]


def rules_of(request):
    return [need.rule.name for need in standing_of(row(request)).needs if need.rule]


def test_with_no_rule_one_approver_who_is_not_the_requester_decides(bank, person, approver):
    both = person("both", use="*", approve="*", admin=True)
    request = ask(chat := both.chat())

    for verb in ("approve", "reject"):
        refusal = both.attempt(verb, request)
        assert (refusal.status_code, "your own" in refusal.text) == (403, True)
    approver.approve(request)

    assert (chat.states(), bank.paid) == (["succeeded"], [5])


def test_a_quorum_takes_distinct_members_of_the_group(bank, chat, person, approver):
    rule(when="amount > 500", approvers="finance", count=2)
    fran, finn = (person(name, groups=["finance"], approve="*") for name in ("fran", "finn"))
    ungranted = person("fay", groups=["finance"])
    request = ask(chat, 600)

    assert ungranted.attempt("approve", request).status_code == 404
    for verb in ("approve", "reject"):
        assert approver.attempt(verb, request).status_code == 403
    assert fran.approve(request)["state"] == "pending"
    assert fran.attempt("approve", request).status_code == 409
    assert finn.approve(request)["state"] == "approved"
    assert (chat.states(), bank.paid) == (["succeeded"], [600])


def test_every_rule_in_scope_must_be_met(bank, chat, person):
    rule("Finance", scope="domain:bank", approvers="finance")
    rule("Legal", scope="pay", approvers="legal")
    rule("Elsewhere", scope="pay_atomic", count=9)
    fran = person("fran", groups=["finance"], approve="*")
    lee = person("lee", groups=["legal"], approve="pay")
    chat.send(please(payment(), payment(account="b", tool="pay_atomic")))
    request, other = chat.requests()

    standing = standings_of([row(request), row(other)])[row(request).pk]
    assert [need.rule.name for need in standing.needs] == ["Finance", "Legal"]
    assert fran.approve(request)["state"] == "pending"
    assert lee.approve(request)["state"] == "approved"


def test_the_requester_approves_only_where_every_matching_rule_plainly_allows(bank, person):
    rule("Small", "amount <= 50", allow_self=True)
    rule("Watched", "account == watched")
    alone = person("alone", use="*", approve="*")
    wanted = [payment(50), payment(51, "b"), payment(-900, "c"), payment(5, "watched")]
    requests = alone.chat().send(please(*wanted))["tool_calls"]

    too_few = [standing_of(row(request)).has_too_few_eligible for request in requests]
    statuses = [alone.attempt("approve", request).status_code for request in requests]

    assert (too_few, statuses) == ([False, True, True, True], [200, 403, 403, 403])


def test_allow_self_gives_no_approve_grant(bank, chat, agent):
    rule(allow_self=True)

    assert agent.attempt("approve", ask(chat)).status_code == 403


def test_no_spelling_of_a_large_amount_dodges_its_rule(bank, chat, approver):
    @tool(domain="bank")
    def wire(amount: str | float | None) -> None: ...

    rule(when="amount > 500", count=2)
    spellings = ["900", -900, "-900", "NaN", "Infinity", "1e999", 1e308, "$900", "９００", None]
    chat.send(please(*(("wire", {"amount": each}) for each in spellings)))

    # "-900" repeats -900.
    assert [approver.approve(each)["state"] for each in chat.requests()] == ["pending"] * 9


def test_a_rule_reads_the_tools_fact_before_the_models_argument(bank, chat):
    rule("Large", "amount > 500")
    bank.facts = {"amount": 900}

    assert rules_of(ask(chat, 5)) == ["Large"]


def test_a_split_payment_meets_the_tier_of_its_sum(bank, agent, approver):
    rule("Large", "amount > 500", sum_over=DAY, count=2)
    approver.wait_for(approver.approve(ask(agent.chat(), 300)), "succeeded")
    chat = agent.chat()

    chat.send(please(payment(400, "b"), payment(400, tool="pay_atomic"), payment(200)))
    assert [rules_of(request) for request in chat.requests()] == [[], [], []]

    ask(agent.chat(), "-0.01")
    assert approver.approve(chat.requests()[-1])["state"] == "pending"


def test_a_sum_counts_what_took_effect_in_its_window_or_still_may(bank, agent):
    rule("Day", "amount > 500", sum_over=DAY)
    rule("Week", "amount > 500", sum_over=7 * DAY)
    first, second = ask(agent.chat(), -300), ask(agent.chat(), 301)
    backdate(first, 30 * DAY, field="created_at")

    def matched(state, days=None):
        # The sweep leaves these alone, since they have no lease.
        Call.objects.filter(pk=first["id"]).update(state=state, finished_at=None)
        if days is not None:
            backdate(first, days * DAY + timedelta(minutes=1), field="finished_at")
        return rules_of(second)

    for state in ("pending", "approved", "running"):
        assert matched(state) == ["Day", "Week"]
    assert matched("unknown", 9) == matched("succeeded", 0) == ["Day", "Week"]
    assert (matched("succeeded", 1), matched("succeeded", 7)) == (["Week"], [])
    for state in ("failed", "rejected", "withdrawn", "expired", "refused"):
        assert matched(state, 0) == []


def test_a_sum_with_an_unreadable_part_is_doubtful(bank, agent):
    rule("Large", "total > 500", sum_over=DAY)
    ask(agent.chat(), 1)
    bank.facts = {"total": 1}

    [need] = standing_of(row(ask(agent.chat(), 2))).needs

    assert (need.rule.name, need.doubtful) == ("Large", True)


@pytest.mark.parametrize("loss", ["grant", "deny", "group", "account"])
def test_a_vote_counts_only_while_its_voter_is_eligible(loss, bank, chat, person, group):
    rule(approvers="finance", count=2)
    fran, finn = (person(name, groups=["finance"], approve="*") for name in ("fran", "finn"))
    request = fran.approve(ask(chat))
    assert not standing_of(row(request)).has_too_few_eligible

    {
        "grant": Grant.objects.filter(user=fran.user).delete,
        "deny": lambda: [
            fran.user.groups.add(group("barred")),
            Grant.objects.create(group=group("barred"), scope="domain:bank", can="deny"),
        ],
        "group": fran.user.groups.clear,
        "account": lambda: type(fran.user).objects.filter(pk=fran.user.pk).update(is_active=False),
    }[loss]()

    assert finn.approve(request)["state"] == "pending"
    assert standing_of(row(request)).has_too_few_eligible


def test_a_loosened_rule_releases_nothing_until_a_voter_confirms(bank, chat, approver):
    strict = rule(count=2)
    request = approver.approve(ask(chat))

    strict.delete()

    assert chat.states() == ["pending"]
    assert approver.approve(request)["state"] == "approved"


def test_an_equal_request_from_another_conversation_is_flagged(bank, agent, approver):
    first, rejected, _ = (ask(agent.chat(), amount) for amount in (5, 5, 6))
    approver.reject(rejected)
    second = row(ask(agent.chat(), "5.00"))

    assert equal_requests([second]) == {second.pk: [row(first)]}


def test_standings_take_the_same_queries_for_one_request_or_many(bank, chat, person):
    rule("Large", "amount > 5", sum_over=DAY, approvers="finance", escalate_to="managers")
    fran = person("fran", groups=["finance"], approve="*")
    chat.send(please(*(payment(n, f"account {n % 5}") for n in range(8))))
    requests, counts = list(Call.objects.order_by("position")), []

    for some in (requests[:1], requests):
        with CaptureQueriesContext(connection) as queries:
            standings = standings_of(some)
            assert all(each.may_approve(fran.user.pk) for each in standings.values())
        counts.append(len(queries))

    assert counts[0] == counts[1]
    matched = [bool(each.needs[0].rule) for each in standings.values()]
    assert matched == [False, True, True, False, False, False, True, True]
