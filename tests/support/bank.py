"""Three payment tools, one of each kind of write, and a model that requests what it is told to.

A test module gets the `bank` fixture with `pytest_plugins = ["tests.support.bank"]`.
It imports this module first, hence PYTEST_DONT_REWRITE.
"""

import json
import re
import threading
from datetime import timedelta
from decimal import Decimal
from uuid import uuid4

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from agentweb import Preview, ToolContext, tool
from agentweb.actions import upkeep
from agentweb.engine import leases
from agentweb.models import AuditEntry, Call, Conversation, Rule
from agentweb.toolkit.registry import registry
from tests.support.model import calls, says, together
from tests.support.people import until

KINDS = {"pay": {}, "pay_atomic": {"atomic": True}, "pay_idempotent": {"idempotent": True}}
DAY = timedelta(hours=24)


class Crash(BaseException):
    """Ends a job as the death of its process would: nothing is recorded."""


class Gate:
    """Call it in a tool to hold the tool there, until the test opens it."""

    def __init__(self):
        self._reached, self._opened = threading.Event(), threading.Event()
        self.open = self._opened.set

    def __call__(self, ctx=None):
        self._reached.set()
        assert self._opened.wait(20)

    def reached(self):
        assert self._reached.wait(20)


class Bank:
    def __init__(self):
        self.facts = {}
        # Each is given the tool's context: in the last check's preview, and around the effect.
        self.checking = self.before = self.after = lambda ctx: None
        self.keys = []  # One for each attempt.
        self._paid = {}
        self._gates = []
        for name in KINDS:
            self.declare(name)

    def declare(self, name, **options):
        """Declare one of the tools, or deploy it anew with other options."""

        def pay(ctx: ToolContext, account: str, amount: Decimal, memo: str = "") -> str:
            self.keys.append(ctx.idempotency_key)
            self.before(ctx)
            if name == "pay_atomic":
                Group.objects.create(name=f"paid {amount} {uuid4()}")
            else:
                self._paid[ctx.idempotency_key if name == "pay_idempotent" else uuid4()] = amount
            self.after(ctx)
            return f"Paid {amount} to {account}."

        def preview(ctx: ToolContext, account: str, amount: Decimal) -> Preview:
            if Call.objects.filter(pk=ctx.call_id, state="running").exists():
                self.checking(ctx)
            return Preview(f"Pay {amount} to {account}", facts=dict(self.facts))

        registry.declared.pop(name, None)
        usual = {"name": name, "domain": "bank", "resource": "account:{account}", **KINDS[name]}
        tool(**usual | options)(pay).preview(preview)

    @property
    def paid(self):
        """The amounts that have left the bank. Those of the atomic tool come last."""
        rows = Group.objects.filter(name__startswith="paid ").order_by("pk")
        return [*self._paid.values(), *(Decimal(row.name.split()[1]) for row in rows)]

    def gate(self):
        self._gates.append(Gate())
        return self._gates[-1]

    def close(self):
        for gate in self._gates:
            gate.open()
        # A tool's thread cannot be cancelled, and could deadlock with the next test's wipe.
        until(lambda: not (Conversation.objects.filter(busy=True) or leases.held), "jobs to end")


@pytest.fixture
def bank(server, model):
    model.respond_with(obey)
    bank = Bank()
    yield bank
    bank.close()


def obey(request):
    """Make the calls that the last message lists; answer anything else with a word."""
    last = request.body["messages"][-1]
    if last["role"] == "user" and (found := re.search(r"Please: (.*)$", request.texts[-1])):
        return together(*(calls(name, **given) for name, given in json.loads(found[1])))
    return says("Noted.")


def please(*wanted):
    return f"Please: {json.dumps(wanted)}"


def payment(amount=5, account="a", tool="pay", **more):
    return tool, {"account": account, "amount": amount, **more}


def ask(chat, *arguments, **named):
    """Have the model request one payment, and return that call."""
    return chat.send(please(payment(*arguments, **named)))["tool_calls"][-1]


def rule(name="Rule", when="", scope="*", approvers=None, escalate_to=None, **fields):
    field, op, value = when.split(" ", 2) if when else ("", "", "")
    for key, group in {"approvers": approvers, "escalate_to": escalate_to}.items():
        fields[key] = group and Group.objects.get_or_create(name=group)[0]
    return Rule.objects.create(name=name, scope=scope, field=field, op=op, value=value, **fields)


def row(call):
    return Call.objects.get(pk=call["id"])


def events(call):
    entries = AuditEntry.objects.filter(call=call["id"]).order_by("number")
    return list(entries.values_list("kind", flat=True))


def backdate(call, by=timedelta(0), *, field):
    Call.objects.filter(pk=call["id"]).update(**{field: timezone.now() - by})


def crash(ctx):
    raise Crash


def once(hook):
    """A hook that acts the first time only."""
    left = [hook]
    return lambda ctx: left and left.pop()(ctx)


def take_over(call):
    """Once its job has crashed, do as the sweep does when the lease has run out."""
    until(lambda: (lease := row(call).lease) and lease not in leases.held, "the job's crash")
    backdate(call, field="lease_expires_at")
    upkeep.hand_back_call(row(call))
