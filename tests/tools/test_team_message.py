import json
import sys
from types import SimpleNamespace

import pytest
from django.core.exceptions import ImproperlyConfigured

from agentweb.models import Call
from tests.support.local_http import serving

pytest.importorskip("apprise", reason="needs the notifications extra")


@pytest.fixture
def hook(load):
    hook = SimpleNamespace(posts=[], reply=(200, {}))

    def answer(request):
        hook.posts.append((request.path, json.loads(request.body)))
        return hook.reply

    with serving(answer) as address:
        url = address.replace("http", "json")
        destinations = f"support={url}/support ops={url}/ops?retry=2&optional=yes"
        load("tools.team_message", AGENTWEB_TEAM_DESTINATIONS=destinations)
        yield hook


def test_the_named_destination_gets_the_defused_text_that_the_card_showed(hook, approved):
    call = approved("send_team_message", destination="support", text="<!channel> @all: *late*")

    [(path, post)] = hook.posts
    assert (call["state"], path, post["title"]) == ("succeeded", "/support", "From agent")
    assert post["message"] == "‹!channel› ＠all: ∗late∗"
    assert Call.objects.get().preview["details"] == [["Posted as", post["message"]]]


def test_no_other_destination_can_be_chosen(hook, ask):
    call = ask("send_team_message", destination="finance", text="Hi")
    assert (call["state"], hook.posts) == ("refused", [])
    assert "'support' or 'ops'" in call["result"]


@pytest.mark.parametrize("reply", [None, (500, {})])
def test_an_unconfirmed_message_is_unknown_and_is_sent_once(hook, approved, reply):
    hook.reply = reply
    assert approved("send_team_message", destination="ops", text="Hi")["state"] == "unknown"
    assert len(hook.posts) == 1


@pytest.mark.parametrize(
    "destinations",
    [
        "",
        "json://localhost/s3cret",
        "ops=nothing://s3cret",
        "a=json://localhost a=json://localhost",
    ],
)
def test_start_up_names_the_variable_and_quotes_no_url(load, destinations, caplog):
    with pytest.raises(ImproperlyConfigured, match="AGENTWEB_TEAM_DESTINATIONS") as caught:
        load("tools.team_message", AGENTWEB_TEAM_DESTINATIONS=destinations)
    assert "s3cret" not in str(caught.value) + caplog.text


def test_start_up_names_the_missing_extra(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(ImproperlyConfigured, match=r"\.\[notifications\]"):
        load("tools.team_message")
