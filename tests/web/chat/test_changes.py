import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agentweb import tool
from agentweb.models import AuditEntry, Conversation
from tests.support.model import calls, says


def listed(client, **query):
    return re.findall('dir="auto">(.*?)<', client.get("/conversations", query).text)


def test_search_finds_her_own_titles_and_messages_even_when_archived(model, chat, hers, strangers):
    model.script(says("The 台灯 is in stock."))
    chat.send("About a lamp")
    hers.post(f"/conversations/{chat.id}/rename", {"title": "Lighting"})
    hers.post(f"/conversations/{chat.id}/archive", {"archived": "yes"})
    assert listed(hers) == []
    for query in ({"archived": ""}, {"search": "LIGHT"}, {"search": "台灯"}):
        assert listed(hers, **query) == ["Lighting"]
        assert listed(strangers, **query) == []
    assert listed(hers, search="%") == listed(hers, search="\0", start="-1") == []


def test_the_list_is_paged_and_searched_in_a_fixed_number_of_queries(agent, hers):
    counts = []
    for more in (1, 49):
        rows = [Conversation(owner=agent.user, title="Lamp") for _ in range(more)]
        Conversation.objects.bulk_create(rows)
        with CaptureQueriesContext(connection) as queries:
            first = listed(hers, search="lamp")
        counts.append(len(queries))
    assert counts[0] == counts[1]
    assert (len(first), len(listed(hers, search="lamp", start=40))) == (40, 10)


@pytest.mark.parametrize("title", ["", " ", "x" * 201])
def test_a_bad_title_is_declined_with_the_cause(chat, hers, title):
    response = hers.post(f"/conversations/{chat.id}/rename", {"title": title})
    assert (response.status_code, response.text) == (422, "A title holds from 1 to 200 characters.")


def test_deleting_withdraws_its_requests_and_keeps_the_audit_trail(ask, agent, hers, his):
    call = ask("A private matter")
    assert hers.post(f"/conversations/{call['chat'].id}/delete")["HX-Redirect"] == "/"
    assert hers.get(f"/conversations/{call['chat'].id}").status_code == 404
    page = his.get(f"/requests/{call['id']}").text
    assert "It was withdrawn" in page and "A private matter" not in page
    assert AuditEntry.objects.filter(call=call["id"], kind="request.opened").exists()


def test_an_export_holds_messages_and_calls_with_sensitive_values_masked(model, chat, hers):
    @tool(effect="read", domain="cards", sensitive=["number"])
    def check_card(number: str) -> str:
        """Check a card."""
        return f"``` {number} is valid"

    model.script(calls("check_card", number="4242-1111"), says("It is **valid**."))
    chat.send("Check 4242-1111")
    exported = hers.get(f"/conversations/{chat.id}/export")
    assert "4242" not in exported.text + exported["Content-Disposition"]
    assert "````\ncheck_card" in exported.text
    assert exported.text.endswith("## Assistant\n\nIt is **valid**.\n")


def test_deleting_a_conversation_gives_back_none_of_the_minutes_messages(
    model, agent, hers, configure
):
    configure(messages_per_minute=3)
    model.respond_with(lambda request: says("Hello."))
    first, second = agent.chat(), agent.chat()
    first.send(), first.send()

    hers.post(f"/conversations/{first.id}/delete")

    assert [second.post("Hello").status_code for _ in range(2)] == [202, 429]
    Conversation.objects.update(updated_at=timezone.now() - timedelta(minutes=1))
    assert second.post("Hello").status_code == 202
