"""What `serve`, `demo` and `worker` do around their work: check first, and be sure to end."""

import asyncio
import gc
import os
import signal
import sys
import threading
from contextlib import suppress

from django.core.exceptions import ImproperlyConfigured

from agentweb.conf import conf
from agentweb.llm.connect import check_options, choose_model
from agentweb.policy.catalogue import mcp_servers

EXIT_SECONDS = 3


def check_configuration() -> None:
    try:
        choose_model(conf.model, os.environ)
        check_options(conf.model_options)
    except ValueError as error:
        raise ImproperlyConfigured(str(error)) from None
    mcp_servers()


def settle_in() -> None:
    """Call this once started."""
    # What exists now lasts as long as the process, so no collection need look at it again.
    gc.freeze()
    gc.set_threshold(10_000)
    with suppress(ImportError, ValueError, OSError):
        import resource

        # Each open page is a socket, and the usual limit is 1,024.
        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, min(most, 65_536)), most))


def stop_on_signals(loop: asyncio.AbstractEventLoop, stop: asyncio.Event) -> None:
    def on_signal(number: int, frame: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            os._exit(130)
        loop.call_soon_threadsafe(stop.set)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)


def exit_soon() -> None:
    """Python waits for its threads before it exits, and a tool's may never end."""
    sys.stdout.flush()
    timer = threading.Timer(EXIT_SECONDS, os._exit, [0])
    timer.daemon = True
    timer.start()


def command_name() -> str:
    """How the user runs a command, for advice that can be pasted."""
    return "manage.py" if sys.argv[0].endswith("manage.py") else "agentweb"
