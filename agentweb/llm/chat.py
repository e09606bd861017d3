"""The Chat Completions protocol, as OpenAI and the servers compatible with it speak it."""

import re
from collections.abc import Iterator
from typing import Any

from . import history
from .adapter import Adapter, Json, Target, merged
from .draft import CallDraft, Draft, as_text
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

_VALID_ID = re.compile(r"[!-~]{1,40}")
_COMPLETE = ("stop", "tool_calls", "eos", "end_turn")
_FAILURES: dict[str, Failure] = {
    "length": "output_limit",
    "content_filter": "refusal",
    "insufficient_system_resource": "overloaded",
}


class Chat(Adapter):
    path = "/chat/completions"

    def __init__(self, target: Target, prompt: Prompt, draft: Draft) -> None:
        super().__init__(target, prompt, draft)
        self._by_index: dict[int, CallDraft] = {}
        self._by_id: dict[str, CallDraft] = {}
        self._finish_reason = ""
        self._refusal = ""
        # Reasoning and signatures go back to the same model under the names they came with.
        self._reasoning_field = ""
        self._fields: Json = {}
        self._call_fields: dict[str, Json] = {}

    def body(self) -> Json:
        body: Json = {
            "model": self.target.model_id,
            "messages": list(self._messages()),
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if self.prompt.tools:
            body["parallel_tool_calls"] = True
            body["tools"] = [
                {
                    "type": "function",
                    "function": {
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": tool.parameters,
                    },
                }
                for tool in self.prompt.tools
            ]
        # Compatible servers may refuse or ignore the fields that OpenAI added later.
        is_openai = self.target.host.endswith((".openai.com", ".openai.azure.com"))
        if is_openai:
            body["store"] = False
        if limit := self.target.options.get("max_output_tokens"):
            body["max_completion_tokens" if is_openai else "max_tokens"] = limit
        if effort := self.target.options.get("reasoning_effort"):
            body["reasoning_effort"] = effort
        return body

    def _messages(self) -> Iterator[Json]:
        if self.prompt.system.strip():
            yield {"role": "system", "content": self.prompt.system}
        calls = history.WireCalls(_VALID_ID)
        for entry in self.prompt.entries:
            if isinstance(entry, AssistantMessage):
                if not history.is_empty(entry):
                    yield self._assistant_message(entry, calls)
            elif isinstance(entry, Results):
                for result in entry.results:
                    text = history.marked_result_text(result)
                    yield {"role": "tool", "tool_call_id": calls.id_for(result), "content": text}
            else:
                yield {"role": "user", "content": _content(history.user_parts(entry))}

    def _assistant_message(self, message: AssistantMessage, calls: history.WireCalls) -> Json:
        native = history.unpack_native(message, self.target.name) or {"message": {}, "calls": {}}
        text = message.text if message.text.strip() else None
        sent: Json = {"role": "assistant", "content": text, **native["message"]}
        if message.calls:
            sent["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                    **native["calls"].get(str(index), {}),
                }
                for index, call in enumerate(map(calls.add, message.calls))
            ]
        return sent

    def read(self, event: Json) -> None:
        if event.get("error") or event.get("object") == "error":
            raise failure_from(event, files=self.has_files)
        if usage := event.get("usage"):
            self.draft.usage = Usage(
                usage.get("prompt_tokens") or 0,
                (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
                usage.get("completion_tokens") or 0,
            )
        for choice in event.get("choices") or ():
            self._read_delta(choice.get("delta") or {})
            reason = choice.get("finish_reason")
            if reason and self._finish_reason in ("", *_COMPLETE):
                self._finish_reason = reason.lower()

    def _read_delta(self, delta: Json) -> None:
        for field in ("reasoning_content", "reasoning"):
            if delta.get(field) is not None and not self.draft.heard:
                self._reasoning_field = field
            if delta.get(field):
                self._reasoning_field = field
                self.draft.add_reasoning(delta[field])
                break  # Some servers send the same text under both names.
        self.draft.add_text(delta.get("content"))
        self._refusal += delta.get("refusal") or ""
        if details := delta.get("reasoning_details"):
            self._fields.setdefault("reasoning_details", []).extend(details)
        if extra := delta.get("extra_content"):
            self._fields = merged(self._fields, {"extra_content": extra})
        for fragment in delta.get("tool_calls") or ():
            self._read_fragment(fragment)

    def _read_fragment(self, fragment: Json) -> None:
        function = fragment.get("function") or {}
        index, provider_id = fragment.get("index"), fragment.get("id") or ""
        name, given = function.get("name") or "", function.get("arguments")
        arguments = "" if given is None else as_text(given)

        call = self._latest_call(index, provider_id)
        if call is None or _starts_another(call, provider_id, name, arguments):
            call = self.draft.open_call()
        elif call.closed and name and arguments and arguments == call.arguments:
            arguments = ""  # The finished call, restated.
        if index is not None:
            self._by_index[index] = call
        if provider_id:
            self._by_id[provider_id] = call
        if extra := fragment.get("extra_content"):
            self._call_fields[str(call.index)] = {"extra_content": extra}
        self.draft.add_to_call(call, arguments, provider_id=provider_id, name=name)

    def _latest_call(self, index: int | None, provider_id: str) -> CallDraft | None:
        if index is None:
            return self._by_id.get(provider_id) or next(reversed(self.draft.calls), None)
        call = self._by_index.get(index)
        if call and provider_id != call.provider_id:
            return self._by_id.get(provider_id, call)
        return call

    def finish(self) -> Json | None:
        if not self._finish_reason:
            raise ended_early()
        if self._finish_reason not in _COMPLETE:
            raise stopped(self._finish_reason, _FAILURES)
        if self._refusal:
            raise ProviderError("refusal", self._refusal)
        if self._reasoning_field:
            self._fields[self._reasoning_field] = self.draft.reasoning
        if not self._fields and not self._call_fields:
            return None
        blocks = {"message": self._fields, "calls": self._call_fields}
        return history.pack_native(self.target.name, blocks, len(self.draft.calls))


def _starts_another(call: CallDraft, provider_id: str, name: str, arguments: str) -> bool:
    """Whether a fragment that points to `call` opens a new call instead.

    Servers omit the index, keep it at 0, repeat names, and send ids that are empty or change with
    each fragment. So only a fragment with a name opens a call, and only if it cannot be this one.
    What stays ambiguous is joined, which gives arguments that do not parse and are refused.
    """
    if not name or not call.name:
        return False
    if name != call.name:
        return True
    if provider_id and call.provider_id:
        has_begun = call.length > 0 or arguments != ""
        return provider_id != call.provider_id and (call.closed or not has_begun)
    return call.closed and arguments.lstrip().startswith("{")


def _content(parts: list[str | Attachment]) -> Any:
    texts = [part for part in parts if isinstance(part, str)]
    # Servers without vision often take nothing but a string.
    return "\n\n".join(texts) if len(texts) == len(parts) else list(map(_part, parts))


def _part(part: str | Attachment) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.media_type.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": history.as_data_url(part)}}
    return {"type": "file", "file": {"filename": part.name, "file_data": history.as_data_url(part)}}
