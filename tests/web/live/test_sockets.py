import pytest
from channels.layers import get_channel_layer
from django.contrib.auth import get_user_model
from django.db import connection
from django.test.utils import CaptureQueriesContext
from websockets.exceptions import InvalidStatus

from agentweb.web.live import sessions
from tests.support.model import says
from tests.support.sockets import client_of


def test_a_socket_needs_a_session(open_socket):
    assert open_socket(None, "count").closing_code() == 4401


@pytest.mark.parametrize("origin", ["http://127.0.0.1:1", "https://other.example", "null"])
def test_a_page_of_another_origin_is_turned_away(open_socket, hers, origin):
    with pytest.raises(InvalidStatus, match="403"):
        open_socket(hers, "count", origin=origin)


def test_the_public_address_is_let_in_behind_a_proxy(configure, open_socket, hers):
    configure(url="https://desk.example")
    socket = open_socket(hers, "under/a/prefix/ws/count", origin="https://desk.example")
    assert socket.until_key("count") == {"count": 0}


@pytest.mark.parametrize("change", [None, {"is_active": False}, {"password": "another"}])
def test_a_socket_ends_with_its_sign_in(configure, open_socket, agent, hers, his, change):
    configure(heartbeat_seconds=0.05)
    socket, other = (open_socket(client, "count").ready() for client in (hers, his))
    if change:
        get_user_model().objects.filter(pk=agent.user.pk).update(**change)
    else:
        hers.post("/sign-out")
    assert socket.closing_code() == 4401
    assert other.until_key("beat")


def test_all_sign_ins_are_checked_in_two_queries(agent, approver):
    clients = [client_of(person.user) for person in (agent, approver) * 3]
    sign_ins = [sessions.sign_in_of({k: v.value for k, v in c.cookies.items()}) for c in clients]
    clients[0].logout()
    with CaptureQueriesContext(connection) as queries:
        assert sessions.ended(sign_ins) == {sign_ins[0]}
    assert len(queries) == 2


def test_chat_goes_on_by_heartbeat_while_the_layer_is_down(
    configure, monkeypatch, model, open_socket, hers, chat
):
    async def down(*arguments):
        raise ConnectionError

    configure(heartbeat_seconds=0.05)
    for method in ("group_add", "group_send", "group_discard"):
        monkeypatch.setattr(get_channel_layer(), method, down)
    model.script(says("Still here"))
    socket = open_socket(hers, f"conversations/{chat.id}").ready()
    socket.send("Hello?")
    socket.until_shown("Still here")
