"""Delivers notifications, by e-mail and through Apprise."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

from django.core import mail
from django.core.exceptions import ImproperlyConfigured

from agentweb.actions import notifications as actions
from agentweb.actions.change import staged
from agentweb.conf import conf
from agentweb.engine.notification_text import compose
from agentweb.engine.threads import in_background, in_database, in_own_pool
from agentweb.models import Notification
from agentweb.policy.standing import standing_of

logger = logging.getLogger(__name__)
SMTP_SECONDS = 30
# For the mail server and for each channel, so that one that hangs delays no other.
SENDS_AT_ONCE = 4
_lanes: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(SENDS_AT_ONCE))
_in_hand: set[str] = set()


class NotDelivered(Exception):
    pass


def watch() -> None:
    if conf.notify_urls and not find_spec("apprise"):
        raise ImproperlyConfigured(
            "AGENTWEB_NOTIFY_URLS needs an extra: pip install '.[notifications]'"
        )
    for number, url in enumerate(conf.notify_urls, start=1):
        if not _is_accepted(url):
            raise ImproperlyConfigured(
                f"AGENTWEB_NOTIFY_URLS: URL {number} is not one that Apprise accepts,"
                " such as slack://A/B/C or jsons://HOST/PATH; write a comma in a URL as %2C"
            )
    staged.connect(actions.stage_notifications)


async def deliver_notification(id: str) -> None:
    if id in _in_hand:
        return
    _in_hand.add(id)
    try:
        if row := await in_background(Notification.objects.filter(pk=id).first):
            async with _lanes[row.channel]:
                if await in_database(actions.claim_notification, row):
                    await _attempt(row)
    finally:
        _in_hand.discard(id)


async def _attempt(row: Notification) -> None:
    try:
        if send := await in_background(_prepare, row):
            sending = in_own_pool("notifications", send)
            while not (await asyncio.wait([sending], timeout=conf.lease_seconds / 4))[0]:
                await in_database(actions.renew_notification, row)
            sending.result()
    except Exception as error:
        will_retry = await in_database(actions.retry_notification, row)
        logger.log(
            logging.WARNING if will_retry else logging.ERROR,
            "Attempt %s to tell %s of request %s failed (%r). %s",
            row.attempts,
            f"user {row.recipient_id}" if row.recipient_id else "a channel",
            row.call_id,
            error,
            "It will be retried." if will_retry else "It is given up.",
        )
    else:
        await in_database(actions.end_notification, row)


def _prepare(row: Notification) -> Callable[[], Any] | None:
    """None if it is no longer due: the request has moved on, or the recipient lost her access."""
    if not actions.is_current(row.event, row.call, row.revision):
        return None
    if row.channel:
        return _prepare_post(row)
    due = actions.audience(row.event, standing_of(row.call)) & {row.recipient_id}
    if addresses := list(actions.email_addresses(due).values()):
        return partial(_email, addresses, *compose(row.event, row.call))
    return None


def _email(addresses: list[str], title: str, body: str) -> None:
    connection = mail.get_connection(timeout=SMTP_SECONDS)
    headers = {"Auto-Submitted": "auto-generated"}
    mail.EmailMessage(title, body, to=addresses, headers=headers, connection=connection).send()


def _prepare_post(row: Notification) -> Callable[[], None]:
    if not (url := actions.channels().get(row.channel)):
        # Another machine may have it, while a change of settings is rolled out.
        raise NotDelivered("Its URL is not in this process's AGENTWEB_NOTIFY_URLS")
    from apprise import Apprise, NotifyFormat

    service: Any = Apprise.instantiate(url)
    # Whatever the URL asks for, a failure is reported, and retrying is left to the job.
    service.retry, service.optional = 0, False
    # For a service that takes only Markdown, as Teams does, Apprise would escape the link.
    as_markdown = service.notify_format == NotifyFormat.MARKDOWN
    title, body = compose(row.event, row.call, as_markdown=as_markdown)
    form = NotifyFormat.MARKDOWN if as_markdown else NotifyFormat.TEXT

    def post() -> None:
        if not Apprise(service).notify(title=title, body=body, body_format=form):
            raise NotDelivered(f"Its {service.service_name} URL did not confirm it")

    return post


def _is_accepted(url: str) -> bool:
    from apprise import Apprise

    # It would log a URL that it cannot read, secret and all.
    library = logging.getLogger("apprise")
    was_disabled, library.disabled = library.disabled, True
    try:
        return Apprise.instantiate(url) is not None
    finally:
        library.disabled = was_disabled
