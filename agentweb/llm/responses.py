"""OpenAI's Responses protocol."""

import re
from collections.abc import Iterator
from typing import Any

from . import history
from .adapter import Adapter, Json, Target
from .draft import CallDraft, Draft, as_text, parse_object
from .failures import ended_early, failure_from, stopped
from .transcript import (
    AssistantMessage,
    Attachment,
    Failure,
    Prompt,
    ProviderError,
    Results,
    Usage,
)

_VALID_ID = re.compile(r"[!-~]{1,64}")
_FAILURES: dict[str, Failure] = {
    "max_output_tokens": "output_limit",
    "max_messages": "output_limit",
    "reasoning_deadline_exceeded": "output_limit",
    "content_filter": "refusal",
}


class Responses(Adapter):
    path = "/responses"

    def __init__(self, target: Target, prompt: Prompt, draft: Draft) -> None:
        super().__init__(target, prompt, draft)
        self._calls: dict[tuple[str, Any], CallDraft] = {}
        self._items: list[Json] = []
        self._response: Json = {}
        self._refusal = ""

    def body(self) -> Json:
        body: Json = {
            "model": self.target.model_id,
            "input": list(self._input()),
            "stream": True,
            "store": False,
        }
        if self.prompt.system.strip():
            body["instructions"] = self.prompt.system
        if self.prompt.tools:
            body["parallel_tool_calls"] = True
            body["tools"] = [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                    "strict": False,
                }
                for tool in self.prompt.tools
            ]
        if limit := self.target.options.get("max_output_tokens"):
            body["max_output_tokens"] = limit
        if effort := self.target.options.get("reasoning_effort"):
            body["reasoning"] = {"effort": effort, "summary": "auto"}
        return body

    def _input(self) -> Iterator[Json]:
        calls = history.WireCalls(_VALID_ID)
        for entry in self.prompt.entries:
            if isinstance(entry, AssistantMessage):
                yield from self._assistant_items(entry, calls)
            elif isinstance(entry, Results):
                for result in entry.results:
                    yield {
                        "type": "function_call_output",
                        "call_id": calls.id_for(result),
                        "output": history.marked_result_text(result),
                    }
            else:
                yield {"role": "user", "content": list(map(_part, history.user_parts(entry)))}

    def _assistant_items(self, message: AssistantMessage, calls: history.WireCalls) -> list[Json]:
        if history.is_empty(message):
            return []
        items: list[Json] | None = history.unpack_native(message, self.target.name)
        if items is None:
            text = [_message(message.text)] if message.text.strip() else []
            items = text + [{"type": "function_call"} for _ in message.calls]
        places = (item for item in items if item["type"] == "function_call")
        for item, call in zip(places, map(calls.add, message.calls), strict=True):
            item.update(call_id=call.id, name=call.name, arguments=call.arguments)
        return items

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta":
                self.draft.add_text(event["delta"])
            case "response.function_call_arguments.delta":
                self.draft.add_to_call(self._call_of_delta(event), event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self.draft.add_reasoning(event["delta"])
            case "response.reasoning_summary_part.added":
                self.draft.end_thought()
            case "response.refusal.delta":
                self._refusal += event["delta"]
            case "response.output_item.added":
                self._open_item(event["item"], event.get("output_index"))
            case "response.output_item.done":
                self._items.append(event["item"])
                if event["item"]["type"] == "function_call":
                    call = self._find_call(event["item"], event.get("output_index"))
                    self._close_call(call, event["item"])
            case "response.completed" | "response.incomplete" | "response.failed" as kind:
                self._end({"status": kind.removeprefix("response."), **event["response"]})
            case "error" | None if event.get("type") or event.get("error"):
                raise failure_from(event, files=self.has_files)

    def _open_item(self, item: Json, position: int | None) -> None:
        if item["type"] == "message":
            self.draft.end_paragraph()
        elif item["type"] == "function_call":
            call = self.draft.open_call()
            self._calls.update(dict.fromkeys(_handles(item, position), call))
            self.draft.add_to_call(call, provider_id=item.get("call_id"), name=item.get("name"))

    def _find_call(self, item: Json, position: int | None) -> CallDraft | None:
        return next(filter(None, map(self._calls.get, _handles(item, position))), None)

    def _call_of_delta(self, event: Json) -> CallDraft:
        call = self._find_call({"id": event.get("item_id")}, event.get("output_index"))
        if call is None:
            raise ProviderError("broken", "Arguments came for a call that was never opened.")
        return call

    def _close_call(self, call: CallDraft | None, item: Json) -> None:
        call = call or self.draft.open_call()
        streamed, final = call.arguments, as_text(item.get("arguments") or "")
        if not final.startswith(streamed) and final and not _same_json(final, streamed):
            raise ProviderError("broken", "A call's final arguments differ from those streamed.")
        rest = final[len(streamed) :] if final.startswith(streamed) else ""
        self.draft.add_to_call(call, rest, provider_id=item.get("call_id"), name=item.get("name"))

    def _end(self, response: Json) -> None:
        self.ended = True
        self._response = response
        usage = response.get("usage") or {}
        self.draft.usage = Usage(
            usage.get("input_tokens") or 0,
            (usage.get("input_tokens_details") or {}).get("cached_tokens") or 0,
            usage.get("output_tokens") or 0,
        )
        if response["status"] != "completed":
            return
        # A server may skip the deltas and give text or calls only here.
        output = response.get("output") or []
        if not self.draft.text:
            self.draft.add_text("".join(map(_text_of, self._items or output)))
        for index, item in enumerate(item for item in output if item["type"] == "function_call"):
            in_its_place = self.draft.calls[index] if index < len(self.draft.calls) else None
            self._close_call(self._find_call(item, None) or in_its_place, item)

    def finish(self) -> Json | None:
        if not self._response:
            raise ended_early()
        if self._response.get("error") or self._response["status"] == "failed":
            raise failure_from(self._response.get("error"), files=self.has_files)
        if self._response["status"] != "completed":
            details = self._response.get("incomplete_details") or {}
            raise stopped(details.get("reason") or self._response["status"], _FAILURES)
        if self._refusal:
            raise ProviderError("refusal", self._refusal)
        if any(item.get("status") == "incomplete" for item in self._items):
            raise stopped("incomplete", _FAILURES)
        return self._native()

    def _native(self) -> Json | None:
        thoughts = [item for item in self._items if item["type"] == "reasoning"]
        # With nothing stored, reasoning that comes without its content cannot be sent back,
        # and neither can the ids of the items that follow it.
        whole = all(item.get("encrypted_content") or item.get("content") for item in thoughts)
        ids = ("id",) if thoughts and whole else ()
        items = []
        for item in self._items:
            if item["type"] == "reasoning" and whole:
                items.append({key: value for key, value in item.items() if key != "status"})
            elif item["type"] == "function_call":
                items.append(_only(item, "type", *ids))
            elif _text_of(item).strip():
                items.append(_message(_text_of(item)) | _only(item, "phase", *ids))
        while items and items[-1]["type"] == "reasoning":  # Refused unless an item follows it.
            items.pop()
        if not any(item["type"] == "reasoning" or "phase" in item for item in items):
            return None
        call_count = sum(item["type"] == "function_call" for item in items)
        return history.pack_native(self.target.name, items, call_count)


def _handles(item: Json, position: int | None) -> list[tuple[str, Any]]:
    """The ways in which events point to a call. Servers leave out one or another."""
    ids = [("id", item[key]) for key in ("id", "call_id") if item.get(key)]
    return ids if position is None else [*ids, ("position", position)]


def _same_json(one: str, other: str) -> bool:
    parsed = parse_object(one)
    return parsed is not None and parsed == parse_object(other)


def _only(item: Json, *keys: str) -> Json:
    return {key: item[key] for key in keys if item.get(key)}


def _text_of(item: Json) -> str:
    parts = item.get("content") if item["type"] == "message" else None
    return "".join(part.get("text") or "" for part in parts or ())


def _message(text: str) -> Json:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "role": "assistant", "status": "completed", "content": content}


def _part(part: str | Attachment) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if part.media_type.startswith("image/"):
        return {"type": "input_image", "image_url": history.as_data_url(part), "detail": "auto"}
    return {"type": "input_file", "filename": part.name, "file_data": history.as_data_url(part)}
