import json
import socket

import httpx2
import pytest
from django.contrib.staticfiles import finders
from django.templatetags.static import static

from tests.support.model import says

STYLES = "admin/css/base.css"


@pytest.fixture(scope="module")
def http():
    with httpx2.Client(trust_env=False) as client:
        yield client


def test_the_longest_message_passes_however_it_is_escaped(model, chat):
    model.script(says("Noted."))
    assert chat.post("😀" * 100_000).status_code == 202
    assert chat.texts("user") == ["😀" * 100_000]


@pytest.mark.parametrize("kind", ["application/json", "multipart/form-data; boundary=x"])
def test_a_huge_body_is_refused_before_it_is_sent(server, kind):
    with socket.create_connection(("127.0.0.1", server.port), timeout=10) as client:
        client.sendall(
            "POST /api/conversations HTTP/1.1\r\nHost: localhost\r\n"
            f"Content-Type: {kind}\r\nContent-Length: {10**10}\r\n\r\n".encode()
        )
        head, _, body = client.recv(1000).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 413") and "larger than" in json.loads(body)["detail"]


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_client_that_sends_all_of_a_large_body_still_reads_the_refusal(agent, is_chunked):
    pieces = [b" " * 100_000] * 80
    content = iter(pieces) if is_chunked else b"".join(pieces)
    assert agent.request("POST", "conversations", content=content).status_code == 413
    assert agent.calls("pending") == []


def test_the_largest_attachments_reach_the_application(server, http):
    files = [("files", (f"{number}.txt", b"x" * 5_000_000)) for number in range(5)]
    assert http.post(f"{server.url}/api/conversations", files=files).status_code == 401


def test_a_linked_static_file_is_compressed_and_cached_for_good(server, http):
    response = http.get(server.url + static(STYLES))
    assert response.headers["Content-Encoding"] == "gzip"
    assert response.headers["Content-Type"] == "text/css; charset=utf-8"
    assert "immutable" in response.headers["Cache-Control"]
    with open(finders.find(STYLES), "rb") as file:  # noqa: PTH123
        assert response.content == file.read()


@pytest.mark.parametrize("query", ["", "?v=another-version"])
def test_any_other_address_of_a_static_file_is_checked_each_time(server, http, query):
    address = f"{server.url}/static/{STYLES}{query}"
    response = http.get(address, headers={"Accept-Encoding": "identity"})
    assert response.headers["Cache-Control"] == "no-cache"
    assert "Content-Encoding" not in response.headers
    assert http.get(address, headers={"If-None-Match": response.headers["ETag"]}).status_code == 304


@pytest.mark.parametrize("name", ["absent.css", "admin", "%2e%2e/manage.py", "%00"])
def test_only_static_files_are_served(server, http, name):
    assert http.get(f"{server.url}/static/{name}").status_code == 404
