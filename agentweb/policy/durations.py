"""Durations as policies spell them: a number and s, m, h or d."""

import re
from datetime import timedelta
from decimal import Decimal

from django.utils.translation import gettext as _

SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
# Far below what would overflow a date.
LONGEST = timedelta(days=3650)
_DURATION = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,6})?)\s*([smhd])")


def parse_duration(text: str) -> timedelta:
    """Raises `ValueError`, with a message for the person who typed it."""
    if not (found := _DURATION.fullmatch(text.strip())):
        message = _("“%(text)s” is not a duration. Write a number and s, m, h or d, such as 24h.")
        raise ValueError(message % {"text": text})
    seconds = Decimal(found[1]) * SECONDS[found[2]]
    if not 0 < seconds <= LONGEST.total_seconds():
        message = _("A duration is more than zero and at most %(longest)s.")
        raise ValueError(message % {"longest": format_duration(LONGEST)})
    return timedelta(microseconds=int(seconds * 10**6))


def format_duration(duration: timedelta) -> str:
    """In the largest unit that loses nothing, but a single day is 24h."""
    seconds = Decimal(duration // timedelta(microseconds=1)) / 10**6
    for unit in "dhm" if duration.days > 1 else "hm":
        if seconds % SECONDS[unit] == 0:
            return f"{seconds // SECONDS[unit]}{unit}"
    return f"{seconds:f}s"
