"""Posts to the team chats that an administrator has named, through Apprise."""

import logging
import re
from typing import Annotated, Any, Literal

from django.core.exceptions import ImproperlyConfigured
from pydantic import StringConstraints

from agentweb import Preview, ToolContext, defuse, tool

from .requirements import require_extra, require_variable

VARIABLE = "AGENTWEB_TEAM_DESTINATIONS"
FORM = "NAME=APPRISE_URL pairs, separated by spaces"


def _service(url: str) -> Any:
    from apprise import Apprise

    if (service := Apprise.instantiate(url)) is not None:
        # Whatever the URL asks for, a message is sent once and a failure is reported.
        service.retry, service.optional = 0, False
    return service


def _is_valid(url: str) -> bool:
    # Apprise would log a URL that it cannot read, tokens included.
    logger = logging.getLogger("apprise")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        return _service(url) is not None
    finally:
        logger.disabled = was_disabled


def _read_destinations() -> dict[str, str]:
    require_extra("tools.team_message", package="apprise", extra="notifications")
    pairs = require_variable("tools.team_message", VARIABLE, holding=FORM)
    destinations: dict[str, str] = {}
    for number, pair in enumerate(re.split(r",?\s+|,(?=[\w-]+=\w+://)", pairs), start=1):
        name, _, url = pair.partition("=")
        # The URL is a secret, so errors give its place instead.
        if not re.fullmatch(r"[\w-]+", name) or name in destinations:
            raise ImproperlyConfigured(
                f"{VARIABLE}: entry {number} needs its own name; give {FORM}"
            )
        if not _is_valid(url):
            raise ImproperlyConfigured(f"{VARIABLE}: Apprise does not accept the URL of {name}")
        destinations[name] = url
    return destinations


DESTINATIONS = _read_destinations()
Destination = Literal[tuple(DESTINATIONS)]  # type: ignore[valid-type]


@tool(domain="messages", timeout=60)
def send_team_message(
    ctx: ToolContext,
    destination: Destination,  # type: ignore[valid-type]
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1500)],
) -> str:
    """Post a message to colleagues in one of the company's team chats.

    Args:
        destination: Which chat.
        text: The message, as plain text. Mentions and formatting have no effect.
    """
    from apprise import Apprise, NotifyFormat

    delivered = Apprise(_service(DESTINATIONS[destination])).notify(
        title=defuse(f"From {ctx.user.get_username()}"),
        body=defuse(text, keep_addresses=True),
        body_format=NotifyFormat.TEXT,
    )
    if not delivered:
        # Apprise reports a refusal and a lost reply alike, so this is no `ToolError`.
        raise RuntimeError(f"Delivery to {destination} was not confirmed")
    return f"Posted the message to {destination}."


@send_team_message.preview
def preview_message(destination: str, text: str) -> Preview:
    posted = defuse(text, keep_addresses=True)
    return Preview(
        f"Post to {destination}", details={"Posted as": posted} if posted != text else {}
    )
