import importlib
import json
import sys

import pytest

from tests.support.model import calls, says
from tests.support.people import until


@pytest.fixture
def load(monkeypatch):
    """Import a bundled module afresh, as a start-up with these variables would."""

    def load(module, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        try:
            importlib.import_module(module)
        finally:
            sys.modules.pop(module, None)

    return load


@pytest.fixture
def ask(model, agent):
    """Have the model make one call, in a new conversation, and return the call."""

    def ask(name, /, **arguments):
        model.reset()
        model.script(calls(name, **arguments), *[says("Done.")] * 3)
        ask.chat = agent.chat()
        ask.chat.send()
        return next(call for call in ask.chat.calls() if call["tool"] == name)

    return ask


@pytest.fixture
def read(ask):
    def read(name, /, **arguments):
        call = ask(name, **arguments)
        assert call["state"] == "succeeded", call["result"]
        return json.loads(call["result"])

    return read


@pytest.fixture
def approved(ask, approver):
    """`ask`, approve, and return the call as it ended."""

    def approved(name, /, **arguments):
        request = ask(name, **arguments)
        assert request["state"] == "pending", request["result"]
        approver.approve(request)
        ended = ("succeeded", "failed", "unknown", "refused")
        until(lambda: approver.call(request)["state"] in ended, "the write's end")
        return ask.chat.calls()[0]

    return approved
