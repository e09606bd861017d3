"""A signed-in page's requests and socket, without a browser."""

import json
import time
from contextlib import ExitStack
from uuid import uuid4

import pytest
from django.conf import settings
from django.test import Client
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect


def client_of(user):
    """Django's test client, signed in."""
    client = Client(headers={"host": "localhost"})
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client


def session_key(client):
    return client.cookies[settings.SESSION_COOKIE_NAME].value


class PageSocket:
    """`path` is `conversations/ID?version=N`, `approvals`, `requests/ID` or `count`."""

    def __init__(self, url, path, cookie, origin=None):
        address = f"{url.replace('http', 'ws', 1)}/ws/{path}"
        self._stack = ExitStack()
        self.connection = self._stack.enter_context(
            connect(
                address, origin=origin or url, additional_headers={"Cookie": cookie}, proxy=None
            )
        )
        self.frames = []

    def send(self, text, **command):
        """Send a message, and return its client id."""
        command = {"type": "send", "text": text, "client_id": uuid4().hex, **command}
        self.connection.send(json.dumps(command))
        return command["client_id"]

    def until(self, condition, seconds=20):
        """Read on to the first frame that meets the condition, and return it."""
        deadline = time.monotonic() + seconds
        while True:
            self.frames.append(json.loads(self.connection.recv(deadline - time.monotonic())))
            if condition(self.frames[-1]):
                return self.frames[-1]

    def until_key(self, key):
        return self.until(lambda frame: key in frame)

    def until_shown(self, text):
        return self.until(lambda frame: text in frame.get("parts", ""))

    def until_status(self, status):
        return self.until(lambda frame: frame.get("conversation", {}).get("status") == status)

    def ready(self):
        """Read what the page had missed, which ends with the first heartbeat."""
        self.until_key("beat")
        return self

    def closing_code(self):
        with pytest.raises(ConnectionClosed) as closed:
            self.until(lambda frame: False)
        return closed.value.rcvd.code

    @property
    def parts(self):
        return "".join(frame.get("parts", "") for frame in self.frames)

    def close(self):
        self._stack.close()


@pytest.fixture
def open_socket(server):
    """`open_socket(client, path)` opens the socket of a page that this client has loaded."""
    opened = []

    def open_socket(client, path, **options):
        cookie = f"{settings.SESSION_COOKIE_NAME}={session_key(client) if client else ''}"
        opened.append(PageSocket(server.url, path, cookie, **options))
        return opened[-1]

    yield open_socket
    for socket in opened:
        socket.close()
