"""One round for one peer, in the peers' own environment. Prints its figures as JSON."""

import asyncio
import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.benchmarks.measure import one_round


@contextmanager
def chainlit():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    app = Path("app.py")
    app.write_text(Path(__file__).with_name("stack_app.py").read_text())
    command = [sys.executable, "-m", "chainlit", "run", app, "--headless", "--host=127.0.0.1"]
    with subprocess.Popen([*command, f"--port={port}"], stdout=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + 90
            while not is_listening(port):
                assert server.poll() is None and time.monotonic() < deadline, "It did not start"
                time.sleep(0.1)
            os.environ["STACK_URL"] = f"http://127.0.0.1:{port}"
            yield psutil.Process(server.pid)
        finally:
            server.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


peer, *names = sys.argv[1:]
if peer == "library":
    from tests.benchmarks.peers.library import conversation

    figures = asyncio.run(one_round(conversation, psutil.Process(), names))
else:
    from tests.benchmarks.peers.stack import conversation

    os.environ["DATA_LAYER"] = "on" if peer == "stored" else ""
    with chainlit() as process:
        figures = asyncio.run(one_round(conversation, process, names))
    if peer == "stored":
        [[steps]] = sqlite3.connect("chainlit.db").execute("SELECT count(*) FROM steps")
        assert steps, "The data layer stored nothing"
print(json.dumps(figures))
