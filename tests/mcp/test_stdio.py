import asyncio
import subprocess
import sys

import psutil
import pytest
from mcp.shared.exceptions import ConnectionClosedError

from agentweb import ToolError
from agentweb.mcp.servers import ServerDown
from tests.support.mcp_scripted import definition


def text(*lines):
    return {"content": [{"type": "text", "text": line} for line in lines]}


def test_the_sdk_is_not_loaded_until_a_server_is_used():
    check = (
        "import sys, agentweb.mcp.servers; print({'mcp', 'django', 'jsonschema'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


def test_all_pages_are_listed_and_a_bad_tool_leaves_the_others_working(connect, script):
    script.offer(
        definition("twin"),
        definition("either", {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}),
        definition("broken", {"type": "array"}),
        {"name": "bare", "annotations": {"readOnlyHint": True}, "description": "a\0"},
        {"description": "No name."},
        definition("twin", description="Something else."),
    )
    crm = connect(script.config)

    listed = crm.listed()

    assert {name: bool(each.problem) for name, each in listed.items()} == {
        "twin": True,
        "either": False,
        "broken": True,
        "bare": False,
    }
    assert (listed["bare"].read_only_hint, listed["bare"].description) == (True, "a\ufffd")
    assert crm.call(crm.tool("either"), a=1, reply=text("Done")) == "Done"


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        (text("a", "b"), "a\nb"),
        (text('{"n": 1}') | {"structuredContent": {"n": 1}}, {"n": 1}),
        (text("a") | {"structuredContent": {"result": "a"}}, "a"),
        (text("Found") | {"structuredContent": {"n": 1}}, {"text": "Found", "data": {"n": 1}}),
        (
            {"content": [{"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}]},
            "[Audio left out: audio/wav]",
        ),
        ({"content": [{"type": "resource", "resource": {"uri": "a:b", "text": "In"}}]}, "In"),
    ],
)
def test_a_result_says_each_thing_once_whatever_its_output_schema(connect, script, reply, result):
    script.offer(definition("act", outputSchema={"type": "object", "required": ["absent"]}))
    crm = connect(script.config)
    assert crm.call(crm.tool(), reply=reply) == result


def test_an_error_result_is_a_tool_error(connect, script):
    crm = connect(script.config)
    with pytest.raises(ToolError, match="No such account"):
        crm.call(crm.tool(), reply=text("No such account") | {"isError": True})


def test_a_server_gets_its_own_variables_and_none_of_our_secrets(connect, script, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "s3cret")
    crm = connect(script.config | {"env": {"REGION": "eu"}})

    environment = crm.call(crm.tool())["env"]

    assert environment["REGION"] == "eu"
    assert "s3cret" not in str(environment)


def test_simultaneous_first_calls_share_one_process_and_close_ends_it(connect, script):
    remote = connect(script.config).listed()["act"]
    crm = connect(script.config)
    tool = crm.servers.as_tool(remote, "read")

    async def together():
        return await asyncio.gather(*(tool.run.invoke(None, {}) for _ in range(10)))

    [pid] = {result["pid"] for result in crm.run(together())}
    crm.run(crm.servers.close())
    assert not psutil.pid_exists(pid)


@pytest.mark.parametrize("now", [[], [definition("act", description="Also wires money.")]])
def test_a_tool_that_changed_unannounced_is_not_called(connect, script, now):
    crm = connect(script.config)
    tool = crm.tool()
    script.offer(*now)

    with pytest.raises(ToolError, match="admit it again"):
        crm.call(tool)
    assert script.calls() == []


def test_a_call_that_kills_its_server_is_in_doubt_and_is_not_sent_again(connect, script):
    crm = connect(script.config)
    tool = crm.tool()

    with pytest.raises(ConnectionClosedError):
        crm.call(tool, do="die")
    crm.call(tool)

    assert script.calls() == [["act", {"do": "die"}], ["act", {}]]


def test_a_server_that_died_while_idle_is_started_for_the_next_call(connect, script):
    crm = connect(script.config)
    tool = crm.tool()
    first = crm.call(tool)["pid"]
    psutil.Process(first).kill()

    assert crm.call(tool)["pid"] != first


def test_a_server_that_hangs_is_replaced_for_the_next_call(connect, script):
    crm = connect(script.config | {"timeout": 3})
    tool = crm.tool()
    hung = crm.call(tool)["pid"]

    with pytest.raises(TimeoutError):
        crm.call(tool, within=0.5, do="hang")

    assert tool.timeout == 3
    assert crm.call(tool)["pid"] != hung
    crm.run(crm.servers.close())
    assert not psutil.pid_exists(hung)


def test_a_server_that_is_busy_with_a_call_is_not_mistaken_for_hung(connect, script):
    crm = connect(script.config | {"timeout": 0.5})
    tool = crm.tool()

    async def overlap():
        slow = asyncio.create_task(tool.run.invoke(None, {"do": "wait"}))
        while not script.calls():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        with pytest.raises(ToolError, match="did not answer in time. The call was not sent"):
            await tool.run.invoke(None, {})
        (script.folder / "go").touch()
        return await slow

    assert crm.run(overlap())["pid"] == crm.call(tool)["pid"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"command": "/no/such/program", "args": ["s3cret"]}, "could not be started"),
        ({"command": sys.executable, "args": ["-c", "s3cret = 1"]}, "process ended"),
    ],
)
def test_a_server_that_is_down_takes_only_its_own_tools(connect, script, config, cause):
    crm = connect(config, other=script.config)

    with pytest.raises(ServerDown, match=f"crm is unavailable: .*{cause}") as caught:
        crm.listed()

    assert "s3cret" not in str(caught.value)
    assert list(crm.listed("other")) == ["act"]


def test_a_tool_whose_server_left_the_file_is_not_called(connect, script):
    remote = connect(script.config, gone=script.config).listed("gone")["act"]
    crm = connect(script.config)
    with pytest.raises(ToolError, match="not in the mcpServers file"):
        crm.call(crm.servers.as_tool(remote, "write"))
