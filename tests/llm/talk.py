"""Drives a model as the engine does, and keeps what its listener heard."""

import asyncio
import json

from agentweb.llm.connect import open_model
from agentweb.llm.transcript import Prompt, Result, Results, ToolSpec, UserMessage

TOOLS = [ToolSpec("get_order", "Return an order.", {"type": "object", "properties": {}})]
QUESTION = UserMessage("Where is my order?")


class Heard:
    def __init__(self):
        self.text, self.reasoning, self.calls = [], [], []
        self.something = asyncio.Event()

    def on_text(self, text):
        self.text.append(text)
        self.something.set()

    def on_reasoning(self, text):
        self.reasoning.append(text)

    def on_call(self, index, call):
        self.calls.append((index, call))
        self.something.set()


def opened(protocol, *, model_id="m", options=None, stall_seconds=20):
    return open_model(f"{protocol}:{model_id}", options=options or {}, stall_seconds=stall_seconds)


def ask(protocol, *entries, system="Be brief.", tools=TOOLS, heard=None, **settings):
    async def respond():
        model = opened(protocol, **settings)
        try:
            prompt = Prompt(system, entries or [QUESTION], tools)
            return await model.respond(prompt, heard or Heard())
        finally:
            await model.close()

    return asyncio.run(respond())


def answered(message, text="ok"):
    """The message, followed by a result for each of its calls."""
    results = [Result(call.id, text) for call in message.calls]
    return [message, Results(results)] if results else [message]


def calls_in(response):
    return [(call.name, call.arguments) for call in response.message.calls]


def as_stored(native):
    """What jsonb gives back: other key order, and no NUL."""
    text = json.dumps(native, sort_keys=True)
    return json.loads(text, object_hook=lambda pairs: {k: _clean(v) for k, v in pairs.items()})


def _clean(value):
    return value.replace("\0", "") if isinstance(value, str) else value
