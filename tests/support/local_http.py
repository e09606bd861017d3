"""Stand-ins for other people's HTTP services, on loopback."""

import atexit
import json
import secrets
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def free_port():
    """Below those that the system hands out, so that it stays free while its server is down."""
    while True:
        address = "127.0.0.1", 20_000 + secrets.randbelow(10_000)
        with suppress(OSError), socket.create_server(address):
            # Holding its UDP twin keeps the other test processes off it.
            atexit.register((twin := socket.socket(type=socket.SOCK_DGRAM)).close)
            twin.bind(address)
            return address[1]


@contextmanager
def serving(answer):
    """Yield an address. `answer(request)` gives (status, JSON, headers?), or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            if (reply := answer(self)) is None:
                return
            status, data, *headers = reply
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **dict(*headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(data).encode())

        do_GET = do_DELETE = do_POST

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
