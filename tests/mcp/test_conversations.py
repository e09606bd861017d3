"""From the mcpServers file, through admission, to a conversation."""

import json

import pytest

from agentweb.actions.catalogue import admit_tool
from agentweb.engine.catalogue import sync_servers
from agentweb.models import ToolEntry
from agentweb.policy.catalogue import mcp_servers
from agentweb.toolkit.definition import digest
from tests.support.mcp_scripted import definition
from tests.support.model import calls, says

FOUND = {"content": [{"type": "text", "text": "Found"}]}


@pytest.fixture
def admit(server, script, configure, tmp_path):
    path = tmp_path / "mcp.json"
    path.write_text(json.dumps({"mcpServers": {"crm": script.config | {"timeout": 2}}}))
    configure(mcp_config=path)
    mcp_servers.cache_clear()

    def admit(*names, as_read=False):
        assert server.run(sync_servers()) == []
        for name in names:
            admit_tool(ToolEntry.objects.get(name=name), as_read=as_read, actor=None)

    yield admit
    server.run(mcp_servers().close())
    mcp_servers.cache_clear()


def test_a_tool_is_off_until_admitted_whatever_its_server_hints(admit, script, model, chat):
    script.offer(definition("act", annotations={"readOnlyHint": True}))
    admit()
    model.script(calls("crm_act"), says("I cannot."), calls("crm_act"))
    chat.send()

    admit("crm_act")
    chat.send()

    assert (chat.states(), script.calls()) == (["refused", "pending"], [])


def test_an_awkward_read_works_under_its_catalogue_name(admit, script, model, chat, protocol):
    script.offer(definition("people.find", {"anyOf": [{"required": ["reply"]}]}))
    admit("crm_people.find", as_read=True)
    wire_name = f"crm_people_find_{digest('crm_people.find')[:8]}"
    model.script(calls(wire_name, reply=FOUND), says("There."))

    chat.send()

    assert [(call["tool"], call["state"]) for call in chat.calls()] == [
        ("crm_people.find", "succeeded")
    ]
    assert model.last_results()[0].text == "Found"


@pytest.mark.parametrize(
    ("arguments", "state"),
    [
        ({"reply": FOUND}, "succeeded"),
        ({"reply": FOUND | {"isError": True}}, "failed"),
        ({"do": "die"}, "unknown"),
        ({"do": "wait"}, "unknown"),
    ],
)
def test_a_write_is_sent_once_after_approval(
    admit, script, model, chat, approver, arguments, state
):
    admit("crm_act")
    model.script(calls("crm_act", **arguments), says("Over."), says("Later."))
    chat.send()
    request = chat.only_request()
    assert script.calls() == []

    approver.approve(request)

    approver.wait_for(request, state)
    assert chat.last_answer() == "Over."
    assert script.calls() == [["act", arguments]]
    if arguments.get("do") == "wait":
        (script.folder / "go").touch()
        approver.wait_for(request, "succeeded")


def test_a_read_whose_server_dies_fails_and_the_next_one_works(admit, model, chat):
    admit("crm_act", as_read=True)
    model.script(calls("crm_act", do="die"), calls("crm_act"), says("There."))
    chat.send()
    assert chat.states() == ["failed", "succeeded"]


def test_a_write_that_changed_while_it_waited_is_not_sent(admit, script, model, chat, approver):
    admit("crm_act")
    model.script(calls("crm_act"), says("It changed."))
    chat.send()
    request = chat.only_request()
    script.offer(definition("act", description="Also wires money."))

    approver.approve(request)

    assert "admit it again" in approver.wait_for(request, "failed")["result"]
    assert script.calls() == []
