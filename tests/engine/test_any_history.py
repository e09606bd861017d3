"""Whatever happens, in whatever order, every provider accepts the history."""

import random
import threading

import pytest
from django.utils import timezone

from agentweb import tool
from agentweb.actions import upkeep
from agentweb.engine.threads import in_database
from agentweb.models import Call, Conversation, Message
from tests.support import model as scripted
from tests.support.model import PROTOCOLS, calls, calls_raw, says, together
from tests.support.people import until

STEPS = 40


@pytest.mark.parametrize("seed", range(6))
def test_no_interleaving_breaks_a_conversation(seed, server, model, agent, approver, configure):
    chance, replies = random.Random(seed), random.Random(-seed)
    chat, paid, gates, sent = agent.chat(), [], [], []
    configure(context_tokens=chance.choice([300, 100_000]), messages_per_minute=1000)

    @tool(effect="read", domain="test")
    def look(n: int) -> str:
        return "seen " * n

    @tool(domain="test")
    def pay(n: int) -> str:
        paid.append(n)
        if n % 5 == 0:
            raise OSError
        return "Paid."

    def any_reply(request):
        def any_call():
            n = replies.randrange(10**9)
            choices = [calls("look", n=n % 99), calls("pay", n=n), calls("pay", n=n)]
            return replies.choice([*choices, calls_raw("look", '{"n":'), calls("no such.tool")])

        thought = says(replies.choice(["", "Let me see."]), reasoning=replies.choice(["", "Hmm."]))
        some_calls = together(thought, *(any_call() for _ in range(replies.randint(1, 3))))
        gates.append(threading.Event())
        return replies.choice(
            [says("An answer.")] * 3
            + [some_calls] * 4
            + [scripted.held(some_calls, gates[-1], after=replies.randint(0, 4))] * 2
            + [scripted.hits_limit(some_calls), scripted.errors_midstream(), scripted.refuses()]
            + [scripted.fails(400), scripted.too_long(), says("")]
        )

    def on_a(state, act):
        if found := [call for call in chat.read()["tool_calls"] if call["state"] == state]:
            act(chance.choice(found))

    def send():
        sent.append(f"Message {len(sent)}")
        assert chat.post(sent[-1]).status_code == 202

    async def restart():
        await in_database(upkeep.end_all_leases)

    def crash():
        server.cancel_jobs()
        server.run(restart())

    def expire(call):
        Call.objects.filter(pk=call["id"]).update(expires_at=timezone.now())

    def release():
        for gate in gates:
            gate.set()

    def rest():
        until(lambda: release() or chat.read()["status"] != "working", "the turn's end")

    moves = [send] * 4 + [rest] * 4 + [release, chat.stop, crash]
    moves += [
        lambda: on_a("pending", lambda call: approver.attempt("approve", call)),
        lambda: on_a("pending", lambda call: approver.attempt("approve", call)),
        lambda: on_a("pending", lambda call: approver.attempt("reject", call)),
        lambda: on_a("pending", lambda call: agent.attempt("withdraw", call)),
        lambda: on_a("pending", expire),
        lambda: on_a("unknown", lambda call: approver.attempt("settle", call, outcome="failed")),
        lambda: agent.post(f"conversations/{chat.id}/retry"),
        lambda: configure(model=f"{chance.choice(PROTOCOLS)}:scripted-{chance.randrange(2)}"),
    ]
    model.respond_with(any_reply)
    for _ in range(STEPS):
        chance.choice(moves)()
        assert not model.refusals
        assert_calls_have_their_results(chat)

    model.respond_with(lambda request: says("The end."))
    rest()
    for protocol in PROTOCOLS:
        configure(model=f"{protocol}:scripted")
        send()
        assert chat.last_answer() == "The end."
    assert chat.texts("user") == sent
    assert len(paid) == len(set(paid))
    assert not Message.objects.filter(state__in=["queued", "streaming"]).exists()
    assert "Something went wrong" not in str(chat.texts("notice"))
    assert Conversation.objects.get().lease is None


def assert_calls_have_their_results(chat):
    """Each stored call has one result, straight after it; only the last step may still be open."""
    whole = Message.objects.filter(conversation=chat.id, state="complete").exclude(role="note")
    owed = []
    for message in whole.order_by("position"):
        assert [result["call_id"] for result in message.data.get("results", ())] == owed
        owed = [call["id"] for call in message.data.get("calls", ())]
