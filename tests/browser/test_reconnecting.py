"""Sockets only deliver: whatever they lose, the page comes to equal a fresh load."""

import re
import threading

import pytest

from agentweb.engine import events
from tests.support.browser import assert_equals_fresh_load, say, sign_in
from tests.support.model import held, says
from tests.support.people import PASSWORD
from tests.support.site import Site

expect = pytest.importorskip("playwright.sync_api").expect


class Network:
    """Carries a page's sockets, and can lose their frames in either direction."""

    def __init__(self):
        self.carries_up = self.carries_down = True
        self.sockets = []

    def attach(self, page):
        page.route_web_socket(re.compile("/ws/"), self._carry)

    def _carry(self, socket):
        server = socket.connect_to_server()
        socket.on_message(lambda frame: self.carries_up and server.send(frame))
        server.on_message(lambda frame: self.carries_down and socket.send(frame))
        self.sockets.append(socket)

    def drop(self):
        self.sockets[-1].close(code=1011)


@pytest.fixture
def network():
    return Network()


def test_a_dead_network_is_noticed_and_a_message_sent_into_it_arrives_once(
    window, network, configure, model, agent, chat
):
    configure(heartbeat_seconds=0.1)
    model.script(says("Got it"))
    page = window(agent, f"/conversations/{chat.id}", before=network.attach)
    network.carries_down = False
    say(page, "Anyone there?")
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    expect(page.get_by_text("Sending…")).to_be_visible()
    network.carries_down = True
    network.drop()
    expect(page.get_by_text("The connection is lost")).to_be_hidden()
    expect(page.locator(".question")).to_have_text(["Anyone there?"])
    assert chat.texts("user") == ["Anyone there?"]
    assert_equals_fresh_load(page)


def test_a_message_that_never_arrived_survives_a_reload(window, network, model, agent, chat):
    model.script(says("Got it"))
    page = window(agent, f"/conversations/{chat.id}", before=network.attach)
    network.carries_up = False
    say(page, "Keep this")
    expect(page.get_by_text("Sending…")).to_be_visible()
    network.carries_up = True
    page.reload()
    expect(page.locator(".prose")).to_have_text("Got it")


def test_a_dashboard_catches_up_after_its_socket_drops(window, network, ask, agent, approver):
    ended = ask(to="ended")
    page = window(approver, "/approvals", before=network.attach)
    network.carries_down = False
    agent.withdraw(ended)
    ask(to="missed")
    network.drop()
    network.carries_down = True
    expect(page.locator(".card h2")).to_have_text(["Pay $10 to missed"])
    assert_equals_fresh_load(page)


def test_a_page_carries_on_after_its_server_is_killed_mid_answer(window, model):
    model.script(held(says("One two three"), threading.Event()), says("The whole answer"))
    with Site(model) as site:
        site.people(agent={"use": "*", "password": True})
        server = site.serve()
        page = window(None, url=site.url)
        sign_in(page, "agent", PASSWORD)
        say(page, "Count")
        expect(page.locator(".prose")).to_have_text("One")
        server.kill()
        expect(page.get_by_text("The connection is lost")).to_be_visible()
        site.serve()
        expect(page.locator(".prose").last).to_have_text("The whole answer")
        assert_equals_fresh_load(page)
        page.close()
    while_down = re.compile("WebSocket connection|net::ERR_")
    page.problems[:] = [each for each in page.problems if not while_down.search(each)]


def test_a_chat_catches_up_after_lost_events_and_leaves_with_its_session(
    window, configure, monkeypatch, ask, agent, approver
):
    configure(heartbeat_seconds=0.1)
    call = ask()
    page = window(agent, f"/conversations/{call['chat'].id}")
    monkeypatch.setattr(events, "publish", lambda *lost: None)
    approver.approve(call)
    expect(page.locator(".prose").last).to_have_text("Noted.")
    assert_equals_fresh_load(page)

    agent.user.set_password("another")
    agent.user.save()
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()
