"""Fixtures for tests of the pages, with or without a browser."""

import itertools
import threading
from decimal import Decimal

import pytest

from agentweb import Preview, tool
from tests.support.model import calls, says


@pytest.fixture
def paid():
    """Declares the write `pay`, and lists the arguments of each time that it ran."""
    ran = []

    @tool(domain="money", resource="account:{to}")
    def pay(to: str, amount: Decimal, memo: str = "") -> str:
        """Pay someone.

        Args:
            amount: In dollars.
        """
        if memo == "crash":
            raise ConnectionError
        ran.append((to, str(amount), memo))
        return f"Paid {to}."

    @pay.preview
    def preview(to: str, amount: Decimal) -> Preview:
        return Preview(title=f"Pay ${amount} to {to}", details={"Bank": "First"})

    return ran


@pytest.fixture
def ask(model, agent, paid):
    """Make a request in a new conversation. It is the API's call, with the `chat`."""
    numbers = itertools.count(1)
    wanted = {}

    def respond(request):
        return calls("pay", **wanted.pop("arguments")) if wanted else says("Noted.")

    def ask(text="Please pay", *, by=agent, **arguments):
        for chat in ask.chats:
            chat.settled()
        wanted["arguments"] = {"to": f"payee{next(numbers)}", "amount": "10", **arguments}
        chat = by.chat()
        chat.send(text)
        ask.chats.append(chat)
        return chat.only_request() | {"chat": chat}

    ask.chats = []
    model.respond_with(respond)
    return ask


@pytest.fixture
def late_write(model, chat, approver):
    """A write that has timed out as unknown, and the event that lets it succeed after all."""
    release = threading.Event()

    @tool(domain="money", timeout=0.05)
    def wire() -> str:
        """Wire money."""
        release.wait(20)
        return "Sent"

    model.script(calls("wire"))
    model.respond_with(lambda request: says("Noted."))
    chat.send()
    call = approver.wait_for(approver.approve(chat.only_request()), "unknown")
    return call, release
