from datetime import timedelta
from typing import Annotated

from django.utils import timezone
from pydantic import AfterValidator

from agentweb import Preview, ToolError, tool
from agentweb.models import AuditEntry, Grant
from tests.support.bank import ask, payment, please, row, rule

pytest_plugins = ["tests.support.bank"]


def test_an_approvers_edit_carries_her_vote_and_waits_for_the_requester(
    bank, model, chat, agent, approver, person
):
    edited = approver.edit(ask(chat, 90), amount="40")
    assert (edited["state"], edited["revision"], edited["awaits_requester"]) == ("pending", 2, True)
    assert edited["preview"]["title"] == "Pay 40 to a"
    assert approver.attempt("approve", edited).status_code == 409
    assert approver.attempt("accept", edited).status_code == 403

    assert agent.accept(edited)["state"] == "approved"

    assert (chat.states(), bank.paid) == (["succeeded"], [40])
    told = model.last_results()[0].text
    assert "A person changed your arguments" in told and '"amount": "40"' in told
    assert AuditEntry.objects.get(kind="request.approved").actor == str(approver.user.pk)
    [revision] = row(edited).revisions.all()
    assert revision.changes == [
        {"kind": "argument", "name": "amount", "before": "90", "after": "40"}
    ]


def test_no_number_of_votes_releases_an_edit_that_is_not_accepted(bank, chat, approver, person):
    edited = approver.edit(ask(chat), account="mine")

    assert person("friend", approve="*").approve(edited)["state"] == "pending"


def test_accepting_is_not_a_vote(bank, person, approver):
    rule(count=2, allow_self=True)
    both = person("both", use="*", approve="*")
    edited = approver.edit(ask(both.chat()), amount=4)

    assert both.accept(edited)["state"] == "pending"
    assert both.attempt("accept", edited).status_code == 409
    assert both.approve(edited)["state"] == "approved"


def test_the_requesters_edit_voids_the_votes_and_casts_none(bank, person, approver):
    rule(count=2, allow_self=True)
    both = person("both", use="*", approve="*")
    edited = both.edit(approver.approve(ask(both.chat())), amount=6)

    assert not edited["awaits_requester"]
    assert person("other", approve="*").approve(edited)["state"] == "pending"


def test_a_stale_revision_takes_no_decision(bank, chat, agent, approver):
    seen = ask(chat)
    approver.edit(seen, amount=5000)

    attempts = [
        approver.attempt("approve", seen),
        approver.attempt("reject", seen),
        agent.attempt("edit", seen, arguments=seen["arguments"]),
        agent.attempt("accept", seen),
    ]

    assert {(each.status_code, "revision 2" in each.text) for each in attempts} == {(409, True)}


def test_an_edit_is_matched_against_the_rules_afresh(bank, chat, agent, approver):
    rule(when="amount > 500", approvers="finance", expires_after=timedelta(hours=1))

    edited = approver.edit(ask(chat), amount=900)

    assert agent.accept(edited)["state"] == "pending"
    assert not row(edited).votes.exists()
    assert row(edited).expires_at <= timezone.now() + timedelta(hours=1)
    # Nor can she bring a request that is above her back down to her own level.
    assert approver.attempt("edit", edited, arguments=payment(5)[1]).status_code == 403


def test_a_bad_edit_names_its_cause_and_changes_nothing(bank, chat, agent):
    def fussy(amount):
        return {1: 1, 2: 2, 3: 3}[amount]

    @tool(domain="bank")
    def wire(amount: Annotated[int, AfterValidator(fussy)]) -> None: ...

    @wire.preview
    def preview(amount: int) -> Preview:
        if amount == 3:
            raise ToolError("More than remains.")
        return Preview("Wire")

    chat.send(please(("wire", {"amount": 1}), ("wire", {"amount": 2})))
    request, other = chat.requests()

    for arguments, cause in [
        ({"amount": 1}, "unchanged"),
        ({"amount": 2}, f"repeat request {other['id']}"),
        ({"amount": 3}, "More than remains."),
        ({"amount": 4}, "unexpected error (reference"),
        ({"amount": "many"}, "amount: "),
        ({"amount": 1, "extra": 1}, "extra: "),
        ({}, "amount: Field required"),
    ]:
        refusal = agent.attempt("edit", request, arguments=arguments)
        assert (refusal.status_code, cause in refusal.text) == (422, True), refusal.text
    assert agent.call(request) == request


def test_an_edit_from_one_to_true_is_a_change(bank, chat, agent):
    @tool(domain="bank")
    def configure(options: dict[str, list[bool | int]]) -> None: ...

    chat.send(please(("configure", {"options": {"limit": [1]}})))

    assert agent.edit(chat.only_request(), options={"limit": [True]})["revision"] == 2


def test_an_edit_runs_no_preview_for_those_who_may_not_make_it(bank, chat, agent, approver):
    @tool(domain="bank")
    def wire(amount: int) -> None: ...

    previewed = []
    wire.preview(lambda amount: previewed.append(amount) or Preview("Wire"))
    rule(approvers="finance")
    chat.send(please(("wire", {"amount": 1})))
    request = chat.only_request()

    assert approver.attempt("edit", request, arguments={"amount": 2}).status_code == 403
    Grant.objects.filter(user=agent.user).delete()
    assert agent.attempt("edit", request, arguments={"amount": 3}).status_code == 409
    assert previewed == [1]


def test_an_edit_loses_to_an_approval_that_lands_during_its_preview(bank, chat, agent, approver):
    wired = []

    @tool(domain="bank")
    def wire(amount: int) -> None:
        wired.append(amount)

    @wire.preview
    def preview(amount: int) -> Preview:
        if amount == 999:
            approver.wait_for(approver.approve(request), "succeeded")
        return Preview("Wire")

    chat.send(please(("wire", {"amount": 1})))
    request = chat.only_request()

    assert agent.attempt("edit", request, arguments={"amount": 999}).status_code == 409
    assert (chat.states(), wired) == (["succeeded"], [1])
