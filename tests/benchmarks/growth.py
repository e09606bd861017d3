"""How a turn's cost grows with the catalogue, the history and the answer."""

import asyncio
from contextlib import nullcontext

from tests.benchmarks.measure import one_at_a_time
from tests.benchmarks.ours import TOOLS, ours
from tests.benchmarks.workload import WORKLOADS, model_url

MORE_TOOLS = "from tests.benchmarks.large import declare_tools\ndeclare_tools({})"
# About 200 tokens a message, so 500 of them fill the default window.
HISTORY = """
import sys
from django.contrib.auth import get_user_model
from agentweb.actions import transcript
from agentweb.actions.change import change
from agentweb.models import Conversation, Message

conversation = Conversation.objects.create(owner=get_user_model().objects.get())
with change(actor=None) as effects:
    conversation = effects.lock(conversation.pk)
    for n in range(int(sys.argv[1])):
        text = f"{n} " + "lorem ipsum " * 48
        role, tokens = ("user", "assistant")[n % 2], transcript.estimate_tokens(text)
        transcript.append(effects, conversation, Message(role=role, text=text, tokens=tokens))
print(conversation.pk)
"""


def run(options):
    with model_url() as url:
        with ours(url) as server:
            for name in ("zero-delay", "long-answer", "longer-answer"):
                label = f"2 tools, an answer of {WORKLOADS[name].words:,} words"
                asyncio.run(_show(label, server, server.conversation, name))
        for count, embeddings in ((100, "off"), (1000, "off"), (1000, "")):
            tools = TOOLS + MORE_TOOLS.format(count)
            with ours(url, tools=tools, AGENTWEB_EMBEDDINGS=embeddings) as server:
                ranking = "BM25" if embeddings else "embeddings if installed"
                asyncio.run(_show(f"{count:,} tools, {ranking}", server, server.conversation))
        for length in (500, 2000, 20_000):
            with ours(url) as server:
                asyncio.run(_show_history(server, length))


async def _show_history(server, length):
    async with server.chat_page(server.site.python(HISTORY, length).strip(), version=1) as chat:
        await _show(f"{length:,} earlier messages", server, lambda: nullcontext(chat.turn))


async def _show(label, server, conversation, name="zero-delay"):
    await one_at_a_time(conversation, server.process, name, 3)
    cpu = (await one_at_a_time(conversation, server.process, name, 30))["cpu_ms"]
    print(f"{label:45} {cpu:7.1f} ms of CPU {server.megabytes:6.0f} MB", flush=True)
