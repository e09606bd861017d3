import shutil

import pytest

from agentweb import ToolError
from agentweb.toolkit.definition import InvalidArguments


def program(name):
    return shutil.which(f"mcp-server-{name}") or pytest.skip(
        f"mcp-server-{name} is not on PATH: npm install -g @modelcontextprotocol/server-{name}"
    )


def test_the_filesystem_server_reads_writes_and_refuses(connect, tmp_path):
    files = connect({"command": program("filesystem"), "args": [str(tmp_path)]})
    listed = files.listed()
    note = tmp_path / "note.txt"

    files.call(files.tool("write_file"), path=str(note), content="三百元")

    assert note.read_text() == files.call(files.tool("read_text_file"), path=str(note)) == "三百元"
    assert not any(each.problem for each in listed.values())
    assert listed["read_text_file"].read_only_hint
    assert not listed["write_file"].read_only_hint
    with pytest.raises(ToolError, match="ENOENT"):
        files.call(files.tool("read_text_file"), path=str(tmp_path / "absent"))
    with pytest.raises(InvalidArguments, match="'content' is a required property"):
        files.call(files.tool("write_file"), path=str(note))


def test_the_everything_server_gives_each_kind_of_content_and_outlives_a_timeout(connect):
    server = connect({"command": program("everything")})

    def call(name, **arguments):
        return server.call(server.tool(name), **arguments)

    assert "[Image left out: image/png]" in call("get-tiny-image")
    assert "[Link: " in call("get-resource-links", count=1)
    assert "temperature" in call("get-structured-content", location="Chicago").keys()  # noqa: SIM118
    with pytest.raises(TimeoutError):
        call("trigger-long-running-operation", within=0.1, duration=0.5, steps=1)
    assert call("echo", message="hi") == "Echo: hi"
