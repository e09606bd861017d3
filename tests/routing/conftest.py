import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agentweb.routing import ToolDocument, open_embedder

SHOP = {
    "orders": {
        "get_order": "Return an order's status and total.",
        "refund_order": "Refund part or all of a purchase.",
        "cancel_order": "Cancel a purchase before it ships.",
    },
    "mail": {
        "send_email": "Send an email to a customer.",
        "search_inbox": "Search the received letters.",
    },
    "weather": {"getForecast": "Tell whether it will rain in a city."},
    "billing": {"create_invoice": "为客户开具发票。"},
}
TOPICS = [("refund", "money"), ("email", "write"), ("rain", "umbrella"), ("cancel", "abort")]


@pytest.fixture
def shop():
    return [
        ToolDocument(name, domain, description, {}, owner="ops")
        for domain, tools in SHOP.items()
        for name, description in tools.items()
    ]


class Embeddings(BaseHTTPRequestHandler):
    """An embeddings endpoint with one dimension for each topic."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.texts += request["input"]
        self.server.keys.add(self.headers["Authorization"])
        vectors = [
            [float(any(word in text.lower() for word in topic)) for topic in TOPICS]
            for text in request["input"]
        ]
        data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        answer = {"data": data[::-1]}
        status, answer = self.server.fault or (200, answer)
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Embeddings) as server:
        server.texts, server.keys, server.fault = [], set(), None
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def embedder(endpoint, tmp_path):
    return open_embedder("openai:topics", tmp_path, base_url=endpoint.url, api_key="key")


@pytest.fixture(scope="session")
def local_model(tmp_path_factory):
    model = open_embedder("", tmp_path_factory.mktemp("embeddings"))
    if model is None:
        pytest.skip("needs the embeddings extra")
    return model
