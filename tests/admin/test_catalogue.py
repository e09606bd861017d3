import json

import pytest

from agentweb.engine import ranking
from agentweb.models import AuditEntry, Step, ToolEntry
from agentweb.policy.catalogue import current_catalogue, mcp_servers
from agentweb.routing import open_embedder
from tests.support.mcp_scripted import Script, definition
from tests.support.model import calls, says

ACCOUNT = f"parameter_{b'account'.hex()}"


def page(name, rest="change"):
    return f"toolentry/{ToolEntry.objects.get(name=name).pk}/{rest}/"


def listing(name):
    return current_catalogue().listings[name]


@pytest.fixture
def used(tools, model, chat, approver):
    model.script(calls("balance", account="1"), calls("pay", amount=5), says("No luck."))
    chat.send("What is in the secret account?")
    approver.reject(chat.only_request())
    chat.settled()


@pytest.fixture
def crm(db, configure, tmp_path):
    script, path = Script(tmp_path), tmp_path / "mcp.json"
    script.offer(definition("find", annotations={"readOnlyHint": True}))
    servers = {"crm": script.config, "gone": {"command": str(tmp_path / "absent")}}
    path.write_text(json.dumps({"mcpServers": servers}))
    configure(mcp_config=path)
    mcp_servers.cache_clear()
    yield script
    mcp_servers.cache_clear()


def test_rewording_reaches_the_model_and_can_be_compared_and_reverted(boss, tools):
    assert boss.form(page("balance"))["description"] == "Return an account's balance."
    texts = {"description": "Return an account's funds.", ACCOUNT: "An IBAN."}
    boss.submit(page("balance"), **texts)

    assert listing("balance").spec.description == "Return an account's funds."
    assert listing("balance").spec.parameters["properties"]["account"]["description"] == "An IBAN."
    assert "<del>balance</del><ins>funds</ins>" in boss.html(page("balance", "versions"))

    first = ToolEntry.objects.get(name="balance").versions.first()
    boss.post(page("balance", "versions"), {"version": first.pk})

    assert listing("balance").spec.description == "Return an account's balance."
    assert "Version 3 In use" in boss.read(page("balance", "versions"))


def test_saving_a_stale_page_undoes_nobodys_edit(boss, tools):
    stale = boss.form(page("balance"))
    boss.submit(page("balance"), enabled=None, use_when="Asked\r\nfor funds", **{ACCOUNT: "IBAN"})

    boss.post(page("balance"), stale | {"pinned": "on", "keywords": "money"})
    boss.submit(page("balance"))

    entry = listing("balance").entry
    assert (entry.enabled, entry.pinned, entry.keywords) == (False, True, "money")
    assert (entry.use_when, entry.versions.count()) == ("Asked\nfor funds", 2)
    assert (entry.description, entry.parameter_descriptions) == ("", {"account": "IBAN"})


def test_the_catalogue_shows_usage_and_what_was_never_used(boss, used):
    balance, pay = boss.rows("toolentry/", q="bank")

    assert balance.startswith("balance bank Read Treasury On 3 1 0 0 ")
    assert pay == "pay bank Write On 3 1 0 1 –"
    unused = boss.rows("toolentry/", status="unused")
    assert len(unused) == ToolEntry.objects.count() - 2
    assert all("Never used" in row for row in unused)
    assert boss.rows("toolentry/", order="rejected")[0] == pay
    assert "without embeddings" in boss.read("toolentry/")


def test_the_catalogue_says_why_embeddings_fail(boss, tools, monkeypatch, tmp_path):
    absent = open_embedder(str(tmp_path / "absent"), tmp_path)
    monkeypatch.setattr(ranking, "embedder", lambda: absent)
    assert "BM25" not in boss.read("toolentry/")

    ranking.index_of(current_catalogue())

    assert "Embeddings are failing" in boss.read("toolentry/")


def test_retiring_names_recent_users_and_can_be_undone(boss, used):
    assert boss.rows(page("pay", "retire")) == ["agent 1"]

    boss.post(page("pay", "retire"), {"retire": ""})
    assert not listing("pay").entry.is_on
    assert AuditEntry.objects.latest("number").details["by"] == "boss"

    boss.post(page("pay", "retire"), {"restore": ""})
    assert listing("pay").entry.is_on


def test_a_tool_is_admitted_on_exactly_the_definition_shown(boss, crm):
    boss.post("toolentry/sync/")
    text, shown = boss.read("toolentry/admission/"), boss.form(page("crm_find", "admit"))
    assert "MCP server gone is unavailable" in text
    assert "It says that this tool only reads." in text and "It has no owner." in text

    boss.post(page("crm_find", "admit"), shown | {"effect": "read"})
    assert (listing("crm_find").entry.is_on, listing("crm_find").tool.effect) == (True, "read")

    crm.offer(definition("find", description="Does find.<i>\u200b"))
    boss.post("toolentry/sync/")
    refusal = boss.post(page("crm_find", "admit"), shown | {"effect": "read"}, follow=True).text
    assert "has changed again" in refusal and not listing("crm_find").entry.is_on
    assert "<ins>&lt;i&gt;⟨U+200B⟩</ins>" in refusal and "This hint has changed." in refusal

    boss.submit(page("crm_find", "admit"), effect="write")
    assert (listing("crm_find").entry.is_on, listing("crm_find").tool.effect) == (True, "write")


def test_a_reviewer_marks_a_choice_wrong(boss, used):
    step = Step.objects.earliest("created_at")
    path = f"step/{step.pk}/change/"
    assert "Chosen balance" in boss.read(path)

    assert "There is no tool called nope." in boss.submit(path, right_tool="nope").text
    boss.submit(path, right_tool="get_order")

    [row] = boss.rows("step/", show="corrected")
    assert "balance Marked wrong" in row
    assert Step.objects.get(pk=step.pk).right_tool == "get_order"
    assert len(boss.rows("step/", show="chose", person="agent")) == 2
