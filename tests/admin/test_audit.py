import asyncio
import csv
import io
import json
from datetime import timedelta

import pytest
from django.test import AsyncClient
from django.utils import timezone

from agentweb import tool
from agentweb.actions.change import change
from agentweb.actions.summaries import finish_summaries
from agentweb.models import AuditEntry
from tests.support.model import calls, says


@pytest.fixture
def paid(tools, model, chat, approver):
    """An approver lowers a payment, and the requester accepts that."""
    model.script(calls("pay", amount=900, memo="<b>灯罩破损</b>\u202e", pin="7391"), says("Paid."))
    chat.send()
    request = approver.edit(chat.only_request(), amount=400)
    chat.owner.accept(request)
    chat.owner.wait_for(request, "succeeded")
    chat.settled()
    return request


def add_entries(count, **details):
    with change(actor=None) as effects:
        for index in range(count):
            effects.record("token.created", {"name": f"n{index}", **details})


def test_a_timeline_says_who_asked_who_decided_and_what_ran(boss, paid):
    text = boss.read(f"auditentry/call/{paid['id']}/")

    asked, rest = text.split("Who asked")[1].split("Who decided")
    decided, ran = rest.split("Timeline")[0].split("What ran")
    assert "agent" in asked and "amount 900" in asked
    assert "approver" in decided and "revision 2" in decided
    assert "amount 400" in ran
    assert "Paid 400" in text


def test_arguments_stay_text_and_sensitive_ones_are_neither_shown_nor_found(boss, paid):
    page = boss.html(f"auditentry/call/{paid['id']}/")

    assert "&lt;b&gt;灯罩破损&lt;/b&gt;⟨U+202E⟩" in page
    assert ">7391<" not in page and "•••" in page
    assert boss.rows("auditentry/", q="7391") == []


def test_a_sensitive_argument_may_share_its_name_with_a_part_of_the_preview(boss, model, chat):
    @tool(domain="bank", sensitive=["details", "facts"])
    def wire(details: str, facts: str) -> str:
        """Send money."""

    model.script(calls("wire", details="DE89", facts="none"))
    chat.send()

    assert "details ••• facts •••" in boss.read(f"auditentry/call/{chat.only_request()['id']}/")


def test_the_history_is_filtered_by_person_tool_outcome_date_and_words(boss, paid):
    today = timezone.localdate()

    def events(**query):
        response = boss.get("auditentry/", {"tool": "pay", **query})
        return [event.entry.kind for event in response.context["events"]]

    assert events(outcome="succeeded") == ["write.succeeded"]
    assert events(person="approver") == ["request.approved", "request.voted", "request.edited"]
    assert events(q="破损 900", person="agent") == ["request.edited", "request.opened"]
    assert events(q=paid["id"], since=today, until=today)[-1] == "request.opened"
    assert events(since=today + timedelta(1)) == events(until=today - timedelta(1)) == []


@pytest.mark.parametrize(
    ("query", "error"),
    [
        ({"person": "nobody"}, "There is no user called “nobody”."),
        ({"person": "#x"}, "There is no user called “#x”."),
        ({"since": "soon"}, "Enter a valid date."),
        ({"until": "9999-12-31"}, "less than or equal"),
        ({"q": "%%"}, "Search for a word or a number."),
        ({"q": "a\0"}, "Null characters"),
    ],
)
def test_a_wrong_filter_is_named_and_neither_lists_nor_exports(boss, query, error):
    assert error in boss.read("auditentry/", **query)
    assert boss.rows("auditentry/", **query) == []
    assert boss.get("auditentry/export.csv", query).status_code == 302


def test_paging_reaches_each_entry_once(boss):
    add_entries(120)
    seen, query = [], {}

    while query.get("before", "first"):
        page = boss.get("auditentry/", query).context
        seen += [event.entry.number for event in page["events"]]
        query = {"before": page["older"]}

    assert seen == list(AuditEntry.objects.order_by("-number").values_list("number", flat=True))


def test_even_a_superuser_cannot_add_change_or_delete_an_entry(boss):
    for path in ("add/", "1/change/", "1/delete/"):
        assert boss.post(f"auditentry/{path}", {"post": "yes"}).status_code == 403


def test_an_export_holds_the_filtered_list_under_one_heading(boss):
    add_entries(600, colour="red")
    add_entries(600, colour="blue")
    finish_summaries()

    exported = boss.get("auditentry/export.csv", {"q": "red"}).getvalue().decode()

    rows = list(csv.DictReader(io.StringIO(exported)))
    assert [json.loads(row["details"])["name"] for row in rows] == [f"n{n}" for n in range(600)]


def test_under_asgi_an_export_is_sent_chunk_by_chunk(boss, server):
    add_entries(1200)
    client = AsyncClient()
    client.cookies = boss.cookies

    async def download():
        response = await client.get("/admin/agentweb/auditentry/export.jsonl")
        return response.is_async, [chunk async for chunk in response.streaming_content]

    is_async, chunks = server.run(asyncio.wait_for(download(), 30))

    assert is_async and len(chunks) > 2
    assert len(b"".join(chunks).splitlines()) == AuditEntry.objects.count()


def test_deleting_a_user_keeps_her_entries_and_her_name_in_them(boss, paid, agent):
    key, before = agent.user.pk, AuditEntry.objects.count()

    response = boss.post(f"/admin/auth/user/{key}/delete/", {"post": "yes"})

    assert response.status_code == 302
    assert AuditEntry.objects.count() > before
    assert "Who asked agent" in boss.read(f"auditentry/call/{paid['id']}/")
    assert any("Account removed boss" in row for row in boss.rows("auditentry/", person=f"#{key}"))
