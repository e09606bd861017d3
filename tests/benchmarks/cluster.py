"""One server and its workers, on their own PostgreSQL and Redis, with 1,000 chat pages open.

python -m tests.benchmarks.cluster
"""

import argparse
import asyncio
import json
import resource
import statistics
import time
from contextlib import closing
from dataclasses import replace

import psutil
from websockets.asyncio.client import connect

from tests.support.model import ScriptedModel, calls, says, together
from tests.support.services import Postgres, Redis
from tests.support.site import Site

ANSWER = "Order 12345 has shipped, the lamp is in stock, and it arrives on Friday."
TOOLS = '''
from agentweb import tool

@tool(effect="read", domain="benchmark")
async def look_up(topic: str) -> dict[str, str]:
    """Look something up."""
    return {topic: "fine"}
'''
PAGES = """
import sys
from django.contrib.auth.models import Group, User
from django.test import Client
from agentweb.actions.conversations import start_conversation
from agentweb.models import Grant

staff = Group.objects.create(name="staff")
Grant.objects.create(group=staff, can="use", scope="domain:benchmark")
for number in range(int(sys.argv[1])):
    user, browser = staff.user_set.create(username=f"user{number}"), Client()
    browser.force_login(user, "django.contrib.auth.backends.ModelBackend")
    print(browser.session.session_key, start_conversation(actor=user).pk)
"""


class Page:
    async def open(self, site, session, conversation):
        self.socket = await connect(
            f"ws://127.0.0.1:{site.port}/ws/conversations/{conversation}",
            origin=site.url,
            additional_headers={"Cookie": f"sessionid={session}"},
            open_timeout=120,
            ping_interval=None,
            proxy=None,
        )
        while "beat" not in json.loads(await self.socket.recv()):
            pass
        self._answered = asyncio.Event()
        self.reader = asyncio.create_task(self._read())
        return self

    async def turn(self):
        """Seconds from sending a message until the page has the finished answer."""
        started = time.perf_counter()
        self._answered.clear()
        await self.socket.send(json.dumps({"type": "send", "text": "Where is order 12345?"}))
        await asyncio.wait_for(self._answered.wait(), 120)
        return time.perf_counter() - started

    async def _read(self):
        async for text in self.socket:
            frame = json.loads(text)
            assert "error" not in frame, frame
            if ANSWER in frame.get("parts", ""):
                self._answered.set()


def script(model, *, delay):
    reads = together(*(calls("look_up", topic=topic) for topic in ("order", "stock", "parcel")))

    def respond(request):
        model.requests.clear()
        assert not any(result.is_error for result in request.last_results)
        return replace(says(ANSWER) if request.last_results else reads, delay=delay)

    model.respond_with(respond)


def cpu_seconds(pids):
    """With their children, ended ones too."""
    parents = list(map(psutil.Process, pids))
    family = parents + [child for parent in parents for child in parent.children()]
    return sum(sum(process.cpu_times()[:4]) for process in family)


def megabytes(process):
    return psutil.Process(process.pid).memory_info().rss / 1e6


async def cpu_during(work, parts):
    before, started = {name: cpu_seconds(pids) for name, pids in parts.items()}, time.perf_counter()
    await work
    seconds = time.perf_counter() - started
    return seconds, {name: cpu_seconds(pids) - before[name] for name, pids in parts.items()}


async def take_turns(pages, at_once):
    waiting = iter(pages)

    async def keep_going():
        for page in waiting:
            await page.turn()

    await asyncio.gather(*(keep_going() for _ in range(at_once)))


async def measure(site, model, services, options):
    sessions = [line.split() for line in site.python(PAGES, options.sockets).splitlines()]
    server, workers = site.serve("--no-worker"), [site.worker()]
    print(f"Idle: server {megabytes(server):.0f} MB")
    pages = await asyncio.gather(*(Page().open(site, *session) for session in sessions))
    script(model, delay=0)
    await take_turns(pages[:20], 10)

    seconds, used = await cpu_during(asyncio.sleep(10), {"server": [server.pid]})
    print(f"{len(pages)} quiet sockets: {used['server'] / seconds:.1%} of a core in the server")

    script(model, delay=1)
    waits = await asyncio.gather(*(page.turn() for page in pages[-options.simultaneous :]))
    print(
        f"{len(waits)} turns at once, each with 2 s in the model: median"
        f" {statistics.median(waits):.1f} s, slowest {max(waits):.1f} s;"
        f" server {megabytes(server):.0f} MB, worker {megabytes(workers[0]):.0f} MB"
    )

    script(model, delay=0)
    for count in (1, 2):
        if count > len(workers):
            workers.append(await asyncio.to_thread(site.worker))
            await take_turns(pages[:40], 10)
        parts = {"server": [server.pid], "workers": [each.pid for each in workers], **services}
        used_pages = pages[(count - 1) * options.turns :][: options.turns]
        seconds, used = await cpu_during(take_turns(used_pages, 50), parts)
        each = ", ".join(f"{name} {cpu / len(used_pages) * 1000:.1f}" for name, cpu in used.items())
        print(f"{count} worker(s): {len(used_pages) / seconds:.1f} turns/s; CPU ms a turn: {each}")

    assert not any(page.reader.done() for page in pages), "A socket closed."
    assert not any("Traceback" in process.output for process in site.processes), (
        "An error is logged."
    )
    print(f"No error. Server at the end: {megabytes(server):.0f} MB")
    await asyncio.gather(*(page.socket.close() for page in pages))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sockets", type=int, default=1000)
    parser.add_argument("--simultaneous", type=int, default=100)
    parser.add_argument("--turns", type=int, default=400, help="for each number of workers")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    model = ScriptedModel().start()
    with closing(Postgres()) as postgres, closing(Redis()) as redis:
        services = {"PostgreSQL": [postgres.pid], "Redis": [redis.pid]}
        env = {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url}
        with Site(model, tools=TOOLS, env=env) as site:
            asyncio.run(measure(site, model, services, options))
    model.stop()


if __name__ == "__main__":
    main()
