import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agentweb import tool
from agentweb.web.chat import thread
from tests.support.model import breaks_off, calls, says, together


@pytest.mark.parametrize(
    ("method", "suffix"),
    [
        *(("get", suffix) for suffix in ("", "/earlier", "/export")),
        *(("post", suffix) for suffix in ("/rename", "/archive", "/delete", "/attachments")),
    ],
)
def test_someone_elses_conversation_is_not_found(chat, strangers, method, suffix):
    assert getattr(strangers, method)(f"/conversations/{chat.id}{suffix}").status_code == 404


def test_reasoning_is_folded_and_a_broken_answer_is_marked_with_a_retry(model, chat, hers):
    model.script(says("Yes.", reasoning="Let me think"), breaks_off(says("One two three four")))
    chat.send()
    chat.send()
    page = hers.get(f"/conversations/{chat.id}").text
    assert re.search('class="reasoning"><summary>Reasoning</summary><p>Let me think', page)
    assert "This answer was cut off." in page and "broke off" in page
    assert '<button id="retry">' in page


def test_a_request_that_ends_later_leaves_a_notice(ask, approver, hers):
    call = ask()
    call["chat"].send("Anything else?")
    approver.reject(call)
    call["chat"].settled()
    assert "An earlier request has ended" in hers.get(f"/conversations/{call['chat'].id}").text


def test_earlier_pages_hold_every_message_once(model, chat, hers, monkeypatch):
    monkeypatch.setattr(thread, "PAGE_OF_MESSAGES", 3)
    model.respond_with(lambda request: says("Fine."))
    for number in range(4):
        chat.send(f"Question {number}")
    pages = [hers.get(f"/conversations/{chat.id}").text]
    while earlier := re.search(r'id="earlier".*?hx-get="(.*?)"', pages[0]):
        pages.insert(0, hers.get(earlier[1]).text)
    assert len(pages) == 3
    assert re.findall(r'<p dir="auto">Question (\d)', "".join(pages)) == list("0123")


def test_a_longer_conversation_takes_no_more_queries(model, chat, hers, paid, shop):
    def queries_after_a_turn(payee):
        read = calls("get_order", order_id="12345")
        model.script(together(read, calls("pay", to=payee, amount="1")))
        chat.send()
        hers.get("/")
        with CaptureQueriesContext(connection) as queries:
            assert payee in hers.get(f"/conversations/{chat.id}").text
        return len(queries)

    assert len({queries_after_a_turn(payee) for payee in ("ann", "bob", "cyd")}) == 1


def test_a_reads_details_are_its_owners_and_say_when_the_result_was_cut(
    configure, model, chat, hers, his
):
    @tool(effect="read", domain="files")
    def read_all() -> str:
        """Read."""
        return "x" * 150 + "end"

    configure(result_characters=100)
    model.script(calls("read_all"), says("Done."))
    [call] = chat.send()["tool_calls"]
    details = hers.get(f"/calls/{call['id']}").text
    assert "xend" in details and "first 100 of its 153" in details
    assert his.get(f"/calls/{call['id']}").status_code == 404
