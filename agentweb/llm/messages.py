"""Anthropic's Messages protocol."""

import hashlib
import json
import re
from dataclasses import dataclass, field

from . import history
from .adapter import Adapter, Json, Target
from .draft import CallDraft, Draft
from .failures import ended_early, failure_from, stopped
from .transcript import AssistantMessage, Attachment, Failure, Prompt, Results, Usage

DEFAULT_OUTPUT_TOKENS = 16_000
_VALID_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_CACHED = {"type": "ephemeral"}
_COMPLETE = ("end_turn", "tool_use", "stop_sequence")
_FAILURES: dict[str, Failure] = {
    "max_tokens": "output_limit",
    "refusal": "refusal",
    "model_context_window_exceeded": "too_long",
}
# A history that holds calls may be refused unless the request defines some tool.
_NO_TOOLS = {
    "tools": [{"name": "none", "input_schema": {"type": "object", "properties": {}}}],
    "tool_choice": {"type": "none"},
}


@dataclass(slots=True)
class _Block:
    start: Json
    call: CallDraft | None = None
    text: list[str] = field(default_factory=list)
    signature: str = ""


class _Prefix:
    """A running fingerprint of all that precedes a message, to which its thinking is bound."""

    def __init__(self, head: Json, messages: list[Json]) -> None:
        self._head = head
        self._messages = messages
        self._hash = hashlib.sha256()
        self._hashed = 0

    def fingerprint(self) -> str:
        head = [] if self._hashed else [self._head]
        for part in head + self._messages[self._hashed :]:
            self._hash.update(json.dumps(part, sort_keys=True).encode())
        self._hashed = len(self._messages)
        return self._hash.hexdigest()


class Messages(Adapter):
    path = "/v1/messages"

    def __init__(self, target: Target, prompt: Prompt, draft: Draft) -> None:
        super().__init__(target, prompt, draft)
        self._head = _system_and_tools(prompt)
        self._messages: list[Json] = []
        self._prefix = _Prefix(self._head, self._messages)
        self._blocks: dict[int, _Block] = {}
        self._tokens: dict[str, int] = {}
        self._stop_reason = ""

    def body(self) -> Json:
        self._write_messages()
        body = {
            "model": self.target.model_id,
            "max_tokens": self.target.options.get("max_output_tokens", DEFAULT_OUTPUT_TOKENS),
            **self._head,
            "messages": self._messages,
            "cache_control": _CACHED,
            "stream": True,
        }
        if effort := self.target.options.get("reasoning_effort"):
            body["thinking"] = {"type": "adaptive", "display": "summarized"}
            body["output_config"] = {"effort": effort}
        return body

    def _write_messages(self) -> None:
        calls = history.WireCalls(_VALID_ID)
        for entry in self.prompt.entries:
            if isinstance(entry, AssistantMessage):
                if not history.is_empty(entry):
                    self._append("assistant", self._assistant_blocks(entry, calls))
            elif isinstance(entry, Results):
                blocks = [
                    {
                        "type": "tool_result",
                        "tool_use_id": calls.id_for(result),
                        "content": history.result_text(result),
                        "is_error": result.is_error,
                    }
                    for result in entry.results
                ]
                self._append("user", blocks)
            else:
                self._append("user", list(map(_part, history.user_parts(entry))))

    def _append(self, role: str, blocks: list[Json]) -> None:
        if self._messages and self._messages[-1]["role"] == role:
            self._messages[-1]["content"] += blocks
        elif blocks:
            self._messages.append({"role": role, "content": blocks})

    def _assistant_blocks(self, message: AssistantMessage, calls: history.WireCalls) -> list[Json]:
        blocks: list[Json] | None = history.unpack_native(message, self.target.name)
        if not (blocks and (message.native or {})["prefix"] == self._prefix.fingerprint()):
            text = [_part(message.text)] if message.text.strip() else []
            blocks = text + [{"type": "tool_use"} for _ in message.calls]
        places = (block for block in blocks if block["type"] == "tool_use")
        for block, call in zip(places, map(calls.add, message.calls), strict=True):
            block.update(id=call.id, name=call.name, input=call.parsed)
        return blocks

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._add(self._blocks[event["index"]], event["delta"])
            case "content_block_start":
                self._open(event["index"], event["content_block"])
            case "content_block_stop":
                block = self._blocks[event["index"]]
                if block.call and not block.call.length:  # The input came whole, at the start.
                    self.draft.add_to_call(block.call, block.start.get("input") or None)
            case "message_start":
                self._count(event["message"].get("usage"))
            case "message_delta":
                self._stop_reason = event["delta"].get("stop_reason") or self._stop_reason
                self._count(event.get("usage"))
            case "message_stop":
                self.ended = True
            case "error" | None:
                raise failure_from(event, files=self.has_files)

    def _open(self, index: int, start: Json) -> None:
        block = self._blocks[index] = _Block(start)
        if start["type"] == "tool_use":
            block.call = self.draft.open_call()
            self.draft.add_to_call(block.call, provider_id=start.get("id"), name=start.get("name"))
        elif start["type"] == "thinking":
            self.draft.end_thought()
        self._add(block, start)

    def _add(self, block: _Block, delta: Json) -> None:
        if block.call:
            self.draft.add_to_call(block.call, delta.get("partial_json"))
        elif text := delta.get("text"):
            self.draft.add_text(text)
            block.text.append(text)
        else:
            self.draft.add_reasoning(delta.get("thinking"))
            block.text.append(delta.get("thinking") or "")
            block.signature += delta.get("signature") or ""

    def _count(self, usage: Json | None) -> None:
        self._tokens |= {key: count for key, count in (usage or {}).items() if count}
        count = self._tokens.get
        cached = count("cache_read_input_tokens", 0)
        fresh = count("input_tokens", 0) + count("cache_creation_input_tokens", 0)
        self.draft.usage = Usage(fresh + cached, cached, count("output_tokens", 0))

    def finish(self) -> Json | None:
        if not self.ended or not self._stop_reason:
            raise ended_early()
        if self._stop_reason not in _COMPLETE:
            raise stopped(self._stop_reason, _FAILURES)
        blocks = [kept for block in self._blocks.values() if (kept := _as_replayed(block))]
        if not any(block["type"].endswith("thinking") for block in blocks):
            return None
        call_count = sum(block["type"] == "tool_use" for block in blocks)
        return history.pack_native(self.target.name, blocks, call_count, self._prefix.fingerprint())


def _system_and_tools(prompt: Prompt) -> Json:
    head: Json = {}
    if prompt.system.strip():
        # A breakpoint of its own lets other conversations reuse the tools and the system prompt.
        head["system"] = [{"type": "text", "text": prompt.system, "cache_control": _CACHED}]
    if prompt.tools:
        head["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in prompt.tools
        ]
    elif any(isinstance(entry, Results) for entry in prompt.entries):
        head |= _NO_TOOLS
    return head


def _as_replayed(block: _Block) -> Json | None:
    text = "".join(block.text)
    match block.start["type"]:
        case "thinking":
            return {"type": "thinking", "thinking": text, "signature": block.signature}
        case "redacted_thinking":
            return block.start
        case "tool_use":
            return {"type": "tool_use"}
        case "text" if text.strip():
            return _part(text)
    return None


def _part(part: str | Attachment) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "base64", "media_type": part.media_type, "data": history.as_base64(part)}
    if part.media_type.startswith("image/"):
        return {"type": "image", "source": source}
    return {"type": "document", "source": source, "title": part.name}
