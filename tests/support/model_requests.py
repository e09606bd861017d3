"""Reads a request of any protocol into one form, and refuses what a provider would refuse."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from functools import cache

from jsonschema import Draft202012Validator, SchemaError

MAX_TOOLS = 128
TOOL_NAME = r"[a-zA-Z0-9_-]{1,64}"
CALL_ID = {"openai": r".{1,64}", "anthropic": r"[a-zA-Z0-9_-]+", "openai-chat": r".{1,40}"}


class Refusal(Exception):
    pass


@dataclass(frozen=True)
class SentResult:
    call_id: str  # As on the wire, so usually the provider's.
    text: str
    is_error: bool


@dataclass(frozen=True)
class SentCall:
    call_id: str
    name: str
    arguments: dict


@dataclass
class Request:
    protocol: str
    body: dict = field(repr=False)
    headers: object = field(repr=False)
    system: str = ""
    tools: list = field(default_factory=list)  # The names that the model may call.
    texts: list = field(default_factory=list)  # In the user's role.
    answers: list = field(default_factory=list)  # The assistant's texts.
    reasoning: list = field(default_factory=list)
    attachments: list = field(default_factory=list)  # Media types, of all but text files.
    calls: list = field(default_factory=list)
    results: list = field(default_factory=list)
    last_results: list = field(default_factory=list)


def require(condition, why):
    if not condition:
        raise Refusal(why)


def sign(*parts):
    """A signature. Given a Messages body and a position, it covers all before that position."""
    if isinstance(parts[0], dict):
        body, position, text = parts
        before = body["messages"][:position]
        parts = (body["model"], body.get("system"), body.get("tools"), before, text)
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def read_request(protocol, raw_body, headers):
    read = {"openai": read_responses, "anthropic": read_messages, "openai-chat": read_chat}
    try:
        body = parse_json(raw_body)
        require(body["model"] and body["stream"] is True, "A model and a stream are required.")
        history = History(Request(protocol, body, headers))
        read[protocol](body, history)
        history.end()
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise Refusal(f"Malformed request: {error!r}") from error
    return history.request


def parse_json(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


@cache
def check_schema(text):
    schema = json.loads(text)
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise Refusal(f"Invalid tool schema: {error.message}") from error
    require(schema.get("type") == "object", "A tool's schema must be of type object.")
    require("properties" in schema, "A tool's schema is missing properties.")
    banned = schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}
    require(not banned, f"A tool's schema may not have {sorted(banned)} at its top.")


class History:
    """The rules that the protocols share."""

    def __init__(self, request):
        self.request = request
        self.open_calls = set()
        self.call_ids = set()
        self.last_role = None

    def offer(self, tools, schema_key):
        require(len(tools) <= MAX_TOOLS, f"Too many tools: {len(tools)}.")
        for tool in tools:
            require(re.fullmatch(TOOL_NAME, tool["name"]), f"Invalid tool name {tool['name']!r}.")
            require(tool["name"] not in self.request.tools, "Tool names must be unique.")
            check_schema(json.dumps(tool[schema_key]))
            self.request.tools.append(tool["name"])

    def require_results(self):
        require(not self.open_calls, f"Calls without a result: {sorted(self.open_calls)}.")

    def user(self, text=None, media_type=None):
        self.require_results()
        self.last_role = "user"
        if media_type:
            self.request.attachments.append(media_type)
        else:
            require(text.strip(), "Empty content in a user message.")
            self.request.texts.append(text)

    def user_data(self, url):
        self.user(media_type=re.fullmatch(r"data:([\w/]+);base64,[\w+/=]+", url)[1])

    def assistant(self, text=None):
        require(self.last_role, "The first message must be the user's.")
        if self.last_role != "assistant":
            self.require_results()
        self.last_role = "assistant"
        self.request.last_results = []
        if text is not None:
            require(text.strip(), "Empty content in an assistant message.")
            self.request.answers.append(text)

    def call(self, call_id, name, arguments):
        self.assistant()
        require(re.fullmatch(CALL_ID[self.request.protocol], call_id), f"Invalid id {call_id!r}.")
        require(call_id not in self.call_ids, f"Duplicate id {call_id!r}.")
        require(re.fullmatch(TOOL_NAME, name), f"Invalid tool name {name!r} in a call.")
        require(isinstance(arguments, dict), "A call's arguments must be a JSON object.")
        self.call_ids.add(call_id)
        self.open_calls.add(call_id)
        self.request.calls.append(SentCall(call_id, name, arguments))

    def result(self, call_id, text, is_error=None):
        require(call_id in self.open_calls, f"A result without a call: {call_id!r}.")
        require(text.strip(), "Empty content in a result.")
        if is_error is None:  # OpenAI's protocols have no flag, so the adapters mark the text.
            text, is_error = text.removeprefix("[error] "), text.startswith("[error] ")
        self.open_calls.remove(call_id)
        self.last_role = "tool"
        self.request.results.append(SentResult(call_id, text, is_error))
        self.request.last_results.append(self.request.results[-1])

    def end(self):
        self.require_results()
        require(self.last_role in ("user", "tool"), "The last message must be the user's.")


def parts_of(content, kind="text"):
    require(content, "Empty content.")
    return [{"type": kind, "text": content}] if isinstance(content, str) else content


def read_responses(body, history):
    history.request.system = body.get("instructions", "")
    tools = body.get("tools", [])
    require(all("strict" in tool for tool in tools), "A function tool needs 'strict'.")
    history.offer(tools, "parameters")
    items = body["input"]
    for item, following in zip(items, [*items[1:], {}], strict=True):
        kind = item.get("type", "message")
        if kind == "function_call":
            history.call(item["call_id"], item["name"], parse_json(item["arguments"]))
        elif kind == "function_call_output":
            history.result(item["call_id"], item["output"])
        elif kind == "reasoning":
            text = "".join(part["text"] for part in item["summary"])
            signed = item["encrypted_content"] == sign(body["model"], text)
            require(signed, "The encrypted content could not be verified.")
            require(following.get("id"), "Reasoning without its required following item.")
            history.assistant()
            history.request.reasoning.append(text)
        elif item["role"] == "assistant":
            for part in parts_of(item["content"], "output_text"):
                require(part["type"] == "output_text", "Invalid assistant content.")
                history.assistant(part["text"])
        else:
            require(item["role"] == "user", "Invalid role.")
            for part in parts_of(item["content"], "input_text"):
                if part["type"] == "input_text":
                    history.user(part["text"])
                else:
                    key = {"input_image": "image_url", "input_file": "file_data"}[part["type"]]
                    history.user_data(part[key])


def read_messages(body, history):
    require(body["max_tokens"] > 0, "max_tokens is required.")
    if "system" in body:
        history.request.system = "".join(part["text"] for part in parts_of(body["system"]))
        require(history.request.system.strip(), "Empty system text.")
    history.offer(body.get("tools", []), "input_schema")
    require("tools" in body or "tool_choice" not in body, "tool_choice needs tools.")
    if body.get("tool_choice") == {"type": "none"}:
        history.request.tools = []
    for position, message in enumerate(body["messages"]):
        for block in parts_of(message["content"]):
            match message["role"], block["type"]:
                case "user", "text":
                    history.user(block["text"])
                case "user", "image" | "document":
                    history.user(media_type=block["source"]["media_type"])
                case "user", "tool_result":
                    is_error = block.get("is_error", False)
                    history.result(block["tool_use_id"], block["content"], is_error)
                case "assistant", "text":
                    history.assistant(block["text"])
                case "assistant", "tool_use":
                    require(body.get("tools"), "A request with tool_use blocks must define tools.")
                    history.call(block["id"], block["name"], block["input"])
                case "assistant", "thinking":
                    signed = block["signature"] == sign(body, position, block["thinking"])
                    require(signed, "Invalid `signature` in `thinking` block.")
                    history.assistant()
                    history.request.reasoning.append(block["thinking"])
                case "assistant", "redacted_thinking":
                    history.assistant()
                case unknown:
                    raise Refusal(f"Invalid block: {unknown}.")
        if message["role"] == "user":
            history.require_results()


def read_chat(body, history):
    require(body.get("tools") != [], "'tools' may not be empty.")
    require("tools" in body or "parallel_tool_calls" not in body, "Parallel calls need tools.")
    history.offer([tool["function"] for tool in body.get("tools", [])], "parameters")
    for position, message in enumerate(body["messages"]):
        if message["role"] == "system":
            require(position == 0, "The system message must come first.")
            history.request.system = message["content"]
        elif message["role"] == "tool":
            history.result(message["tool_call_id"], message["content"])
        elif message["role"] == "assistant":
            history.require_results()
            require(message.get("tool_calls") != [], "'tool_calls' may not be empty.")
            require(message.get("content") or message.get("tool_calls"), "Empty content.")
            history.assistant(message.get("content") or None)
            if "reasoning_content" in message:
                history.request.reasoning.append(message["reasoning_content"])
            for call in message.get("tool_calls", []):
                function = call["function"]
                history.call(call["id"], function["name"], parse_json(function["arguments"]))
        else:
            require(message["role"] == "user", "Invalid role.")
            for part in parts_of(message["content"]):
                if part["type"] == "text":
                    history.user(part["text"])
                else:
                    key = {"image_url": "url", "file": "file_data"}[part["type"]]
                    history.user_data(part[part["type"]][key])
