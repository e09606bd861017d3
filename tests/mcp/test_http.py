import json
import socket
import threading
from contextlib import contextmanager
from typing import Annotated

import pytest
import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.shared.exceptions import MCPError
from pydantic import Field

from agentweb import ToolError
from agentweb.mcp.servers import ServerDown
from tests.support.local_http import free_port, serving

HEADERS = {"Authorization": "Bearer s3cret"}


@pytest.fixture
def front(script):
    """The scripted server behind HTTP, with sessions and a token."""

    class Front:
        session = "first"
        after_call = "reply"

        def answer(self, request):
            if request.headers["Authorization"] != HEADERS["Authorization"]:
                return 401, {}
            if request.command != "POST":
                return 405, {}
            if request.headers.get("Mcp-Session-Id", self.session) != self.session:
                return 404, {}
            message = json.loads(request.body)
            if "id" not in message:
                return 202, {}
            reply = script.answer(message)
            if message["method"] == "tools/call" and self.after_call != "reply":
                return self.after_call
            return 200, reply, {"Mcp-Session-Id": self.session}

    front = Front()
    with serving(front.answer) as address:
        front.config = {"url": f"{address}/mcp?key=s3cret", "headers": HEADERS}
        yield front


def test_a_wrong_token_is_reported_without_the_address(connect, front):
    with pytest.raises(ServerDown) as caught:
        connect(front.config | {"headers": {}}).listed()
    assert str(caught.value) == "MCP server crm is unavailable: it answered HTTP 401."


def test_a_forgotten_session_is_replaced_before_the_call_is_sent(connect, front, script):
    crm = connect(front.config)
    tool = crm.tool()
    front.session = "second"

    crm.call(tool, n=1)

    assert script.calls() == [["act", {"n": 1}]]


@pytest.mark.parametrize("fault", [None, (502, {}), (200, "nonsense")])
def test_a_call_without_a_proper_reply_is_in_doubt_and_sent_once(connect, front, script, fault):
    crm = connect(front.config)
    front.after_call = fault

    with pytest.raises(MCPError):
        crm.call(crm.tool())

    assert len(script.calls()) == 1


@contextmanager
def sdk_server(port, app="streamable_http_app"):
    server = MCPServer("sums")

    @server.tool()
    def add(a: int, region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]):
        return f"{a + 1} in {region}"

    @server.tool()
    def large() -> str:
        return "x" * 2_000_000

    config = uvicorn.Config(getattr(server, app)(), log_config=None, timeout_graceful_shutdown=0.1)
    running = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", port)) as listener:
        thread = threading.Thread(target=running.run, args=[[listener]])
        thread.start()
        try:
            yield
        finally:
            running.should_exit = True
            thread.join()


@pytest.mark.parametrize(
    ("kind", "path", "app"), [("http", "mcp", "streamable_http_app"), ("sse", "sse", "sse_app")]
)
def test_the_sdks_server_works_again_after_a_restart(connect, kind, path, app):
    port = free_port()
    crm = connect({"type": kind, "url": f"http://127.0.0.1:{port}/{path}"})
    with sdk_server(port, app):
        add = crm.tool("add")
        assert crm.call(add, a=1, region="eu") == "2 in eu"
        assert len(crm.call(crm.tool("large"))) == 2_000_000

    with pytest.raises(ToolError, match="connection failed.*The call was not sent"):
        crm.call(add, a=2, region="eu")

    with sdk_server(port, app):
        assert crm.call(add, a=3, region="eu") == "4 in eu"
