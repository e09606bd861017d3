import pytest

from tests.support.model import PROTOCOLS, ScriptedModel


@pytest.fixture
def provider(monkeypatch):
    scripted = ScriptedModel().start()
    for name, value in scripted.environ.items():
        monkeypatch.setenv(name, value)
    yield scripted
    scripted.stop()


@pytest.fixture(params=PROTOCOLS)
def protocol(request):
    return request.param


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr("agentweb.llm.streaming._backoff", lambda state: 0)
