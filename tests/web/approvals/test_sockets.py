from datetime import timedelta

from agentweb.engine import events
from agentweb.models import Grant, Rule
from agentweb.web.approvals import cards
from tests.support.sockets import client_of


def test_a_request_reaches_its_approvers_alone_and_is_drawn_once_for_them(
    ask, person, open_socket, strangers, monkeypatch
):
    viewers = [client_of(person(name, approve="*").user) for name in ("ann", "bob", "cyd")]
    *dashboards, outsider = (open_socket(c, "approvals").ready() for c in (*viewers, strangers))
    drawn, draw = [], cards.draw
    monkeypatch.setattr(cards, "draw", lambda *a, **values: drawn.append(a) or draw(*a, **values))
    call = ask()
    for dashboard in dashboards:
        frame = dashboard.until_shown(call["id"])
        assert (frame["order"], frame["count"]) == ([f"c-{call['id']}"], 1)
    assert len(drawn) == 1

    Grant.objects.create(user=strangers.get("/").wsgi_request.user, can="approve", scope="pay")
    outsider.until_key("count")
    assert not any(call["id"] in frame.get("parts", "") for frame in outsider.frames[:-1])


def test_a_card_changes_when_another_request_raises_its_sum(ask, open_socket, his):
    over = {"field": "amount", "op": ">", "value": "15", "sum_over": timedelta(days=1)}
    Rule.objects.create(name="Split payments", scope="pay", **over)
    first = ask(to="ann", amount="9")
    dashboard = open_socket(his, "approvals?q=$9").ready()
    assert "Split payments" not in dashboard.parts
    ask(to="ann", amount="8")
    assert dashboard.until_shown("Split payments")["order"] == [f"c-{first['id']}"]


def test_revoking_takes_a_card_away_at_once(ask, approver, open_socket, his, strangers):
    call = ask()
    dashboard = open_socket(his, "approvals").ready()
    page = open_socket(his, f"requests/{call['id']}").ready()
    assert open_socket(strangers, f"requests/{call['id']}").closing_code() == 4404
    Grant.objects.filter(user=approver.user).delete()
    assert dashboard.until_key("gone")["gone"] == [f"c-{call['id']}"]
    assert page.closing_code() == 4404


def test_a_heartbeat_finds_a_request_whose_event_was_lost(
    configure, monkeypatch, ask, open_socket, his
):
    configure(heartbeat_seconds=0.05)
    dashboard = open_socket(his, "approvals").ready()
    monkeypatch.setattr(events, "publish", lambda *lost: None)
    dashboard.until_shown(ask()["id"])
