"""Start-up time, and memory when idle, while requests wait, and over many turns."""

import asyncio
import itertools
import time

import httpx2

from tests.benchmarks.measure import SIMULTANEOUS, all_at_once
from tests.benchmarks.ours import ours, show, site_for
from tests.benchmarks.workload import model_url
from tests.support.model import ScriptedModel, calls
from tests.support.people import until

WAITING, TURNS = 1000, 10_000
WRITE = """
from agentweb import tool

@tool(domain="bench")
def pay(amount: int) -> None: ...
"""


def run(options):
    with model_url() as url:
        _start_up(url)
        _idle(url)
        _many_turns(url)
    _waiting()


def _start_up(url):
    def has_a_page():
        try:
            return client.get(site.url, follow_redirects=True).status_code == 200
        except httpx2.TransportError:
            return False

    with site_for(url) as site, httpx2.Client(trust_env=False) as client:
        starts, commands = [], []
        for n in range(5):
            started = time.perf_counter()
            server = site.serve(wait=False)
            until(has_a_page)
            starts.append(time.perf_counter() - started)
            server.terminate()

            started = time.perf_counter()
            site.command("adduser", f"user{n}", "--token")
            commands.append(time.perf_counter() - started)
    show("serve to the first page", starts)
    show("adduser", commands)


def _idle(url):
    for model in ("offline", "openai:m", "anthropic:m"):
        with ours(url, AGENTWEB_MODEL=model, ANTHROPIC_BASE_URL=url) as server:
            time.sleep(5)  # The provider's SDK is imported after the first page.
            _show_memory(f"Idle, with {model}", server)


def _many_turns(url):
    with ours(url) as server:
        for done in range(500, TURNS + 1, 500):
            asyncio.run(all_at_once(server.conversation, "zero-delay", 500 // SIMULTANEOUS))
            if done in (1000, 5000, TURNS):
                _show_memory(f"After {done:,} turns", server)


def _waiting():
    model, numbers = ScriptedModel().start(), itertools.count()
    model.respond_with(lambda request: calls("pay", amount=next(numbers)))
    with ours(model.environ["OPENAI_BASE_URL"], tools=WRITE) as server:
        for done in range(1, WAITING + 1):
            assert server.agent.chat().send()["status"] == "waiting"
            if done in (WAITING // 10, WAITING):
                _show_memory(f"With {done:,} conversations waiting", server)
    model.stop()


def _show_memory(what, server):
    print(f"{what:58} {server.megabytes:7.1f} MB", flush=True)
