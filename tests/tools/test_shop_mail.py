import email
import email.policy

import pytest
from aiosmtpd.controller import Controller

from tests.support.local_http import free_port
from tools.shop.models import Email

MESSAGE = {"to": "Maya@example.com", "subject": "Your refund, 合计", "body": "Sorry.\n.\nBcc: x"}


class Mailbox:
    """`replies` replaces the answer to a command; None hangs up."""

    def __init__(self):
        self.received, self.replies = [], {}

    def reply(self, command, server):
        if (reply := self.replies.get(command, "250 OK")) is None:
            server.transport.abort()
        return reply or ""

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self.reply("RCPT", server)

    async def handle_DATA(self, server, session, envelope):
        self.received.append(envelope)
        return self.reply("DATA", server)

    async def handle_QUIT(self, server, session, envelope):
        return self.reply("QUIT", server)


@pytest.fixture
def mailbox(shop, settings):
    smtp = Controller(Mailbox(), hostname="127.0.0.1", port=free_port())
    smtp.start()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = smtp.hostname, smtp.port
    yield smtp.handler
    smtp.stop()


def test_an_approved_email_reaches_only_its_customer(approved, mailbox):
    assert approved("send_email", **MESSAGE)["state"] == "succeeded"

    [envelope] = mailbox.received
    message = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert envelope.rcpt_tos == ["maya@example.com"]
    assert message["Subject"] == MESSAGE["subject"]
    assert message.get_content().splitlines() == MESSAGE["body"].splitlines()
    assert Email.objects.get().confirmed


def test_without_a_mail_server_the_result_does_not_claim_delivery(approved, shop, settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"
    assert "No mail server is set up" in approved("send_email", **MESSAGE)["result"]
    assert Email.objects.get().subject == MESSAGE["subject"]


def test_a_rejected_email_never_leaves(ask, approver, mailbox):
    approver.reject(ask("send_email", **MESSAGE))
    assert ask.chat.states() == ["rejected"]
    assert (mailbox.received, Email.objects.count()) == ([], 0)


@pytest.mark.parametrize(
    "change",
    [
        {"to": "stranger@example.org"},
        {"to": "maya@example.com, stranger@example.org"},
        {"to": "maya@example.com\nBcc: stranger@example.org"},
        {"subject": "Hi\r\nBcc: stranger@example.org"},
        {"subject": "Hi\u2028Bcc: stranger@example.org"},
    ],
)
def test_strangers_and_extra_headers_are_refused(ask, shop, change):
    assert ask("send_email", **MESSAGE | change)["state"] == "refused"


@pytest.mark.parametrize(
    ("replies", "state", "outbox"),
    [
        ({"RCPT": "550 No such user"}, "failed", []),
        ({"DATA": "554 Spam"}, "failed", []),
        ({"DATA": None}, "unknown", [False]),
        ({"DATA": "What?"}, "unknown", [False]),
        ({"QUIT": None}, "succeeded", [True]),
    ],
)
def test_only_a_certain_refusal_counts_as_failed(approved, mailbox, replies, state, outbox):
    mailbox.replies = replies

    assert approved("send_email", **MESSAGE)["state"] == state

    assert [each.confirmed for each in Email.objects.all()] == outbox
    assert len(mailbox.received) == ("RCPT" not in replies)


def test_a_mail_server_that_is_down_is_a_failure(approved, mailbox, settings):
    settings.EMAIL_PORT = free_port()
    call = approved("send_email", **MESSAGE)
    assert (call["state"], Email.objects.count()) == ("failed", 0)
    assert "Nothing was sent" in call["result"]
