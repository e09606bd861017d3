"""A scripted model behind real HTTP, in all three protocols, as strict as the providers are.

Script it with `says`, `calls` and the other replies here. Agentweb tries a request three times
after 429, 5xx or a stream that fails before its first word, so script such a failure three times,
with `retry_after=0` to spare the waits.
"""

import contextlib
import json
import select
import socket
import threading
from collections import deque
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .model_requests import Refusal, read_request
from .model_streams import PIECE, STREAMS

PROTOCOLS = ("openai", "anthropic", "openai-chat")
PATHS = {
    "/v1/responses": "openai",
    "/v1/messages": "anthropic",
    "/v1/chat/completions": "openai-chat",
}
TOO_LONG = {
    "openai": "Your input exceeds the context window of this model.",
    "anthropic": "prompt is too long: 210000 tokens > 200000 maximum",
    "openai-chat": "This model's maximum context length is 128000 tokens.",
}


@dataclass(frozen=True)
class Reply:
    text: str = ""
    reasoning: str = ""
    calls: tuple = ()  # Pairs of a name and raw arguments.
    delay: float = 0
    ending: str = "complete"  # Or: break, limit, refusal, error.
    status: int = 200
    message: str | dict = ""  # A dict holds one for each protocol.
    retry_after: float | str | None = None
    release: threading.Event | None = None
    held_after: int = 0
    raw: bytes | None = None
    content_type: str = "text/event-stream"


def says(text, *, reasoning="", delay=0):
    """Stream `text` word by word, after `delay` seconds."""
    return Reply(text=text, reasoning=reasoning, delay=delay)


def calls(name, /, **arguments):
    return calls_raw(name, json.dumps(arguments, ensure_ascii=False, default=str))


def calls_raw(name, raw_arguments):
    return Reply(calls=((name, raw_arguments),))


def together(*replies):
    """One response with all these calls. A `says` among them adds its text and reasoning."""
    return Reply(
        text="".join(reply.text for reply in replies),
        reasoning="".join(reply.reasoning for reply in replies),
        calls=tuple(call for reply in replies for call in reply.calls),
        delay=sum(reply.delay for reply in replies),
    )


def fails(status, message="", retry_after=None):
    return Reply(status=status, message=message or "Scripted failure.", retry_after=retry_after)


def too_long():
    return fails(400, TOO_LONG)


def breaks_off(reply):
    """Close the stream inside the last call's arguments or, with no calls, inside the text."""
    return replace(_cut(reply), ending="break")


def hits_limit(reply):
    return replace(_cut(reply), ending="limit")


def refuses():
    return Reply(ending="refusal")


def errors_midstream():
    return Reply(text="Let me ", ending="error")


def held(reply, event, *, after=1):
    """Stream `after` pieces (words of the text, then whole calls), then wait for `event`."""
    return replace(reply, release=event, held_after=after)


def streams(raw, content_type="text/event-stream"):
    """Send exactly these bytes."""
    return Reply(raw=raw, content_type=content_type)


def _cut(reply):
    if not reply.calls:
        return replace(reply, text=reply.text[: (len(reply.text) + 1) // 2])
    *whole, (name, arguments) = reply.calls
    return replace(reply, calls=(*whole, (name, arguments[: (len(arguments) + 1) // 2])))


class ScriptedModel:
    def __init__(self):
        self._lock = threading.Lock()
        self._sockets = set()
        self._was_reset = threading.Event()
        self.reset()

    def start(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def stop(self):
        self._was_reset.set()
        self._server.shutdown()
        self._server.server_close()
        for connection in self._sockets.copy():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def reset(self):
        """Forget the script and the records, and drop the streams that are still held."""
        with self._lock:
            self._was_reset.set()
            self._was_reset = threading.Event()
            self._script = deque()
            self._responder = None
            self.requests = []
            self.refusals = []
            self.connections = 0
            self.hung_up = threading.Event()  # A client closed a stream that was waiting.

    @property
    def environ(self):
        address = f"http://127.0.0.1:{self._server.server_port}"
        return {
            "OPENAI_API_KEY": "scripted-openai-key",
            "OPENAI_BASE_URL": f"{address}/v1",
            "ANTHROPIC_API_KEY": "scripted-anthropic-key",
            "ANTHROPIC_BASE_URL": address,
        }

    def script(self, *replies):
        self._script.extend(replies)

    def respond_with(self, responder):
        """Answer with `responder(request)` whenever the script is empty."""
        self._responder = responder

    def last_results(self):
        return self.requests[-1].last_results

    def _reply_to(self, request, was_reset):
        with self._lock:
            if was_reset.is_set():
                raise ConnectionAbortedError
            self.requests.append(request)
            if self._script:
                return self._script.popleft()
            responder = self._responder
        if responder is None:
            raise Refusal("Unscripted request: the script has no reply left.")
        return responder(request)


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        self.model = self.server.model
        self.model.connections += 1
        self.model._sockets.add(self.connection)
        with contextlib.suppress(ConnectionError):
            super().handle()
        self.model._sockets.discard(self.connection)

    def do_POST(self):
        self.was_reset, refusals = self.model._was_reset, self.model.refusals
        body = self.rfile.read(int(self.headers["Content-Length"]))
        # It may be the last request of the test before, whose job has been cancelled.
        if self.has_hung_up():
            raise ConnectionAbortedError
        protocol = PATHS.get(self.path.partition("?")[0])
        if protocol is None:
            return self.send_failure(fails(404, "Not Found"), protocol)
        try:
            request = read_request(protocol, body, self.headers)
            reply = self.model._reply_to(request, self.was_reset)
        except Refusal as refusal:
            refusals.append(str(refusal))
            reply = fails(400, str(refusal))
        if reply.status != 200:
            return self.send_failure(reply, protocol)
        return self.send_stream(reply, request)

    def send_failure(self, reply, protocol):
        message = reply.message[protocol] if isinstance(reply.message, dict) else reply.message
        kind = "invalid_request_error" if reply.status < 429 else "api_error"
        body = json.dumps({"type": "error", "error": {"type": kind, "message": message}}).encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if reply.retry_after is not None:
            self.send_header("Retry-After", str(reply.retry_after))
        self.end_headers()
        self.wfile.write(body)

    def send_stream(self, reply, request):
        self.send_response(200)
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if self.was_reset.wait(reply.delay):
            raise ConnectionAbortedError
        chunks = STREAMS[request.protocol](reply, request) if reply.raw is None else [reply.raw]
        pieces = 0
        for chunk in chunks:
            if reply.release and pieces >= reply.held_after:
                self.wait_for(reply.release)
            if chunk is PIECE:
                pieces += 1
            elif chunk:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        if reply.release:
            self.wait_for(reply.release)
        self.wfile.write(b"0\r\n\r\n")

    def wait_for(self, release):
        while not release.wait(0.01):
            if self.was_reset.is_set():
                raise ConnectionAbortedError
            if self.has_hung_up():
                self.model.hung_up.set()
                raise ConnectionAbortedError

    def has_hung_up(self):
        poller = select.poll()
        poller.register(self.connection, select.POLLIN)
        return bool(poller.poll(0))
