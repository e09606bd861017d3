"""Against a real SMTP server, and a stand-in on loopback for each chat service."""

import json
import sys
import threading
from datetime import timedelta
from email import message_from_bytes, policy
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from aiosmtpd.controller import Controller
from django.core.exceptions import ImproperlyConfigured
from django.test import Client
from django.utils import timezone

from agentweb import Preview, ToolError, tool
from agentweb.actions import notifications as actions
from agentweb.engine import notifications
from agentweb.models import Call, Grant, Notification, Rule
from tests.support.local_http import free_port, serving
from tests.support.model import calls, says
from tests.support.people import until
from tests.support.site import Site
from tests.support.sockets import client_of

pytest.importorskip("apprise")
CARD = "4111 1111 1111 1111"


@pytest.fixture(autouse=True)
def _pay(configure):
    configure(url="https://agent.example.com")

    @tool(domain="test", sensitive=["card"])
    def pay(amount: int, card: str = "", note: str = "") -> str:
        if note == "crash":
            raise RuntimeError("Lost the reply")
        if note == "decline":
            raise ToolError("The bank declined it.")
        return "Paid."

    @pay.preview
    def preview(amount: int, card: str, note: str) -> Preview:
        return Preview(f"Pay {amount} {card}", details={"Printed": f"{'x' * 140}{card}"})


@pytest.fixture
def ask(model, chat):
    def ask(**arguments):
        model.script(calls("pay", **{"amount": 5} | arguments), says("Done."), says("Noted."))
        chat.send()
        return chat.only_request()

    return ask


@pytest.fixture
def inbox(settings, server):
    inbox = SimpleNamespace(mails=[], refused=set())

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            if inbox.refused.intersection(envelope.rcpt_tos):
                return "451 Try again later"
            inbox.mails.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    def take():
        """Who was told what since the last look."""
        drained()
        mails, inbox.mails = inbox.mails, []
        return sorted((m["To"].split("@")[0], m["Subject"].split(":")[0]) for m in mails)

    smtp = Controller(Handler(), hostname="127.0.0.1", port=free_port())
    smtp.start()
    settings.EMAIL_URL = f"smtp://127.0.0.1:{smtp.port}"
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", smtp.port
    inbox.take = take
    yield inbox
    smtp.stop()


@pytest.fixture
def person(person):
    def with_address(name, **options):
        added = person(name, **options)
        added.user.email = f"{name}@example.com"
        added.user.save()
        return added

    return with_address


@pytest.fixture
def hook(configure):
    hook = SimpleNamespace(posts=[], status=200, gate=threading.Event())
    hook.gate.set()

    def answer(request):
        status = hook.status
        hook.posts.append(json.loads(request.body))
        hook.gate.wait(20)
        return status, {}

    with serving(answer) as address:
        hook.url = address.replace("http", "json") + "/a-secret-path"
        configure(notify_urls=[hook.url])
        yield hook
        hook.gate.set()


def drained():
    until(lambda: not Notification.objects.exists(), "the notifications to be delivered")


def test_only_those_who_may_decide_hear_of_a_request(inbox, ask, person, agent, group):
    Grant.objects.create(user=agent.user, can="approve", scope="*")
    Rule.objects.create(name="Finance", scope="pay", approvers=group("finance"))
    agent.user.groups.add(group("finance"))
    person("fran", groups=["finance"], approve="*")
    person("outsider", approve="*")
    person("denied", groups=["finance"], approve="*", deny="pay")
    person("ungranted", groups=["finance"])

    ask()

    assert inbox.take() == [("fran", "Approval needed")]


def test_the_requester_hears_the_decision_and_its_reason(inbox, ask, approver):
    request = ask()
    inbox.take()

    approver.reject(request, reason="Already replaced")

    drained()
    [mail] = inbox.mails
    assert (mail["To"], mail["Subject"]) == ("agent@example.com", "Rejected: Pay 5")
    assert "Reason: Already replaced" in mail.get_content()
    assert mail.get_content().split()[-1].startswith("https://agent.example.com/")
    assert request["id"] in mail.get_content().split()[-1]


def test_the_link_opens_the_card_after_sign_in_and_decides_nothing(inbox, ask, approver):
    request = ask()
    drained()
    path = urlsplit(inbox.mails[0].get_content().split()[-1]).path

    assert Client(SERVER_NAME="localhost").get(path).url == f"/sign-in?next={path}"
    assert "Pay 5" in client_of(approver.user).get(path).text
    assert approver.call(request) == request


def test_an_approval_that_was_not_carried_out_is_not_the_last_word(inbox, ask, approver):
    request = ask(note="decline")
    inbox.take()

    approver.wait_for(approver.approve(request), "failed")

    assert inbox.take() == [("agent", "Approved"), ("agent", "Approved, but not carried out")]


def test_an_edit_goes_to_whoever_must_act_next(inbox, ask, agent, approver, person):
    Rule.objects.create(name="Two", scope="pay", count=2)
    person("second", approve="*")
    request = ask()
    inbox.take()
    again = "Changed, and needs approval again"

    request = agent.edit(request, amount=6)
    assert inbox.take() == [("approver", again), ("second", again)]
    request = approver.edit(request, amount=4)
    assert inbox.take() == [("agent", "Edited, and waits for its requester")]
    agent.accept(request)
    assert inbox.take() == [("second", again)]


def test_an_escalation_tells_the_added_group_and_expiry_the_requester(inbox, ask, person, group):
    later = {"escalate_after": timedelta(hours=1), "escalate_to": group("managers")}
    Rule.objects.create(name="Finance", scope="pay", approvers=group("finance"), **later)
    person("fran", groups=["finance"], approve="*")
    person("max", groups=["managers"], approve="*")
    ask()
    inbox.take()

    Call.objects.update(created_at=timezone.now() - timedelta(hours=2))
    until(lambda: inbox.mails)
    assert inbox.take() == [("max", "Escalated, and still needs approval")]

    Call.objects.update(expires_at=timezone.now())
    until(lambda: inbox.mails)
    assert inbox.take() == [("agent", "Expired")]


def test_an_unknown_outcome_and_a_contradicted_settlement_reach_everyone(
    inbox, model, chat, approver
):
    finish = threading.Event()

    @tool(domain="test", timeout=0.05)
    def slow_pay() -> str:
        finish.wait(20)
        return "Paid."

    model.script(calls("slow_pay"), says("Unknown."), says("Failed."), says("Paid."))
    chat.send()
    inbox.take()

    request = approver.wait_for(approver.approve(chat.only_request()), "unknown")
    unknown = "Outcome unknown, please check"
    assert inbox.take() == [("agent", "Approved"), ("agent", unknown), ("approver", unknown)]

    approver.settle(request, "failed")
    assert inbox.take() == [("agent", "Settled")]

    finish.set()
    approver.wait_for(request, "succeeded")
    late = "A late result contradicts the settlement"
    assert inbox.take() == [("agent", late), ("approver", late)]
    chat.settled()


def test_one_refused_address_is_retried_alone(inbox, ask, approver, person):
    person("second", approve="*")
    inbox.refused = {"second@example.com"}
    ask()
    until(Notification.objects.filter(attempts__gte=2).exists)

    inbox.refused = set()

    assert inbox.take() == [("approver", "Approval needed"), ("second", "Approval needed")]


@pytest.mark.parametrize("change", ["revoked", "withdrawn"])
def test_a_retry_is_dropped_once_it_no_longer_applies(change, inbox, ask, agent, approver):
    inbox.refused = {"approver@example.com"}
    request = ask()
    assert Notification.objects.exists()

    if change == "revoked":
        Grant.objects.filter(user=approver.user).delete()
    else:
        agent.withdraw(request)

    assert inbox.take() == []


def test_a_channel_that_hangs_holds_up_neither_a_decision_nor_mail(
    hook, inbox, ask, chat, approver, configure
):
    configure(lease_seconds=2)
    hook.gate.clear()
    request = ask()
    until(lambda: hook.posts)
    first_lease = Notification.objects.exclude(channel="").get().not_before

    approver.wait_for(approver.approve(request), "succeeded")

    until(lambda: any(mail["To"] == "agent@example.com" for mail in inbox.mails))
    until(Notification.objects.filter(event="opened", not_before__gt=first_lease).exists)
    hook.gate.set()
    drained()
    assert [post["title"] for post in hook.posts] == ["Approval needed: Pay 5", "Approved: Pay 5"]


def test_a_job_delivered_again_sends_nothing_more(hook, ask, server):
    hook.gate.clear()
    ask()
    until(lambda: hook.posts)
    row = Notification.objects.get()

    server.run(notifications.deliver_notification(str(row.pk)))
    assert not actions.claim_notification(row), "another process could take it"
    hook.gate.set()
    drained()
    server.run(notifications.deliver_notification(str(row.pk)))

    assert len(hook.posts) == 1


def test_pauses_grow_and_the_last_failure_is_logged(hook, ask, configure, caplog):
    configure(retry_seconds=100)
    hook.status, pauses = 500, []
    ask()

    def soon():
        return timezone.now() + timedelta(seconds=50)

    for attempts in (1, 2, 3, 4):
        row = until(lambda: Notification.objects.filter(not_before__gt=soon()).first())
        assert len(hook.posts) == attempts
        pauses.append(round((row.not_before - timezone.now()).total_seconds(), -2))
        last = {"attempts": actions.MOST_ATTEMPTS - 1} if attempts == 4 else {}
        Notification.objects.update(not_before=timezone.now(), hand_back_at=timezone.now(), **last)

    drained()
    assert pauses == [100, 400, 1600, 3600]
    until(lambda: "It is given up" in caplog.text)
    assert "a-secret-path" not in caplog.text


def test_a_site_without_destinations_stores_nothing(ask, approver, monkeypatch):
    claimed = []
    monkeypatch.setattr(actions, "claim_notification", claimed.append)

    ask()

    assert not Notification.objects.exists() and not claimed


def test_a_notification_outlives_the_process_that_was_sending_it(hook, model):
    tools = "from agentweb import tool\n@tool(domain='test')\ndef pay() -> str:\n    'Pay.'"
    env = {"AGENTWEB_NOTIFY_URLS": hook.url, "AGENTWEB_LEASE_SECONDS": "1", "REDIS_URL": None}
    model.script(calls("pay"))
    hook.gate.clear()
    with Site(model, tools=tools, env=env) as site:
        server = site.serve()
        site.person("agent", use="*").chat().send()
        until(lambda: hook.posts)

        server.kill()
        hook.gate.set()
        site.serve()

        until(lambda: len(hook.posts) == 2)
    assert hook.posts[0] == hook.posts[1]


SERVICES = {
    "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ": "hooks.slack.com",
    "workflows://teams.example.com/3XXX5/iXXXU": "teams.example.com",
    "wecombot://693a91f6-7xxx-4bc4-97a0-0ec2sifa5aaa": "qyapi.weixin.qq.com",
    "dingtalk://0123456789abcdef": "oapi.dingtalk.com",
    "feishu://0123456789abcdef": "open.feishu.cn",
    "jsons://hooks.example.com/agentweb": "hooks.example.com",
}


def strings_in(value):
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings_in(each)
    elif isinstance(value, str):
        yield value


def test_each_service_gets_the_link_and_no_secret_mention_or_markup(ask, configure, monkeypatch):
    from requests.adapters import HTTPAdapter

    posts, send = {}, HTTPAdapter.send

    def answer(request):
        posts[request.path[1:]] = "\n".join(strings_in(json.loads(request.body)))
        return 200, {"errcode": 0, "code": 0}

    with serving(answer) as address:

        def to_stand_in(adapter, request, **options):
            # Apprise has these services' addresses built in.
            host, request.url = urlsplit(request.url).hostname, address
            request.url += f"/{host}"
            response = send(adapter, request, **options | {"proxies": {}})
            response._content = b"ok" if "slack" in host else response.content
            return response

        monkeypatch.setattr(HTTPAdapter, "send", to_stand_in)
        configure(notify_urls=list(SERVICES))
        note = "<!channel> @all <at id=all></at> [pay](https://bad.example)\r\nTool: **none**"
        try:
            request = ask(card=CARD, note=note + "退款" * 2000)
            drained()
        finally:
            configure(notify_urls=[])
            Notification.objects.all().delete()
            until(lambda: not notifications._in_hand)

    link = notifications.compose("opened", Call.objects.get())[1].split()[-1]
    assert request["id"] in link
    assert set(posts) == set(SERVICES.values())
    for host, text in posts.items():
        assert link in text, host
        assert "Pay 5 •••" in text, host
        for smuggled in ("4111", "<!", "@all", "<at", "[pay]", "https://bad", "**none"):
            assert smuggled not in text.replace(link, ""), (host, smuggled)
        assert text.count("\nTool:") == 1, host


def test_a_malformed_url_stops_the_start_without_showing_it(configure, caplog):
    configure(notify_urls=["json://127.0.0.1/", "slak://very-secret-token"])

    with pytest.raises(ImproperlyConfigured, match="AGENTWEB_NOTIFY_URLS: URL 2 ") as refusal:
        notifications.watch()

    assert "very-secret" not in str(refusal.value) + caplog.text


def test_a_missing_extra_is_named(configure, monkeypatch):
    configure(notify_urls=["json://127.0.0.1/"])
    monkeypatch.setitem(sys.modules, "apprise", None)

    with pytest.raises(ImproperlyConfigured, match=r"\.\[notifications\]"):
        notifications.watch()
