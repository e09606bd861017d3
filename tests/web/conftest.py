import pytest

from tests.support.pages import ask, late_write, paid  # noqa: F401
from tests.support.sockets import client_of, open_socket  # noqa: F401


@pytest.fixture
def hers(agent):
    """The agent's browser."""
    return client_of(agent.user)


@pytest.fixture
def his(approver):
    return client_of(approver.user)


@pytest.fixture
def strangers(person):
    """The browser of an administrator who may use every tool, and approve none."""
    return client_of(person("stranger", admin=True, use="*").user)
