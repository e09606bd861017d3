"""Turns on Agentweb and on the stacks that people would otherwise assemble, taking turns."""

import asyncio
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from tests.benchmarks.measure import one_round
from tests.benchmarks.ours import TOOLS, ours
from tests.benchmarks.workload import model_url
from tests.support.site import ROOT

STACKS = {
    "ours": "Agentweb",
    "library": "Agents SDK",
    "stack": "Chainlit",
    "stored": "Chainlit+SQL",
}
ROWS = [
    ("CPU for a zero-delay turn, ms", "zero-delay", "cpu_ms"),
    ("Reference turn above its floor, ms", "reference", "above_floor_ms"),
    ("The same with blocking reads, ms", "blocking", "above_floor_ms"),
    ("Wait that tools add to a slow stream, ms", "slow-stream", "above_model_ms"),
    ("Zero-delay turns a second, 50 at once", "50x zero-delay", "turns_per_second"),
    ("Reference turns a second, 50 at once", "50x reference", "turns_per_second"),
    ("The same with blocking reads", "50x blocking", "turns_per_second"),
]
COUNTING = """
import threading
from django.db.backends.signals import connection_created

def note(execute, sql, *rest):
    if threading.current_thread().name.startswith("database"):
        with open("queries", "a") as log:
            print(sql.split()[0], file=log)
    return execute(sql, *rest)

def watch(connection, **signal):
    connection.execute_wrappers[:] = [note]

connection_created.connect(watch)
"""


def run(options):
    rows = [row for row in ROWS if not options.only or row[1] in options.only]
    names = [name for _, name, _ in rows]
    rounds = {stack: [] for stack in STACKS if stack in (options.stack or STACKS)}
    with model_url() as url:
        for _ in range(options.rounds):
            for stack, figures in rounds.items():
                figures.append(_ours(url, names) if stack == "ours" else _peer(stack, url, names))
        print(f"{'':42}", *(f"{STACKS[stack]:>13}" for stack in rounds))
        for label, name, figure in rows:
            medians = [statistics.median(r[name][figure] for r in each) for each in rounds.values()]
            print(f"{label:42}", *(f"{median:13.1f}" for median in medians))
        _count_queries(url)


def _ours(url, names):
    with ours(url) as server:
        return asyncio.run(one_round(server.conversation, server.process, names))


def _peer(stack, url, names):
    requirements = Path(__file__).parent / "peers" / "requirements.txt"
    find = ["uv", "run", "-q", "--no-project", "--isolated", "--with-requirements", requirements]
    # Nothing else is inherited, so that no key or proxy can send anything off this machine.
    env = ["env", "-i", f"MODEL_URL={url}", f"PYTHONPATH={ROOT}"]
    script = f'exec {" ".join(env)} PATH="$PATH" python -m tests.benchmarks.peers "$@"'
    with tempfile.TemporaryDirectory() as folder:
        command = [*find, "sh", "-c", script, "sh", stack, *names]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def _count_queries(url):
    async def second_turn(server):
        for _ in range(2):
            async with server.conversation() as turn:
                (log := server.site.directory / "queries").write_text("")
                await turn("zero-delay")
        return log.read_text().split()

    with ours(url, tools=TOOLS + COUNTING) as server:
        statements = asyncio.run(second_turn(server))
    commits = statements.count("BEGIN")
    print(f"Agentweb's turn: {len(statements) - commits} queries in {commits} transactions")
