"""Logs and traces."""

import os
from importlib.util import find_spec
from typing import Any

from django.core.exceptions import ImproperlyConfigured

FORMATTERS = {"text": "TextFormatter", "json": "JsonFormatter"}
LEVELS = ("debug", "info", "warning", "error")


def logging_settings() -> dict[str, Any]:
    form = _choice("AGENTWEB_LOG_FORMAT", tuple(FORMATTERS), "text")
    level = _choice("AGENTWEB_LOG_LEVEL", LEVELS, "info" if form == "json" else "warning").upper()
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {form: {"()": f"agentweb.project.log_format.{FORMATTERS[form]}"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": form}},
        # Below this level, libraries log whole prompts, queries and addresses.
        "root": {"handlers": ["stderr"], "level": "ERROR" if level == "ERROR" else "WARNING"},
        "loggers": {
            "agentweb": {"level": level},
            "django": {"handlers": [], "level": "NOTSET"},
            # It warns of every 4xx answer, which is the caller's news and not the operator's.
            "django.request": {"level": "ERROR"},
        },
    }


def watch() -> None:
    from agentweb.conf import conf
    from agentweb.engine import activity, telemetry

    if conf.metrics_token and not find_spec("prometheus_client"):
        raise ImproperlyConfigured(f"AGENTWEB_METRICS_TOKEN {telemetry.NEEDS_EXTRA}")
    activity.watch()
    telemetry.export_if_configured()


def _choice(variable: str, choices: tuple[str, ...], default: str) -> str:
    value = os.environ.get(variable, "").strip().lower() or default
    if value not in choices:
        raise ImproperlyConfigured(f"{variable}: choose one of {', '.join(choices)}")
    return value
