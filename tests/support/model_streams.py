"""A scripted reply as each protocol's server-sent events."""

import json
import re
from uuid import uuid4

from .model_requests import sign

PIECE = object()  # Follows each word of the text and each whole call.
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 100, 40, 20
REFUSAL = "I cannot help with that."


def event(kind, /, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


def data(**fields):
    return f"data: {json.dumps(fields)}\n\n".encode()


def chat_chunk(finish_reason=None, **delta):
    return data(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])


def words(text):
    return re.findall(r"\S+\s*|\s+", text)


def fragments(arguments):
    size = max(8, len(arguments) // 8)
    return [arguments[start : start + size] for start in range(0, len(arguments), size)]


def new_id(prefix):
    return f"{prefix}_{uuid4().hex[:24]}"


def responses_stream(reply, request):
    output = []

    def item(opening, deltas, closing):
        position = {"output_index": len(output)}
        yield event("response.output_item.added", item=opening, **position)
        for kind, delta in deltas:
            yield event(f"response.{kind}.delta", item_id=opening["id"], delta=delta, **position)
            if kind == "output_text":
                yield PIECE
        output.append(opening | closing)
        if reply.ending not in ("break", "error"):
            yield event("response.output_item.done", item=output[-1], **position)

    yield event("response.created", response={"status": "in_progress"})
    if reply.reasoning:
        yield from item(
            {"type": "reasoning", "id": new_id("rs"), "summary": [], "encrypted_content": "part"},
            [("reasoning_summary_text", word) for word in words(reply.reasoning)],
            {
                "summary": [{"type": "summary_text", "text": reply.reasoning}],
                "encrypted_content": sign(request.body["model"], reply.reasoning),
            },
        )
    message = {"type": "message", "id": new_id("msg"), "role": "assistant", "content": []}
    if reply.text:
        yield from item(
            message,
            [("output_text", word) for word in words(reply.text)],
            {
                "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
                "phase": "commentary" if reply.calls else "final_answer",
                "status": "completed",
            },
        )
    if reply.ending == "refusal":
        content = [{"type": "refusal", "refusal": REFUSAL}]
        yield from item(message, [("refusal", REFUSAL)], {"content": content})
    for name, arguments in reply.calls:
        ids = {"id": new_id("fc"), "call_id": new_id("call")}
        yield from item(
            {"type": "function_call", "name": name, "arguments": "", **ids},
            [("function_call_arguments", fragment) for fragment in fragments(arguments)],
            {"arguments": arguments, "status": "completed"},
        )
        yield PIECE
    usage = {
        "input_tokens": INPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
    }
    response = {"status": "completed", "output": output, "usage": usage}
    if reply.ending == "error":
        yield event("error", code="server_error", message="The server had an error.")
    elif reply.ending == "limit":
        response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        yield event("response.incomplete", response=response)
    elif reply.ending != "break":
        yield event("response.completed", response=response)


def messages_stream(reply, request):
    blocks = []
    if reply.reasoning:
        deltas = [{"type": "thinking_delta", "thinking": word} for word in words(reply.reasoning)]
        signature = sign(request.body, len(request.body["messages"]), reply.reasoning)
        deltas.append({"type": "signature_delta", "signature": signature})
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if reply.text:
        deltas = [{"type": "text_delta", "text": word} for word in words(reply.text)]
        blocks.append(({"type": "text", "text": ""}, deltas))
    for name, raw in reply.calls:
        deltas = [{"type": "input_json_delta", "partial_json": part} for part in fragments(raw)]
        blocks.append(
            ({"type": "tool_use", "id": new_id("toolu"), "name": name, "input": {}}, deltas)
        )

    usage = {
        "input_tokens": INPUT_TOKENS - CACHED_TOKENS - 10,
        "cache_creation_input_tokens": 10,
        "cache_read_input_tokens": CACHED_TOKENS,
        "output_tokens": 1,
    }
    yield event("message_start", message={"role": "assistant", "content": [], "usage": usage})
    yield event("ping")
    for index, (block, deltas) in enumerate(blocks):
        yield event("content_block_start", index=index, content_block=block)
        for delta in deltas:
            yield event("content_block_delta", index=index, delta=delta)
            if block["type"] == "text":
                yield PIECE
        if reply.ending not in ("break", "error"):
            yield event("content_block_stop", index=index)
        if block["type"] == "tool_use":
            yield PIECE
    if reply.ending == "error":
        yield event("error", error={"type": "api_error", "message": "The server had an error."})
    elif reply.ending != "break":
        complete = "tool_use" if reply.calls else "end_turn"
        reason = {"limit": "max_tokens", "refusal": "refusal"}.get(reply.ending, complete)
        usage = {"output_tokens": OUTPUT_TOKENS, "input_tokens": None}
        yield event("message_delta", delta={"stop_reason": reason}, usage=usage)
        yield event("message_stop")


def chat_stream(reply, request):
    yield chat_chunk(role="assistant", content="")
    for word in words(reply.reasoning):
        yield chat_chunk(reasoning_content=word)
    for word in words(reply.text):
        yield chat_chunk(content=word)
        yield PIECE
    if reply.ending == "refusal":
        yield chat_chunk(refusal=REFUSAL)
    for index, (name, arguments) in enumerate(reply.calls):
        opening = {"index": index, "id": new_id("call"), "type": "function"}
        yield chat_chunk(tool_calls=[{**opening, "function": {"name": name, "arguments": ""}}])
        for fragment in fragments(arguments):
            yield chat_chunk(tool_calls=[{"index": index, "function": {"arguments": fragment}}])
        yield PIECE
    if reply.ending == "error":
        yield data(error={"type": "server_error", "message": "The server had an error."})
    elif reply.ending != "break":
        complete = "tool_calls" if reply.calls else "stop"
        yield chat_chunk("length" if reply.ending == "limit" else complete)
        if request.body.get("stream_options", {}).get("include_usage"):
            usage = {
                "prompt_tokens": INPUT_TOKENS,
                "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
                "completion_tokens": OUTPUT_TOKENS,
            }
            yield data(choices=[], usage=usage)
        yield b"data: [DONE]\n\n"


STREAMS = {"openai": responses_stream, "anthropic": messages_stream, "openai-chat": chat_stream}
