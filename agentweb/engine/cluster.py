"""With PostgreSQL and Redis, a change in any process, a command's too, reaches all the others."""

from functools import cache
from typing import Any

from asgiref.sync import async_to_sync
from django.apps import apps
from django.conf import settings

from agentweb.actions.change import Effects, committed, staged

_IN_PROCESS = ("agentweb.engine.layer.LocalLayer", "channels.layers.InMemoryChannelLayer")


@cache
def shares_events() -> bool:
    layer = getattr(settings, "CHANNEL_LAYERS", {}).get("default")
    return layer is not None and layer["BACKEND"] not in _IN_PROCESS


def is_clustered() -> bool:
    return shares_events() and apps.is_installed("procrastinate.contrib.django")


def watch() -> None:
    """Connect the signals."""
    if shares_events():
        committed.connect(send_events_now)
    if is_clustered():
        from agentweb.engine.queue import defer_jobs

        staged.connect(defer_jobs)


def send_events_now(effects: Effects, **signal: Any) -> None:
    """For a process with no background work, whose event loop would otherwise send them."""
    if effects.events:
        from agentweb.engine.events import send

        async_to_sync(send)(effects.events)
