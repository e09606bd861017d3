import re
from datetime import timedelta

import pytest
from django.utils import timezone

from agentweb import tool
from agentweb.models import ApiToken, AuditEntry, Rule
from tests.support.model import calls, says
from tests.support.people import Person

PAGE = "/account/tokens"


def create(client, server, **fields):
    answer = client.post(PAGE, {"name": "script"} | fields)
    assert "no-store" in answer["Cache-Control"]
    return Person(server.url, re.search(r'id="new-token">(.*?)<', answer.text)[1])


def works(holder):
    return holder.get("tool-calls").status_code == 200


def test_a_token_is_shown_once_and_works_until_it_is_revoked(signed_in, server):
    script = create(signed_in, server, name="<b>script</b>")
    page = signed_in.get(PAGE).text

    assert works(script)
    assert "&lt;b&gt;script" in page
    stored = [*ApiToken.objects.values(), *AuditEntry.objects.values(), *signed_in.session.items()]
    assert script.token not in page + str(stored)

    signed_in.post(f"{PAGE}/{ApiToken.objects.latest('pk').pk}/revoke")

    assert not works(script)


def test_a_token_expires(signed_in, server):
    script = create(signed_in, server, days=30)
    row = ApiToken.objects.get(name="script")
    assert works(script) and row.expires_at - row.created_at > timedelta(days=29, hours=23)

    ApiToken.objects.filter(pk=row.pk).update(expires_at=timezone.now())

    assert not works(script)
    assert "Expired" in signed_in.get(PAGE).text


@pytest.mark.parametrize("fields", [{"name": " "}, {"days": 0}, {"days": 10**20}, {"days": "x"}])
def test_a_bad_form_makes_no_token(signed_in, fields):
    assert signed_in.post(PAGE, {"name": "script"} | fields).status_code == 422
    assert ApiToken.objects.count() == 1


def test_nobody_revokes_another_persons_token(signed_in, approver):
    hers = ApiToken.objects.get(user=approver.user)

    assert signed_in.post(f"{PAGE}/{hers.pk}/revoke").status_code == 404
    assert works(approver)


def test_deactivating_ends_her_session_tokens_and_uncounted_votes(
    visitor, model, chat, approver, person
):
    @tool(domain="test")
    def pay() -> str:
        return "Paid."

    Rule.objects.create(name="Two", scope="pay", count=2)
    model.script(calls("pay"), says("Done."))
    chat.send()
    request = approver.approve(chat.only_request())
    browser = visitor()
    browser.sign_in("approver")
    assert browser.is_signed_in

    approver.user.is_active = False
    approver.user.save()

    assert not browser.is_signed_in and not works(approver)
    assert visitor().sign_in("approver").status_code == 200

    approver.user.is_active = True
    approver.user.save()

    assert not works(approver)
    assert person("second", approve="*").approve(request)["state"] == "pending"


def test_deactivating_closes_her_sockets(signed_in, agent, chat, open_socket, configure):
    configure(heartbeat_seconds=0.1)
    socket = open_socket(signed_in, f"conversations/{chat.id}?version=0").ready()

    agent.user.is_active = False
    agent.user.save()

    assert socket.closing_code() == 4401
