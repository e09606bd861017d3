import logging
from contextlib import suppress
from smtplib import SMTPRecipientsRefused, SMTPResponseException
from typing import Annotated

from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from pydantic import Field

from agentweb import Preview, ToolContext, ToolError, tool

from .models import Customer, Email

logger = logging.getLogger(__name__)
SMTP_TIMEOUT = 15
LOCAL_BACKENDS = {
    f"django.core.mail.backends.{name}.EmailBackend"
    for name in ("console", "dummy", "filebased", "locmem")
}


@tool(domain="messages", timeout=60, owner="Shop")
def send_email(
    ctx: ToolContext,
    to: str,
    subject: Annotated[str, Field(min_length=1, max_length=200)],
    body: Annotated[str, Field(min_length=1, max_length=20_000)],
) -> str:
    """Send a plain-text e-mail to one of the shop's customers.

    Args:
        to: The customer's e-mail address, as the shop's records have it.
        subject: The subject, on one line.
        body: The whole message, ready to send.
    """
    address = _recipient(to, subject).email
    # Recorded first, so that a crash leaves a trace of mail that may have left.
    email = Email.objects.create(
        to=address, subject=subject, body=body, requested_by=ctx.user.get_username()
    )
    try:
        _deliver(EmailMessage(subject, body, to=[address]))
    except ToolError:
        email.delete()
        raise
    Email.objects.filter(pk=email.pk).update(confirmed=True)
    if settings.EMAIL_BACKEND in LOCAL_BACKENDS:
        return f"Put the e-mail to {address} in the outbox. No mail server is set up to deliver it."
    return f"Sent the e-mail to {address}."


@send_email.preview
def preview_email(to: str, subject: str) -> Preview:
    customer = _recipient(to, subject)
    return Preview(title=f"E-mail {customer.name}", facts={"address": customer.email})


def _recipient(to: str, subject: str) -> Customer:
    """Neither header can carry another: the address is our record's, the subject one line."""
    if subject.splitlines() != [subject]:
        raise ToolError("The subject must be one line.")
    customer = Customer.objects.filter(email__iexact=to.strip()).order_by("pk").first()
    if customer is None:
        raise ToolError(f"{to} is no customer's address. Mail goes only to one known customer.")
    return customer


def _deliver(message: EmailMessage) -> None:
    """Raise `ToolError` only if the message has certainly not left."""
    connection = get_connection(timeout=SMTP_TIMEOUT)
    try:
        connection.open()
    except OSError as error:
        logger.warning("Could not open the mail connection", exc_info=True)
        raise ToolError("Could not connect to the mail server. Nothing was sent.") from error
    try:
        if not connection.send_messages([message]):
            raise ToolError("The mail backend took no message. Nothing was sent.")
    except SMTPRecipientsRefused as error:
        raise ToolError("The mail server refused this address. Nothing was sent.") from error
    except SMTPResponseException as error:
        if not 400 <= error.smtp_code < 600:  # A garbled reply is no refusal.
            raise
        raise ToolError(f"The mail server refused the message ({error.smtp_code}).") from error
    finally:
        # A failed goodbye changes nothing about the message.
        with suppress(OSError):
            connection.close()
