import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx2
import pytest

from tests.support.model import held, says
from tests.support.people import Chat, until
from tests.support.site import open_socket, through

CLIENTS = 4


def answered(request):
    """Repeat it through the outage, as a client does."""

    def attempt():
        response = request()
        return response.status_code < 500 and [response]

    return until(attempt, "an answer", seconds=60)[0]


def pay(agent, approver, reference):
    """Returns the chat, once its message and the approval have both been acknowledged."""
    chat = Chat(agent, answered(lambda: agent.post("conversations")).json()["id"])
    assert answered(lambda: chat.post(f"Pay {reference}", client_id=reference)).is_success

    def requests():
        return answered(lambda: agent.get(f"conversations/{chat.id}")).json()["tool_calls"]

    [request] = until(requests, "a request", seconds=60)
    # A 409 means that an earlier attempt was stored, though its answer was an error.
    assert answered(lambda: approver.attempt("approve", request)).status_code in (200, 409)
    return chat


@pytest.mark.parametrize("service", ["postgres", "redis"])
def test_a_crash_of_a_service_under_load_loses_nothing(new_site, payments, model, request, service):
    site = new_site(AGENTWEB_LEASE_SECONDS=4, AGENTWEB_HEARTBEAT_SECONDS=0.5)
    site.env["AGENTWEB_MESSAGES_PER_MINUTE"] = 100_000
    with site, ThreadPoolExecutor(CLIENTS) as threads, ExitStack() as opened:
        processes = [site.serve("--no-worker", wait=False) for _ in range(2)]
        processes += [site.worker(wait=False) for _ in range(2)]
        agent, approver = site.people(agent={"use": "*"}, approver={"approve": "*"})
        servers = [process.ready() for process in processes][:2]
        watched = agent.chat()
        page = opened.enter_context(
            open_socket(f"{site.url}/ws/conversations/{watched.id}", site.session_of("agent"))
        )
        chats, numbers, enough = {}, itertools.count(), threading.Event()
        opened.callback(enough.set)

        def keep_paying(client):
            here, there = servers[client % 2], servers[1 - client % 2]
            while not enough.is_set():
                reference = f"{client}-{next(numbers)}"
                chats[reference] = pay(through(here, agent), through(there, approver), reference)

        clients = [threads.submit(keep_paying, client) for client in range(CLIENTS)]
        until(lambda: len(chats) >= CLIENTS)
        crashing = request.getfixturevalue(service)
        try:
            if service == "postgres":
                crashing.stop("immediate")
                assert httpx2.get(f"{site.url}/healthz", trust_env=False).status_code == 503
            else:
                crashing.stop()
                before = len(chats)
                until(lambda: len(chats) >= before + CLIENTS, "work to go on without Redis")
                watched.post("Is anybody there?")
                until(lambda: "Done." in page.recv(20), "the page to catch up by itself")
        finally:
            crashing.start()
        before = len(chats)
        until(lambda: len(chats) >= before + 2 * CLIENTS, "work to go on", seconds=60)
        enough.set()
        for client in clients:
            client.result()

        for reference, chat in chats.items():
            until(lambda chat=chat: "Done." in chat.texts("assistant"), "the last answer")
            assert chat.texts("user") == [f"Pay {reference}"]
            # Unknown if it was cut off between its recorded start and the tool's first line.
            [state] = chat.states()
            paid = [each for each, _ in payments(site)].count(reference)
            assert (state, paid) in [("succeeded", 1), ("unknown", 0)]
        # The page was open throughout. Words stream only through Redis, so that is back too.
        model.script(held(says("Still here"), threading.Event()))
        watched.post("Hello")
        until(lambda: '"stream"' in page.recv(20), "the page to show the answer")
        assert all(process.is_alive for process in processes)
        site.command("audit", "verify")
