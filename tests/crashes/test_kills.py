"""A real server, killed with SIGKILL. `KILLS=200 pytest tests/crashes -s` makes the long run."""

import os
import random
import signal
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

import httpx2
import pytest

from tests.support.bank import KINDS, obey, payment, please
from tests.support.people import until
from tests.support.site import Process, Site

HERE = Path(__file__).parent
KILLS, SEED = int(os.environ.get("KILLS", 4)), int(os.environ.get("SEED", 1))
# What a kill there makes of a write that is neither atomic nor idempotent, and how often it paid.
# "Before" an event is at the end of its transaction, and "after" is at once after the commit.
BOUNDARIES = {
    "after message": ("succeeded", 1),
    "in the preview": ("succeeded", 1),
    "before request.opened": ("succeeded", 1),
    "after request.opened": ("succeeded", 1),
    "before request.approved": ("succeeded", 1),
    "after request.approved": ("succeeded", 1),
    "before write.claimed": ("succeeded", 1),
    "after write.claimed": ("succeeded", 1),
    "in the last check": ("succeeded", 1),
    "before write.started": ("succeeded", 1),
    "after write.started": ("unknown", 0),
    "before the effect": ("unknown", 0),
    "after the effect": ("unknown", 1),
    "before write.succeeded": ("unknown", 1),
    "after write.succeeded": ("succeeded", 1),
    "before answer": ("succeeded", 1),
}
# One kill at these strikes all the writes of a turn.
OF_A_TURN = [*list(BOUNDARIES)[:4], "before answer"]
READ_ATOMIC_LEDGER = """
from django.contrib.auth.models import Group
print(*Group.objects.values_list("name", flat=True), sep="\\n")
"""


class Mortal:
    """A site under a supervisor, with people who try again when their connection breaks."""

    def __init__(self, site):
        self.site, self.amounts = site, count(1)
        self.agent, self.approver = site.people(agent={"use": "*"}, approver={"approve": "*"})
        (site.directory / "armed").mkdir()
        for name in ("kills", "ledger"):
            (site.directory / name).touch()
        command = [sys.executable, HERE / "supervisor.py", "serve", "--port", site.port]
        self.supervisor = Process(command, site, port=site.port).ready()

    @property
    def kills(self):
        return len((self.site.directory / "kills").read_text().split())

    def arm(self, boundary):
        (self.site.directory / "armed" / boundary).touch()

    def kill_now(self):
        before = self.kills
        os.kill(int((self.site.directory / "server.pid").read_text()), signal.SIGKILL)
        until(lambda: self.kills > before)

    def insist(self, act):
        def answer():
            assert self.supervisor.is_alive, self.supervisor.output
            try:
                return act()
            except httpx2.TransportError:
                return None

        return until(answer, "an answer", seconds=60)

    def pay(self, *kinds, account=None):
        """One turn, from message to answer. Nothing that was acknowledged is sent again."""
        chat, amounts = self.insist(self.agent.chat), [next(self.amounts) for _ in kinds]
        wanted = zip(amounts, kinds, strict=True)
        text = please(*(payment(n, account or str(n), kind) for n, kind in wanted))
        assert self.insist(lambda: chat.post(text, client_id="once")).status_code == 202
        requests = self.insist(chat.settled)["tool_calls"]
        assert [each["state"] for each in requests] == ["pending"] * len(kinds)
        for request in requests:
            approval = self.insist(partial(self.approver.attempt, "approve", request))
            # A 409 answers the second try, when the first was recorded but not acknowledged.
            assert approval.status_code in (200, 409)

        def ended():
            return (now := self.insist(chat.read))["status"] == "idle" and now

        end = until(ended, "the conversation to go on", seconds=60)
        said = [each["text"] for each in end["messages"] if each["role"] != "notice"]
        assert said == [text, "Noted."]
        assert [call["id"] for call in end["tool_calls"]] == [each["id"] for each in requests]
        return end["tool_calls"]

    def effects(self):
        """How often each amount was paid."""
        lines = (self.site.directory / "ledger").read_text() + self.site.python(READ_ATOMIC_LEDGER)
        return Counter(int(line.split()[0]) for line in set(lines.splitlines()) if line)


@pytest.fixture
def mortal(model):
    model.respond_with(obey)
    # A server that is alone ends all leases when it starts. One in a cluster has to outwait them.
    lease = "1" if os.environ.get("REDIS_URL") else "600"
    env = {"AGENTWEB_LEASE_SECONDS": lease, "AGENTWEB_SWEEP_SECONDS": "0.2"}
    env["AGENTWEB_MESSAGES_PER_MINUTE"] = "10000"
    with Site(model, tools=(HERE / "site_tools.py").read_text(), env=env) as site:
        yield (mortal := Mortal(site))
        assert "Traceback" not in mortal.supervisor.output, mortal.supervisor.output
    # A kill may cut a request to the model short.
    model.refusals[:] = [each for each in model.refusals if "JSONDecodeError" not in each]


def test_a_kill_at_any_boundary_repeats_nothing_and_loses_nothing(mortal):
    ended = {}
    for boundary in BOUNDARIES:
        for kinds in [KINDS] if boundary in OF_A_TURN else [[kind] for kind in KINDS]:
            kills = mortal.kills
            mortal.arm(boundary)
            ended |= {(boundary, call["tool"]): call for call in mortal.pay(*kinds)}
            assert mortal.kills == kills + 1, f"No kill {boundary}"

    effects = mortal.effects()
    assert {
        case: (call["state"], effects[call["arguments"]["amount"]]) for case, call in ended.items()
    } == {
        (boundary, kind): BOUNDARIES[boundary] if kind == "pay" else ("succeeded", 1)
        for boundary in BOUNDARIES
        for kind in KINDS
    }
    mortal.site.command("audit", "verify")


def test_seeded_kills_among_concurrent_writes_repeat_nothing_and_lose_nothing(mortal):
    chance, ended = random.Random(SEED), []

    def pay_and_settle(kind, account):
        [call] = mortal.pay(kind, account=account)
        if call["state"] == "unknown":
            # It holds an account that the others are waiting for.
            mortal.insist(lambda: mortal.approver.attempt("settle", call, outcome="failed"))
        return call

    with ThreadPoolExecutor(6) as threads:
        while mortal.kills < KILLS:
            mortal.insist(mortal.agent.chat)
            is_timed = chance.random() < 0.3
            for boundary in () if is_timed else chance.sample(list(BOUNDARIES), 2):
                mortal.arm(boundary)
            paying = [
                threads.submit(pay_and_settle, kind, chance.choice("abc")) for kind in [*KINDS] * 2
            ]
            if is_timed:
                time.sleep(chance.uniform(0, 0.6))
                mortal.kill_now()
            ended += [each.result() for each in paying]

    effects = mortal.effects()
    outcomes = Counter((c["tool"], c["state"], effects[c["arguments"]["amount"]]) for c in ended)
    print(f"\n{mortal.kills} kills, {len(ended)} writes")
    for (kind, state, times), number in sorted(outcomes.items()):
        print(f"{number:5} {kind}: {state}, paid {times} times")
    allowed = {(kind, "succeeded", 1) for kind in KINDS} | {("pay", "unknown", n) for n in (0, 1)}
    assert outcomes.keys() <= allowed
    assert effects.keys() <= {call["arguments"]["amount"] for call in ended}
    mortal.site.command("audit", "verify")
