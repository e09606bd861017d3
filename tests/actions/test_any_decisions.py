"""Votes, edits, revocations, expiry and crashes in any order, against a model of the promises.

Each claimed write is held in its last check until the machine says how it goes, so anything can
fall between a vote and the run.
"""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from queue import SimpleQueue

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from agentweb import ToolError
from agentweb.actions import upkeep
from agentweb.models import Call, Conversation, Grant
from tests.support import bank as banking
from tests.support.bank import DAY, KINDS, Bank, Crash, ask, backdate, row, take_over
from tests.support.live import wipe
from tests.support.people import until

pytest_plugins = ["tests.support.bank"]
HISTORIES = int(os.environ.get("HISTORIES", 5))
# Ann makes every request. She may approve up to 10 herself; a sum over 100 takes two in finance.
PEOPLE, FINANCE = ("ann", "bob", "cat", "dan"), {"ann", "cat", "dan"}
FATES = ["works", "works", "declines", "breaks", "dies checking", "dies before", "dies after"]
AMOUNTS, CHANGES = [5, 10, 40, 70, 101, -101], [*PEOPLE, "a fact", "a fact", "every grant"]
people, amounts, changes = map(st.sampled_from, (PEOPLE, AMOUNTS, CHANGES))
choices = st.integers(0, 99)


@dataclass(eq=False)
class Request:
    id: str
    tool: str
    account: str
    amount: int
    fact: int
    state: str = "pending"
    revision: int = 1
    voters: set = field(default_factory=set)
    awaits_ann: bool = False
    returns: int = 0
    attempts: int = 0


class Promises:
    """What docs/guarantees.md says, sharing no code with the product."""

    def __init__(self):
        self.requests, self.granted, self.paid, self.fact = [], set(PEOPLE), [], 0

    def quorums(self, request):
        counted = ("pending", "approved", "running", "unknown", "succeeded")
        total = sum(
            abs(each.amount)
            for each in self.requests
            if (each.tool, each.account) == (request.tool, request.account)
            and (each.state in counted or each is request)
        )
        others = self.granted - {"ann"}
        if total <= 100:
            return [(self.granted if abs(request.amount) <= 10 else others, 1)]
        return [(others & FINANCE, 2)] + [(others, 1)] * (request.amount <= 10)

    def is_eligible(self, name, request):
        return any(name in eligible for eligible, _ in self.quorums(request))

    def has_votes(self, request):
        return all(len(request.voters & who) >= count for who, count in self.quorums(request))

    def decide(self, verb, name, request, revision, amount):
        """The status that this gets."""
        if name != "ann" and name not in self.granted:
            return 404
        if verb == "withdraw":
            if name != "ann" or request.state not in ("pending", "approved"):
                return 403 if name != "ann" else 409
            request.state = "withdrawn"
            return 200
        state = "unknown" if verb == "settle" else "pending"
        if request.state != state or (verb != "settle" and revision != request.revision):
            return 409
        eligible = self.is_eligible(name, request)
        if not {"accept": name == "ann", "edit": eligible or name == "ann"}.get(verb, eligible):
            return 403
        return getattr(self, verb)(name, request, amount) or 200

    def approve(self, name, request, amount):
        if name in request.voters and (request.awaits_ann or not self.has_votes(request)):
            return 409
        request.voters.add(name)
        return self.release(request)

    def accept(self, name, request, amount):
        if not request.awaits_ann:
            return 409
        request.awaits_ann = False
        return self.release(request)

    def reject(self, name, request, amount):
        request.state = "rejected"

    def settle(self, name, request, amount):
        request.state = "succeeded" if amount > 10 else "failed"

    def edit(self, name, request, amount):
        if amount == request.amount:
            return 422
        request.amount, request.awaits_ann = amount, name != "ann"
        self.revise(request)
        if request.awaits_ann and self.is_eligible(name, request):
            request.voters.add(name)
        return None

    def release(self, request):
        if self.has_votes(request) and not request.awaits_ann:
            request.state = "approved"

    def revise(self, request):
        request.state, request.fact, request.voters = "pending", self.fact, set()
        request.revision += 1

    def run(self, request, fate):
        """True if its job dies."""
        if fate == "dies checking":
            request.state = "approved"
            return True
        if request.fact != self.fact or not self.has_votes(request):
            request.returns += 1
            if request.returns == 3:
                request.state = "refused"
            else:
                self.revise(request)
            return False

        request.attempts += 1
        dies = fate.startswith("dies")
        if fate == "declines":
            request.state = "failed"
        elif fate == "works" or request.tool == "pay_idempotent":
            request.state = "succeeded"
        elif request.tool == "pay_atomic":
            request.state = "approved" if dies and request.attempts < 3 else "failed"
        else:
            request.state = "unknown"
        if request.state == "succeeded" or (request.state == "unknown" and fate != "dies before"):
            self.paid.append(request.amount)
        return dies

    def claim(self):
        held = {each.account for each in self.requests if each.state in ("running", "unknown")}
        for each in self.requests:
            if each.state == "approved" and each.account not in held:
                each.state = "running"
                held.add(each.account)

    def in_state(self, *states):
        return [each for each in self.requests if each.state in states]


def some(*states):
    return precondition(lambda machine: machine.promises.in_state(*states))


class Approvals(RuleBasedStateMachine):
    def __init__(self, server, person, seen):
        super().__init__()
        wipe()
        self.server, self.seen, self.promises = server, seen, Promises()
        self.people = {
            name: person(name, groups=["finance"] * (name in FINANCE), use="*", approve="*")
            for name in PEOPLE
        }
        banking.rule("Small", "amount <= 10", allow_self=True)
        banking.rule("Large", "amount > 100", sum_over=DAY, approvers="finance", count=2)

        self.bank, self.orders, self.fates, self.checking = (
            Bank(),
            defaultdict(SimpleQueue),
            {},
            set(),
        )
        self.bank.facts = {"balance": 0}
        self.bank.checking, self.bank.before, self.bank.after = self.hold, self.before, self.after

    def hold(self, ctx):
        orders = self.orders[ctx.call_id]
        self.checking.add(ctx.call_id)
        self.fates[ctx.call_id] = fate = orders.get()
        if fate == "dies checking":
            raise Crash

    def before(self, ctx):
        if self.fates.get(ctx.call_id) in ("declines", "dies before"):
            raise ToolError("No.") if self.fates.pop(ctx.call_id) == "declines" else Crash

    def after(self, ctx):
        if (fate := self.fates.pop(ctx.call_id, None)) in ("breaks", "dies after"):
            raise OSError if fate == "breaks" else Crash

    def pick(self, choice, *states):
        found = self.promises.in_state(*states) if states else self.promises.requests
        return found[choice % len(found)]

    def decide(self, verb, name, request, amount=0, stale=False):
        call = {"id": request.id, "revision": request.revision - stale}
        body = {
            "edit": {"arguments": {"account": request.account, "amount": amount}},
            "settle": {"outcome": "succeeded" if amount > 10 else "failed"},
        }.get(verb, {})
        expected = self.promises.decide(verb, name, request, call["revision"], amount)
        assert self.people[name].attempt(verb, call, **body).status_code == expected
        self.seen[f"{verb} {expected}"] += 1

    @initialize(chance=st.randoms(use_true_random=True))
    def begin(self, chance):
        for _ in range(2):
            self.see_one_through(chance)

    @precondition(lambda machine: len(machine.promises.in_state("pending")) < 3)
    @rule(tool=st.sampled_from(list(KINDS)), account=st.sampled_from("aab"), amount=amounts)
    def request(self, tool, account, amount):
        call = ask(self.people["ann"].chat(), amount, account, tool)
        self.promises.requests.append(
            Request(call["id"], tool, account, amount, self.promises.fact)
        )

    @some("pending")
    @rule(choice=choices, names=st.permutations(PEOPLE))
    def vote_until_it_passes(self, choice, names):
        request = self.pick(choice, "pending")
        for name in names:
            if request.state == "pending":
                self.decide("approve", name, request)

    @some("pending")
    @rule(choice=choices, name=people, amount=amounts, accepts=st.booleans())
    def edit(self, choice, name, amount, accepts):
        self.decide("edit", name, request := self.pick(choice, "pending"), amount)
        if accepts:
            self.decide("accept", "ann", request)

    @rule(
        verb=st.sampled_from(["approve", "approve", "reject", "edit", "accept", "withdraw"]),
        name=people,
        choice=choices,
        stale=st.sampled_from([False, False, True]),
    )
    def try_anything(self, verb, name, choice, stale):
        self.decide(verb, name, self.pick(-choice), 7, stale)

    @some("unknown")
    @rule(choice=choices, name=people, amount=amounts)
    def settle(self, choice, name, amount):
        self.decide("settle", name, self.pick(choice, "unknown"), amount)

    @rule(what=changes)
    def change(self, what):
        promises = self.promises
        if what == "a fact":
            promises.fact = self.bank.facts["balance"] = promises.fact + 1
        elif what == "every grant":
            for name in set(PEOPLE) - promises.granted:
                Grant.objects.create(user=self.people[name].user, can="approve", scope="*")
            promises.granted = set(PEOPLE)
        else:
            Grant.objects.filter(user=self.people[what].user, can="approve").delete()
            promises.granted.discard(what)

    @precondition(lambda machine: len(machine.promises.in_state("pending", "approved")) > 1)
    @rule(choice=choices)
    def expire(self, choice):
        request = self.pick(choice, "pending", "approved")
        backdate(vars(request), field="expires_at")
        upkeep.expire_request(row(vars(request)))
        request.state = "expired"
        self.seen["expire"] += 1

    @some("running")
    @rule(choice=choices, fate=st.sampled_from(FATES))
    def run(self, choice, fate):
        request = self.pick(choice, "running")
        self.checking.remove(request.id)
        self.orders[request.id].put(fate)
        if self.promises.run(request, fate):
            take_over(vars(request))
        self.seen[f"{request.tool} {fate}: {request.state}"] += 1

    @rule(chance=st.randoms(use_true_random=True))
    def see_one_through(self, chance):
        """The other rules in their likeliest order, so that short histories reach the ends."""
        self.change("every grant")
        self.request(chance.choice(list(KINDS)), chance.choice("abc"), chance.choice(AMOUNTS))
        for _ in range(3):
            self.the_site_agrees_with_the_promises()
            if self.promises.requests[-1].state == "pending" and chance.random() < 0.3:
                self.edit(-1, chance.choice(PEOPLE), chance.choice(AMOUNTS), chance.random() < 0.7)
            if self.promises.requests[-1].state == "pending":
                self.vote_until_it_passes(-1, chance.sample(PEOPLE, 4))
            self.the_site_agrees_with_the_promises()
            if chance.random() < 0.3:
                self.change(chance.choice(CHANGES))
            elif chance.random() < 0.3 and self.promises.in_state("pending", "approved"):
                self.expire(chance.randrange(9))
            self.the_site_agrees_with_the_promises()
            if self.promises.in_state("running"):
                self.run(chance.randrange(9), chance.choice(FATES))
            elif self.promises.in_state("unknown"):
                self.settle(0, chance.choice(PEOPLE), chance.choice(AMOUNTS))

    @invariant()
    def the_site_agrees_with_the_promises(self):
        promises = self.promises
        promises.claim()
        expected = [(r.state, r.revision, str(r.amount)) for r in promises.requests]
        running = {request.id for request in promises.in_state("running")}

        def found():
            rows = Call.objects.order_by("created_at").values_list("state", "revision", "arguments")
            return [(state, revision, given["amount"]) for state, revision, given in rows]

        try:
            until(lambda: self.checking == running and found() == expected, seconds=10)
        finally:
            assert (found(), self.checking) == (expected, running)
        assert sorted(self.bank.paid) == sorted(promises.paid)

    def teardown(self):
        try:
            until(lambda: not Conversation.objects.filter(busy=True), "every conversation to rest")
        finally:
            self.server.cancel_jobs()
            for orders in list(self.orders.values()):
                orders.put("dies checking")


def test_no_order_of_events_breaks_a_promise(bank, server, person, configure):
    configure(lease_seconds=600)
    seen = Counter()
    limits = settings(
        max_examples=HISTORIES,
        stateful_step_count=20,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )

    run_state_machine_as_test(seed(1)(lambda: Approvals(server, person, seen)), settings=limits)

    print(*(f"{count:5} {what}" for what, count in sorted(seen.items())), sep="\n")
    assert any("dies" in what for what in seen) and seen["edit 200"] and seen["expire"]
