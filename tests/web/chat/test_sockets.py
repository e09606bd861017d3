import json
import threading

import pytest

from agentweb.engine import cluster, events
from agentweb.models import Conversation, Rule
from agentweb.web.chat import sockets
from tests.support.model import calls, fails, held, says


@pytest.fixture
def socket(open_socket, hers, chat):
    return open_socket(hers, f"conversations/{chat.id}").ready()


@pytest.fixture
def lose_events(monkeypatch):
    """From now on the layer loses the events for which `is_lost` holds."""
    send = events.send

    def lose_events(is_lost):
        monkeypatch.setattr(
            events, "send", lambda given: send(pair for pair in given if not is_lost(pair[1]))
        )

    return lose_events


def streamed(socket, text):
    return socket.until(lambda frame: text in frame.get("stream", {}).get("tail", ""))


def test_someone_elses_conversation_is_not_found_and_sends_nothing(open_socket, strangers, chat):
    socket = open_socket(strangers, f"conversations/{chat.id}")
    assert (socket.closing_code(), socket.frames) == (4404, [])


def test_a_message_sent_twice_is_acknowledged_twice_and_answered_once(model, socket, chat):
    model.script(says("Hello there"))
    for _ in range(2):
        socket.send("Hi", client_id="same")
        assert socket.until_key("accepted") == {"accepted": "same"}
    assert (chat.texts("user"), chat.texts("assistant")) == (["Hi"], ["Hello there"])


@pytest.mark.parametrize(
    ("text", "code"), [("x" * 100_001, 413), (" ", 422)], ids=["long", "blank"]
)
def test_a_declined_message_is_named_with_its_cause(socket, text, code):
    client_id = socket.send(text)
    frame = socket.until_key("error")
    assert (frame["code"], frame["declined"]) == (code, client_id)


def test_unreadable_frames_and_odd_characters_break_nothing(model, socket):
    for frame in ("{", "[]", b"\xff", '{"type": "send", "text": 5}', "[" * 50_000):
        socket.connection.send(frame)
        assert socket.until_key("error")["code"] == 422
    model.script(says("Fine"))
    socket.send("a\0b\ud800c")
    socket.until_shown("a\ufffdb\ufffdc")
    socket.until_status("idle")


def test_a_typed_stop_ends_the_answer_and_a_message_meanwhile_is_queued(model, socket, chat):
    model.script(held(says("One two three"), threading.Event()))
    socket.send("Count")
    streamed(socket, "One")
    socket.send("And then?")
    socket.until_shown("Queued")
    socket.send(" /stop ")
    socket.until_shown("This answer was cut off.")
    assert chat.texts("user") == ["Count", "And then?"]


def test_retry_asks_the_model_again(model, socket):
    model.script(fails(401), says("Back again"))
    socket.send("Hi")
    socket.until(lambda frame: frame.get("conversation", {}).get("retry"))
    socket.connection.send(json.dumps({"type": "retry"}))
    socket.until_shown("Back again")


def test_a_page_opened_mid_answer_gets_the_text_so_far(model, socket, open_socket, hers, chat):
    model.script(held(says("One two three"), threading.Event(), after=2))
    socket.send("Count")
    streamed(socket, "One two")
    version = Conversation.objects.get().version
    late = open_socket(hers, f"conversations/{chat.id}?version={version}")
    assert streamed(late, "One two")["stream"]["first"]


def test_lost_text_is_sent_again(model, socket, lose_events):
    losses = [True]
    lose_events(lambda event: event["type"] == "answer.text" and losses and losses.pop())
    model.script(held(says("One two three four"), threading.Event(), after=3))
    socket.send("Count")
    streamed(socket, "<p>One two three</p>")


def test_a_heartbeat_heals_lost_events(configure, lose_events, model, open_socket, hers, chat):
    configure(heartbeat_seconds=0.05)
    socket = open_socket(hers, f"conversations/{chat.id}").ready()
    lose_events(lambda event: True)
    model.script(says("Nobody heard this"))
    chat.send()
    socket.until_shown("Nobody heard this")


def test_a_reconnect_gets_only_what_it_missed(model, open_socket, hers, chat, monkeypatch):
    model.script(says("First"), says("Second"))
    chat.send()
    version = Conversation.objects.get().version
    chat.send()
    parts = open_socket(hers, f"conversations/{chat.id}?version={version}").ready().parts
    assert "Second" in parts and "First" not in parts

    monkeypatch.setattr(sockets, "MOST_MISSED", 2)
    assert open_socket(hers, f"conversations/{chat.id}").until_key("reload")


def test_a_turn_of_reads_is_drawn_with_no_query_and_nothing_twice(model, socket, shop, monkeypatch):
    hops, hop = [], sockets.in_background
    monkeypatch.setattr(sockets, "in_background", lambda *work: hops.append(work) or hop(*work))
    model.script(calls("get_order", order_id="12345"), says("Shipped"))
    socket.send("Where?")
    socket.until_shown("Shipped")
    assert socket.parts.count('class="read succeeded"') == 1
    # Rows cannot travel through Redis, so there a socket asks the database, and may skip a state.
    assert bool(hops) == cluster.shares_events()
    assert socket.parts.count('class="answer"') in ((2, 3, 4) if hops else (3,))


def test_a_card_follows_the_policy_and_the_socket_closes_on_deletion(ask, open_socket, hers):
    chat = ask()["chat"]
    socket = open_socket(hers, f"conversations/{chat.id}").ready()
    Rule.objects.create(name="Four eyes", scope="*", count=2)
    socket.until_shown("Four eyes")
    hers.post(f"/conversations/{chat.id}/delete")
    assert socket.closing_code() == 4404
