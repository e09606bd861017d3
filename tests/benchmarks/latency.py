"""How soon one thing follows another: a token, a new request, a vote, and Stop."""

import asyncio
import json
import threading
import time
from contextlib import AsyncExitStack

from tests.benchmarks.ours import cookies, ours, page, show
from tests.support.model import ScriptedModel, calls, held, says
from tests.support.people import until

TIMES, DASHBOARDS = 15, 100
TOOLS = """
import time
from agentweb import tool

@tool(domain="bench")
def pay(amount: int) -> float:
    return time.time()
"""


def run(options):
    model = ScriptedModel().start()
    model.respond_with(lambda request: says("Done."))
    with ours(model.environ["OPENAI_BASE_URL"], tools=TOOLS) as server:
        asyncio.run(_first_token_and_stop(server, model))
        asyncio.run(_request_and_vote(server, model))
    model.stop()


async def _first_token_and_stop(server, model):
    tokens, stops = [], []
    for _ in range(TIMES):
        async with server.chat_page() as chat:
            # The model sends its first word as it is released, and then keeps the stream open.
            release = threading.Event()
            model.script(held(says("word " * 5), release, after=0))
            await chat.send("Go")
            await asyncio.sleep(0.15)
            started = time.perf_counter()
            release.set()
            await chat.until(lambda frame: "stream" in frame)
            tokens.append(time.perf_counter() - started)
            await chat.until_status("idle")

            model.hung_up.clear()
            model.script(held(says("word " * 5), threading.Event()))
            await chat.send("Go")
            await chat.until(lambda frame: "stream" in frame)
            started = time.perf_counter()
            await chat.socket.send(json.dumps({"type": "stop"}))
            await chat.until_status("idle")
            assert model.hung_up.wait(5)
            stops.append(time.perf_counter() - started)
    show("The model's first token to the socket", tokens)
    show("Stop, until the page knows and the stream is closed", stops)


async def _request_and_vote(server, model):
    site, names = server.site, [f"approver{n}" for n in range(DASHBOARDS)]
    approver, *_ = site.people(**{name: {"approve": "*"} for name in names})
    arrivals, starts = [], []
    async with AsyncExitStack() as opened:
        dashboards = [
            await opened.enter_async_context(page(site.url, "approvals", cookie))
            for cookie in cookies(site, *names)
        ]

        async def all_count(count):
            waits = [each.until(lambda frame: frame.get("count") == count) for each in dashboards]
            await asyncio.gather(*waits)

        for n in range(TIMES):
            chat, release = server.agent.chat(), threading.Event()
            model.script(held(calls("pay", amount=n), release))
            chat.post("Pay")
            await asyncio.sleep(0.3)
            started = time.perf_counter()
            release.set()
            await all_count(1)
            arrivals.append(time.perf_counter() - started)

            request, voted = chat.only_request(), time.time()
            approver.approve(request)
            await all_count(0)
            result = until(lambda request=request: approver.call(request)["result"])
            starts.append(float(result) - voted)
    show(f"A response's end to its request on {DASHBOARDS} dashboards", arrivals)
    show("The deciding vote to the tool's start, those dashboards open", starts)
