"""Log lines as text or as JSON. Neither shows a key, a token or a password."""

import json
import logging
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from django.conf import settings

HIDDEN = "[redacted]"
SECRET_WORDS = r"(?:password|passwd|secret|token|api[_-]?key|secret[_-]?key|access[_-]?key)"
SECRET_FIELD = re.compile(rf"(?:{SECRET_WORDS}|authorization|cookie)$", re.IGNORECASE)
SECRET_VARIABLE = re.compile(r"(?:^|_)(?:KEY|TOKEN|SECRET|PASSWORD)$|SECRET_|_HEADERS$")
URL_LISTS = ("AGENTWEB_NOTIFY_URLS", "AGENTWEB_TEAM_DESTINATIONS")
# Hiding anything shorter would also hide ordinary words and numbers.
SHORTEST_SECRET = 8
URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,256}:)([^\s/]{1,1024})(?=@)")
# The first group of each stays.
SHAPES = [
    URL_PASSWORD,
    re.compile(r"(\bBearer +|\bBasic +(?=[\w+/]{16}))[\w.~+/=-]{8,}"),
    re.compile(r"\b()(?:aw_|sk-|[sr]k_(?:live|test)_|xox[a-z]-|gh[pousr]_)[\w-]{16,}"),
    re.compile(
        rf"""({SECRET_WORDS}(?:["']: ?|=))(?:"[^"\n]*"|'[^'\n]*'|[^\s&,;"')}}]+)""", re.IGNORECASE
    ),
    re.compile(r"([?&](?:code|key|sig|sign|signature)=)[^\s&\"']+"),
]
STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "request"}


class _Redacting(logging.Formatter):
    @cached_property
    def _known(self) -> list[str]:
        found = {secret for secret in _configured_secrets() if len(secret) >= SHORTEST_SECRET}
        return sorted(found, key=len, reverse=True)

    def redact(self, text: str) -> str:
        for secret in self._known:
            text = text.replace(secret, HIDDEN)
        for shape in SHAPES:
            text = shape.sub(rf"\1{HIDDEN}", text)
        return text


class TextFormatter(_Redacting):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        # Only a record's first line starts at the margin, so quoted text cannot pose as a record.
        text = "\n  ".join(self.redact(super().format(record)).splitlines())
        return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


class JsonFormatter(_Redacting):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        extra = {name: value for name, value in vars(record).items() if name not in STANDARD_FIELDS}
        return json.dumps(self._cleaned(line | extra))

    def _cleaned(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                str(name): HIDDEN if SECRET_FIELD.search(str(name)) else self._cleaned(each)
                for name, each in value.items()
            }
        if isinstance(value, list | tuple):
            return [self._cleaned(each) for each in value]
        return value if isinstance(value, int | float | None) else self.redact(str(value))


def _configured_secrets() -> Iterator[str]:
    yield settings.SECRET_KEY
    for name, value in os.environ.items():
        if SECRET_VARIABLE.search(name):
            yield value.strip()
        if name in URL_LISTS:
            # A chat service's secret may be any part of its URL.
            yield from re.findall(r"[\w-]{16,}", value)
            yield from re.findall(r"\w+://\S+", value)
        for _, password in URL_PASSWORD.findall(value):
            yield from (password, unquote(password))
