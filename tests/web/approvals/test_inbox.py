import re
from datetime import timedelta

from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from agentweb.models import Call, Grant, Rule
from agentweb.web.approvals import board, inbox
from tests.support.sockets import client_of


def payees(client, address="/approvals", **query):
    return re.findall(r"Pay \$\S+ to (\w+)<", client.get(address, query).text)


def test_alarms_come_first_then_what_needs_him_then_the_rest(ask, person, approver, his):
    Rule.objects.create(name="Large", scope="pay", field="amount", op=">", value="99", count=2)
    person("second", approve="*")
    approver.approve(ask(to="voted", amount="100"))
    ask(to="older"), ask(to="newer")
    approver.wait_for(approver.approve(ask(to="unknown", memo="crash")), "unknown")
    assert payees(his) == ["unknown", "older", "newer", "voted"]
    assert payees(his, show="needs-me") == ["unknown", "older", "newer"]
    assert 'id="count">3<' in his.get("/").text


def test_only_requesters_and_approvers_see_a_request(ask, approver, hers, his, strangers):
    approver.reject(ask(to="ended"))
    ask(to="open")
    for address, payee in (("/approvals", "open"), ("/approvals/history", "ended")):
        assert payees(hers, address) == payees(his, address) == [payee]
        assert payees(strangers, address) == []
    Grant.objects.create(user=approver.user, can="deny", scope="pay")
    assert payees(his) == payees(his, "/approvals/history") == []


def test_filters_and_pages_come_from_the_address(ask, approver, his, monkeypatch):
    monkeypatch.setattr(inbox, "CARDS_PER_PAGE", 2)
    calls = [ask(to="ann", memo="Broken LAMP"), ask(to="bob"), ask(to="小明")]
    assert payees(his, q="lamp agent") == ["ann"]
    assert payees(his, page=2) == payees(his, page=99) == ["小明"]
    assert payees(his, tool="refund_order") == payees(his, show="mine") == []
    assert payees(his, page="x", q="\0") == []

    approver.reject(calls[0])
    approver.wait_for(approver.approve(calls[2]), "succeeded")
    assert payees(his, "/approvals/history") == ["小明", "ann"]
    assert payees(his, "/approvals/history", state="rejected") == ["ann"]
    assert payees(his, "/approvals/history", q="小明 agent") == ["小明"]


def test_a_rule_lets_go_when_time_alone_moves_its_sum(ask, approver, his, monkeypatch):
    monkeypatch.setattr(board, "FRESH_SECONDS", 0)
    earlier = approver.wait_for(approver.approve(ask(to="ann", amount="9")), "succeeded")
    over = {"field": "amount", "op": ">", "value": "15", "sum_over": timedelta(days=1)}
    Rule.objects.create(name="Split payments", scope="pay", **over)
    ask(to="ann", amount="8")
    assert "Split payments" in his.get("/approvals").text
    Call.objects.filter(pk=earlier["id"]).update(finished_at=F("finished_at") - timedelta(days=2))
    assert "Split payments" not in his.get("/approvals").text


def test_more_requests_take_no_more_queries_even_with_nothing_remembered(ask, person):
    Rule.objects.create(name="Two", scope="pay", count=2)
    voter = person("voter", approve="*")
    client, counts = client_of(voter.user), set()
    for _ in range(3):
        voter.edit(ask(), amount="5")
        voter.reject(ask())
        client.get("/approvals")
        board._current = None
        with CaptureQueriesContext(connection) as queries:
            assert payees(client) and payees(client, "/approvals/history")
        counts.add(len(queries))
    assert len(counts) == 1
