"""Agentweb as the benchmarks drive it: the real server, with a page's socket attached."""

import json
import re
import statistics
from contextlib import asynccontextmanager, contextmanager
from uuid import uuid4

import psutil
from websockets.asyncio.client import connect

from tests.support.site import Site

TOOLS = """
from agentweb import tool
from tests.benchmarks.workload import fetch, fetch_blocking

tool(effect="read", domain="bench")(fetch)
tool(effect="read", domain="bench")(fetch_blocking)
"""
SIGN_IN = """
import sys
from django.contrib.auth import get_user_model
from django.test import Client

for name in sys.argv[1:]:
    client = Client()
    user = get_user_model().objects.get(username=name)
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    print("sessionid=" + client.cookies["sessionid"].value)
"""


def site_for(model_url, tools=TOOLS, **env):
    env = {
        "AGENTWEB_MODEL": "openai-chat:m",
        "AGENTWEB_TOOLS": "site_tools",
        "OPENAI_BASE_URL": model_url,
        "AGENTWEB_MESSAGES_PER_MINUTE": 1_000_000,
        **env,
    }
    return Site(tools=tools, env=env)


def cookies(site, *names):
    return site.python(SIGN_IN, *names).split()


class Page:
    def __init__(self, socket):
        self.socket = socket

    async def until(self, condition):
        """All the frames up to the first that meets the condition."""
        frames = [json.loads(await self.socket.recv())]
        while not condition(frames[-1]):
            frames.append(json.loads(await self.socket.recv()))
        return frames

    async def until_status(self, status):
        return await self.until(lambda frame: frame.get("conversation", {}).get("status") == status)

    async def send(self, text):
        await self.socket.send(json.dumps({"type": "send", "text": text, "client_id": uuid4().hex}))

    async def turn(self, text):
        """Return the answer as the page is left showing it."""
        await self.send(text)
        *_, last = await self.until_status("idle")
        return re.findall("<p>(.*?)</p>", last["parts"])[-1]


@asynccontextmanager
async def page(url, path, cookie):
    options = {"origin": url, "additional_headers": {"Cookie": cookie}, "max_size": None}
    async with connect(f"ws{url[4:]}/ws/{path}", proxy=None, **options) as socket:
        opened = Page(socket)
        await opened.until(lambda frame: "beat" in frame)
        yield opened


class Ours:
    """A running server, and an agent who may use every tool."""

    def __init__(self, site):
        self.site, self.agent = site, site.person("agent", use="*")
        [self.cookie] = cookies(site, "agent")
        self.process = psutil.Process(site.serve().pid)

    def chat_page(self, conversation_id=None, version=0):
        path = f"conversations/{conversation_id or self.agent.chat().id}?version={version}"
        return page(self.site.url, path, self.cookie)

    @asynccontextmanager
    async def conversation(self):
        async with self.chat_page() as opened:
            yield opened.turn

    @property
    def megabytes(self):
        return self.process.memory_info().rss / 1e6


@contextmanager
def ours(model_url, **options):
    with site_for(model_url, **options) as site:
        yield Ours(site)


def show(what, seconds):
    print(f"{what:58} {statistics.median(seconds) * 1000:7.1f} ms", flush=True)
