"""The turn that every stack runs, and a Chat Completions server that plays the model's part.

The user's message names the workload. It imports nothing of Agentweb, since the peers use it too.
"""

import asyncio
import json
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

KEYS = "abc"


@dataclass(frozen=True)
class Workload:
    reads: tuple = (0, 0, 0)  # Seconds that each takes.
    delay: float = 0  # Before each of the model's two responses.
    call_streaming: float = 0  # Seconds that the model takes to write each call.
    tool: str = "fetch"
    words: int = 50
    turns: int = 40

    @property
    def model_seconds(self):
        return 2 * self.delay + len(self.reads) * self.call_streaming

    @property
    def floor(self):
        return self.model_seconds + max(self.reads)

    @property
    def answer(self):
        return " ".join(["word"] * self.words)


READS = (0.65, 0.42, 0.78)
WORKLOADS = {
    "zero-delay": Workload(),
    "reference": Workload(READS, delay=0.1, turns=6),
    "blocking": Workload(READS, delay=0.1, tool="fetch_blocking", turns=6),
    "slow-stream": Workload((0.78, 0.65, 0.42), call_streaming=0.3, turns=3),
    "long-answer": Workload(words=500, turns=10),
    "longer-answer": Workload(words=5000, turns=10),
}
SECTION = """## A heading

Some **bold** words, some `code`, and [a link](https://example.com) in an ordinary paragraph.

- One item
- Another item

| Order | Total |
|---|---|
| 12345 | $129.00 |

```python
total = sum(line.price for line in order.lines)
```

"""
# The answer to the message "paced": Markdown, at 500 tokens a second.
PACED_ANSWER = SECTION * (20_000 // len(SECTION) + 1) + "The end."


async def fetch(key: str, seconds: float) -> str:
    """Look a key up in an asynchronous store."""
    await asyncio.sleep(seconds)
    return f"value-of-{key}"


def fetch_blocking(key: str, seconds: float) -> str:
    """Look a key up in a blocking store."""
    time.sleep(seconds)
    return f"value-of-{key}"


def chunk(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    header = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return {**header, "choices": [choice]}


def reply(workload, results):
    """Three calls; then, given their results, the answer."""
    yield chunk({"role": "assistant", "content": ""})
    if not results:
        for index, (key, seconds) in enumerate(zip(KEYS, workload.reads, strict=True)):
            function = {"name": workload.tool, "arguments": ""}
            call = {"id": f"call_{uuid4().hex}", "type": "function", "function": function}
            yield chunk({"tool_calls": [{"index": index, **call}]})
            if workload.call_streaming:
                time.sleep(workload.call_streaming)
            arguments = json.dumps({"key": key, "seconds": seconds})
            for piece in arguments[:5], arguments[5:]:
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    elif results == [f"value-of-{key}" for key in KEYS]:
        for n in range(workload.words):
            yield chunk({"content": " word" if n else "word"})
    else:
        yield chunk({"content": f"wrong results: {results}"})
    yield chunk({}, "stop" if results else "tool_calls")
    usage = {"prompt_tokens": 9, "completion_tokens": 9, "total_tokens": 18}
    yield {**chunk({}), "choices": [], "usage": usage}


def paced_reply():
    for start in range(0, len(PACED_ANSWER), 4):
        time.sleep(0.002)
        yield chunk({"content": PACED_ANSWER[start : start + 4]})
    yield chunk({}, "stop")


class _Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        start = max(n for n, message in enumerate(messages) if message["role"] == "user")
        name = messages[start]["content"]
        results = [each["content"] for each in messages[start:] if each["role"] == "tool"]
        if name == "paced":
            events = paced_reply()
        else:
            time.sleep(WORKLOADS[name].delay)
            events = reply(WORKLOADS[name], results)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events:
            self.send(f"data: {json.dumps(event)}\n\n".encode())
        self.send(b"data: [DONE]\n\n")
        self.send(b"")

    def send(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, *args):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, *args):
        """Clients may hang up as soon as they have read [DONE]."""


@contextmanager
def model_url():
    with _Server(("127.0.0.1", 0), _Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()
