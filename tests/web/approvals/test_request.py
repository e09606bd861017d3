import re
from datetime import timedelta
from html import unescape

from django.utils.html import strip_tags

from agentweb.models import AuditEntry, Grant, Rule
from tests.support.model import calls, says
from tests.support.people import until


def shown(client, call):
    html = client.get(f"/requests/{call['id']}").text.partition("<main")[2]
    return " ".join(unescape(strip_tags(html.replace("><", "> <"))).split())


def buttons(client, call):
    footer = re.search("<footer.*</footer>|$", client.get(f"/requests/{call['id']}").text, re.S)
    return re.findall(">([^<]+)</button>", footer[0])


def test_a_strangers_request_is_not_found(ask, strangers):
    call = ask()
    for address in ("/requests/{}", "/requests/{}/origin", "/requests/{}/edit", "/calls/{}"):
        assert strangers.get(address.format(call["id"])).status_code == 404


def test_a_card_says_what_each_rule_needs_and_who_can_give_it(ask, person, group, hers, his):
    fran, _ = (person(name, groups=["finance"], approve="*") for name in ("fran", "gus"))
    Rule.objects.create(name="Large", scope="pay", count=2, approvers=group("finance"))
    call = ask()
    assert "Large 0 of 2 from finance can approve: fran, gus" in shown(hers, call)
    assert "expires" in shown(hers, call)
    assert (buttons(hers, call), buttons(his, call)) == (["Edit", "Withdraw"], [])

    fran.approve(call)
    assert "1 of 2 from finance can approve: gus Approved by fran" in shown(hers, call)
    Grant.objects.filter(user=fran.user).delete()
    assert "no longer counts Too few people are eligible" in shown(hers, call)


def test_every_argument_is_shown_whole_with_hidden_characters_marked(ask, his):
    memo = "word " * 2000 + "last\u202e"
    page = shown(his, ask(to="ann", memo=memo))
    assert "To ann Amount 10 Memo word" in page and "word lastU+202E" in page


def test_a_result_that_repeats_a_hidden_character_marks_it_too(ask, approver, his):
    call = ask(to="ann\u202e")
    approver.approve(call)
    call["chat"].settled()
    assert "Paid annU+202E." in shown(his, call)


def test_an_equal_request_from_another_conversation_is_flagged(ask, his):
    first = ask(to="ann")
    assert "An equal request" not in shown(his, first)
    ask(to="ann")
    assert "An equal request was made in another conversation: Pending" in shown(his, first)


def test_an_approver_sees_the_turn_that_led_to_a_request_and_no_other(model, chat, his, paid, shop):
    model.script(calls("get_order", order_id="12346"), says("Earlier answer"))
    chat.send("Earlier question")
    model.script(calls("get_order", order_id="12345"), calls("pay", to="ann", amount="5"))
    earlier, read, request = chat.send("Pay for this order")["tool_calls"]
    page = shown(his, request)
    assert "Pay for this order" in page and "get_order 12345" in page
    assert "Earlier" not in page and "12346" not in page
    assert "Maya" in his.get(f"/calls/{read['id']}").text
    assert his.get(f"/calls/{earlier['id']}").status_code == 404
    assert his.get(f"/requests/{read['id']}").status_code == 404


def test_a_contradicted_settlement_stays_until_it_is_dismissed(late_write, approver, hers, his):
    call, release = late_write
    assert buttons(his, call) == ["Settle"]
    his.post(f"/requests/{call['id']}/settle", {"outcome": "failed", "note": "Not in the ledger"})
    assert "Settled by approver" in shown(his, call)
    assert call["id"] not in his.get("/approvals").text
    release.set()
    until(lambda: "contradicts how this was settled" in his.get("/approvals").text)
    Rule.objects.create(name="Reloads every card", scope="*", expires_after=timedelta(hours=1))
    assert "contradicts how this was settled" in his.get("/approvals").text

    assert (buttons(hers, call), buttons(his, call)) == ([], ["Dismiss the alert"])
    assert hers.post(f"/requests/{call['id']}/dismiss").status_code == 403
    assert call["id"] in his.get("/approvals?show=needs-me").text
    assert his.post(f"/requests/{call['id']}/dismiss").status_code == 200
    assert call["id"] not in his.get("/approvals").text
    assert "Contradicted" in his.get("/approvals/history").text
    assert approver.post(f"tool-calls/{call['id']}/dismiss").status_code == 409
    assert AuditEntry.objects.get(kind="write.alert_dismissed").details["by"] == "approver"
