import pytest
from django.test import Client

from tests.support.browser import chromium, window  # noqa: F401
from tests.support.people import PASSWORD
from tests.support.sockets import open_socket  # noqa: F401


class Visitor(Client):
    def sign_in(self, name="agent", password=PASSWORD, *, path="/sign-in", **headers):
        return self.post(path, {"username": name, "password": password}, headers=headers)

    @property
    def is_signed_in(self):
        return self.get("/account/tokens").status_code == 200


@pytest.fixture
def visitor(server):
    """Makes a browser with no cookies."""
    return lambda: Visitor(SERVER_NAME="localhost")


@pytest.fixture
def signed_in(visitor, agent):
    client = visitor()
    client.sign_in()
    return client
