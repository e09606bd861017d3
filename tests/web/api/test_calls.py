import pytest

from tests.support.model import calls, says, together


@pytest.fixture
def refund(model, chat, shop):
    model.script(
        together(
            calls("get_order", order_id="12345"), calls("refund_order", order_id="12345", amount=5)
        )
    )
    model.respond_with(lambda request: says("Ok."))
    chat.send()
    return chat.only_request()


def test_a_request_shows_every_argument_with_defaults_filled_in(refund, approver):
    assert approver.calls("pending") == [refund]
    assert refund["arguments"] == {"order_id": "12345", "amount": "5", "reason": ""}
    assert (refund["revision"], refund["result"]) == (1, None)


@pytest.mark.parametrize(
    "grants",
    [{}, {"use": "*"}, {"approve": "send_email"}, {"approve": "*", "deny": "refund_order"}],
    ids=str,
)
def test_without_an_approve_grant_a_request_is_absent(grants, refund, person):
    other = person("other", admin=True, **grants)

    assert other.get("tool-calls").json() == {"items": [], "count": 0}
    assert other.get(f"tool-calls/{refund['id']}").status_code == 404
    for verb in ("approve", "reject", "accept", "withdraw"):
        assert other.attempt(verb, refund).status_code == 404


def test_an_approver_lists_requests_but_not_other_peoples_reads(refund, agent, approver):
    assert agent.get("tool-calls").json()["count"] == 2
    assert [call["id"] for call in approver.get("tool-calls").json()["items"]] == [refund["id"]]


def test_the_list_is_paged(refund, agent):
    pages = [agent.get(f"tool-calls?limit=1&offset={n}").json() for n in range(3)]

    assert [len(page["items"]) for page in pages] == [1, 1, 0]
    assert pages[0]["items"] != pages[1]["items"]
    assert agent.get("tool-calls?state=nonsense").status_code == 422


def test_each_refusal_has_its_status(refund, agent, approver):
    assert agent.attempt("approve", refund).status_code == 403
    assert approver.attempt("withdraw", refund).status_code == 403
    assert approver.attempt("approve", refund, revision=2).status_code == 409
    assert approver.attempt("approve", refund, revision=10**30).status_code == 409
    assert approver.attempt("approve", refund, revision=True).status_code == 422
    assert approver.attempt("reject", refund, reason="x" * 2001).status_code == 413
    assert approver.attempt("edit", refund, arguments={"order_id": "12345"}).status_code == 422
    assert approver.attempt("settle", refund, outcome="succeeded").status_code == 409
    assert approver.attempt("approve", refund).status_code == 200
    assert approver.attempt("approve", refund).status_code == 409
