import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentweb.mcp.config import ServerConfig
from agentweb.mcp.servers import Servers
from tests.support.mcp_scripted import Script, definition


class Connected:
    """Drives `Servers` from a plain test. The server under test is called `crm`."""

    def __init__(self, run, configs):
        self.run = run
        self.servers = Servers({name: ServerConfig(**each) for name, each in configs.items()})

    def listed(self, server="crm"):
        return {each.remote_name: each for each in self.run(self.servers.list_tools(server))}

    def tool(self, name="act"):
        return self.servers.as_tool(self.listed()[name], "write")

    def call(self, tool, within=20, **arguments):
        return self.run(asyncio.wait_for(tool.run.invoke(None, tool.validate(arguments)), within))


@pytest.fixture
def connect():
    made, runner = [], asyncio.Runner()
    # In a thread, since a browser test may have left a loop running in this one.
    with ThreadPoolExecutor(1) as thread:

        def run(coroutine):
            return thread.submit(runner.run, coroutine).result()

        def connect(config, **others):
            made.append(Connected(run, {"crm": config, **others}))
            return made[-1]

        yield connect
        for each in made:
            run(each.servers.close())
        thread.submit(runner.close).result()


@pytest.fixture
def script(tmp_path):
    script = Script(tmp_path)
    script.offer(definition("act"))
    return script
