import pytest


def decide(client, verb, call, **fields):
    return client.post(f"/requests/{call['id']}/{verb}", {"revision": call["revision"], **fields})


@pytest.mark.parametrize(
    "verb", ["approve", "reject", "edit", "accept", "withdraw", "settle", "dismiss"]
)
def test_a_stranger_can_decide_nothing(ask, agent, strangers, verb):
    call = ask()
    assert decide(strangers, verb, call).status_code == 404
    assert agent.call(call)["state"] == "pending"


def test_a_requester_cannot_approve_but_can_withdraw(ask, hers, his):
    call = ask()
    assert his.get(f"/requests/{call['id']}/approve").status_code == 405
    refused = decide(hers, "approve", call)
    assert refused.status_code == 403 and "cannot decide your own" in refused.text
    assert "Withdrawn" in decide(hers, "withdraw", call).text


def test_whoever_loses_a_race_gets_the_card_as_it_is_now(ask, approver, his, paid):
    call = ask()
    approver.reject(call, "Too much")
    late = decide(his, "approve", call)
    assert late.status_code == 409 and "Too much" in late.text and not paid


def test_a_new_revision_is_approved_only_with_its_change_acknowledged(ask, agent, his, paid):
    first = ask(to="ann")
    second = agent.edit(first, amount="900")
    stale = decide(his, "approve", first)
    assert stale.status_code == 409 and "<del>10</del> → <ins>900</ins>" in stale.text
    assert decide(his, "approve", second, acknowledged=f"{first['id']}:1").status_code == 422
    decide(his, "approve", second, acknowledged=f"{first['id']}:2")
    agent.wait_for(first, "succeeded")
    assert paid == [("ann", "900", "")]


def test_an_edit_that_replaced_another_is_accepted_only_once_read(ask, approver, hers, paid):
    call = approver.edit(approver.edit(ask(to="ann"), amount="5"), amount="900")
    assert decide(hers, "accept", call).status_code == 422
    decide(hers, "accept", call, acknowledged=f"{call['id']}:3")
    approver.wait_for(call, "succeeded")
    assert paid == [("ann", "900", "")]


def test_several_are_each_decided_on_the_revision_that_was_shown(ask, agent, his, paid):
    same, changed = ask(to="ann"), ask(to="bob")
    agent.edit(changed, amount="900")
    selected = [f"{call['id']}:1" for call in (same, changed)]
    response = his.post("/approvals/decide", {"decision": "approve", "selected": selected})
    assert response.status_code == 409
    assert "1 of 2 requests.\nPay $900 to bob: This request has changed" in response.text
    agent.wait_for(same, "succeeded")
    assert paid == [("ann", "10", "")]


@pytest.mark.parametrize("selected", [[], ["nonsense"], ["a:1"], ["a:b:c"]])
def test_a_selection_that_makes_no_sense_is_declined(his, selected):
    fields = {"decision": "approve", "selected": selected}
    assert his.post("/approvals/decide", fields).status_code == 422
