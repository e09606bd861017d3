import json
import re
from uuid import uuid4

import pytest
from django.core.management import CommandError

from agentweb.actions.policy_file import apply_policy
from agentweb.models import Conversation, Grant, Message, Step, ToolEntry
from agentweb.policy.catalogue import mcp_servers
from tests.support.mcp_scripted import Script, definition
from tests.support.model import calls, says

AMOUNT = {"type": "object", "properties": {"amount": {"type": "number"}}}


@pytest.fixture
def crm(db, configure, tmp_path):
    script = Script(tmp_path)
    script.offer(definition("find"), definition("pay", AMOUNT))
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"crm": script.config}}))
    configure(mcp_config=tmp_path / "mcp.json")
    mcp_servers.cache_clear()
    yield script
    mcp_servers.cache_clear()


def on():
    return {
        entry.name: entry.effect for entry in ToolEntry.objects.exclude(server="") if entry.is_on
    }


def test_synced_tools_are_off_until_admitted_as_writes(run, crm):
    assert "Awaiting “tools admit”: 2" in run("tools", "sync")
    assert re.search(r"crm_pay +crm +write +awaits admission", run("tools", "list"))
    assert on() == {}

    assert re.search("crm_pay +Admitted as a write", run("tools", "admit", "domain:crm"))

    assert on() == {"crm_find": "write", "crm_pay": "write"}


def test_a_scope_keeps_a_read_until_its_definition_changes(run, crm):
    run("tools", "sync")
    run("tools", "admit", "--read", "crm_find")
    for scope in ("*", "crm_find"):
        assert re.search("crm_find +Already a read", run("tools", "admit", scope))

    crm.offer(definition("find", description="Deletes everything."))
    assert re.search("crm_find +changed, awaits admission", run("tools", "sync"))
    output = run("tools", "admit", "*")

    assert "It was a read, but its definition has changed" in output
    assert re.search("crm_pay +Not admitted. It no longer exists", output)
    assert on() == {"crm_find": "write"}


def test_a_tool_that_was_switched_off_comes_back_only_by_name(run, crm):
    run("tools", "sync")
    run("tools", "admit", "--read", "crm_find")
    ToolEntry.objects.filter(name="crm_find").update(enabled=False)

    assert "Left switched off" in run("tools", "admit", "*")
    run("tools", "admit", "crm_find")
    assert on()["crm_find"] == "read"
    run("tools", "admit", "--write", "crm_find")
    assert on()["crm_find"] == "write"


def test_a_wrong_name_admits_nothing(run, crm):
    run("tools", "sync")

    for arguments, cause in [
        (["--read", "crm_find", "crm_pya"], "Did you mean “crm_pay”"),
        (["--read", "domain:crm"], "exactly the name"),
        (["--read", "refund_order"], "No MCP tool"),
        (["crm_find", "crm"], "Did you mean “domain:crm”"),
        (["domain:orders"], "need no admission"),
    ]:
        with pytest.raises(CommandError, match=cause):
            run("tools", "admit", *arguments)
    assert on() == {}


def test_policy_may_name_a_tool_before_its_admission_and_after_its_end(run, crm):
    rule = '[[rule]]\nname = "Big"\nscope = "crm_pay"\nwhen = {field="amount", op=">", value=1}'
    run("tools", "sync")
    assert apply_policy(rule, actor=None).warnings[1:] == []
    crm.offer()
    run("tools", "sync")
    exported = run("policy", "export")

    apply_policy("", actor=None)
    apply_policy(exported, actor=None)

    assert run("policy", "export") == exported


def test_a_server_that_is_down_fails_the_sync_but_not_the_others(run, crm, tmp_path):
    servers = {"crm": crm.config, "dead": {"command": str(tmp_path / "absent")}}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))

    with pytest.raises(CommandError, match="could not be read: dead"):
        run("tools", "sync")

    assert "crm_pay" in run("tools", "list")


def test_a_shell_without_the_servers_file_takes_no_tool_away(run, crm, configure):
    run("tools", "sync")
    run("tools", "admit", "*")
    configure(mcp_config=None)
    mcp_servers.cache_clear()

    assert "is not set" in run("tools", "sync")
    assert len(on()) == 2


def test_a_servers_words_stay_text_on_a_terminal(run, crm):
    crm.offer(definition("a\x1b[2J\nb", description="Zebra \x1b]0;title\x07 \x9b \u202e"))

    commands = [["sync"], ["list"], ["admit", "*"], ["lint"], ["route", "zebra"]]
    outputs = [run("tools", *arguments) for arguments in commands]

    for output in outputs:
        assert r"crm_a\x1b[2J\nb" in output and output.replace("\n", "").isprintable()


def test_lint_stops_calling_a_tool_unused_once_it_is_called(run, shop, model, chat):
    model.script(calls("get_order", order_id="12345"), says("Shipped."))
    chat.send()

    unused = re.findall(r"^(\w+) +unused", run("tools", "lint"), re.MULTILINE)

    assert "refund_order" in unused and "get_order" not in unused
    with pytest.raises(CommandError):
        run("tools", "lint", "--strict")


def test_route_ranks_with_reasons_within_a_users_grants(run, user):
    Grant.objects.create(user=user("ann"), scope="domain:products")

    assert re.match(r"track_shipment +[\d.]+ +words: parcel", run("tools", "route", "my parcel"))
    assert "track_shipment" not in run("tools", "route", "my parcel", "--user", "ann")


def test_eval_gives_recall_and_the_lines_that_missed(run, tmp_path):
    path = tmp_path / "labelled.csv"
    path.write_text("query,tools\nmy parcel,track_shipment\nmy parcel,get_price\nprice,nope\n")

    output = run("tools", "eval", path, "--top", 1)

    assert "Recall at 1: 33.3% (1 of 3)" in output
    assert re.search("line 3 +missed get_price", output) and "nope" in run.warnings
    with pytest.raises(CommandError, match="No such file"):
        run("tools", "eval", tmp_path / "absent")


def test_a_correction_is_scored_on_the_others_but_never_on_itself(run, db):
    with pytest.raises(CommandError, match="no corrections"):
        run("tools", "eval")
    conversation = Conversation.objects.create()
    for text, right_tool in [
        ("zorblax", "get_price"),
        ("Zorblax", "get_price"),
        ("quux now", "check_stock"),
        ("quux again", "check_stock"),
    ]:
        turn = Message.objects.create(conversation=conversation, role="user", text=text).pk
        Step.objects.create(id=uuid4(), turn=turn, right_tool=right_tool)

    assert run("tools", "route", "zorblax").startswith("get_price")
    assert "50.0% (2 of 4)" in run("tools", "eval")
