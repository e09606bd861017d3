"""An MCP server with no SDK, free to misbehave. Run as a script, it speaks stdio.

Its folder holds `tools.json`, which it lists two to a page, and `calls.jsonl`, which it writes.
"""

import json
import os
import sys
import threading
import time
from pathlib import Path


def definition(name, schema=None, **more):
    schema = {"type": "object"} if schema is None else schema
    return {"name": name, "description": f"Does {name}.", "inputSchema": schema, **more}


class Script:
    def __init__(self, folder):
        self.folder = Path(folder)

    @property
    def config(self):
        return {"command": sys.executable, "args": ["-S", __file__, str(self.folder)]}

    def offer(self, *tools):
        (self.folder / "tools.json").write_text(json.dumps(tools))
        (self.folder / "calls.jsonl").touch()

    def calls(self):
        return [json.loads(line) for line in (self.folder / "calls.jsonl").read_text().splitlines()]

    def answer(self, message):
        reply = {"jsonrpc": "2.0", "id": message["id"]}
        params = message.get("params") or {}
        if message["method"] == "initialize":
            result = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "scripted", "version": "1"},
            }
        elif message["method"] == "tools/list":
            tools = json.loads((self.folder / "tools.json").read_text())
            start = int(params.get("cursor", 0))
            result = {"tools": tools[start : start + 2]}
            if start + 2 < len(tools):
                result["nextCursor"] = str(start + 2)
        elif message["method"] == "tools/call":
            result = self.call(params["name"], params["arguments"])
        else:
            return reply | {"error": {"code": -32601, "message": "No such method"}}
        return reply | {"result": result}

    def call(self, name, arguments):
        with (self.folder / "calls.jsonl").open("a") as log:
            print(json.dumps([name, arguments]), file=log)
        if arguments.get("do") == "die":
            sys.exit(1)
        if arguments.get("do") == "hang":
            threading.Event().wait()
        while arguments.get("do") == "wait" and not (self.folder / "go").exists():
            time.sleep(0.01)
        about = {"pid": os.getpid(), "env": dict(os.environ)}
        return arguments.get("reply", {"content": [], "structuredContent": about})


if __name__ == "__main__":
    script = Script(sys.argv[1])
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            print(json.dumps(script.answer(message)), flush=True)
