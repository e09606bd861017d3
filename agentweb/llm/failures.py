"""Names the cause of a provider's error, whether it came as a status or inside a stream."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from .transcript import Failure, ProviderError

# Compatible servers agree on neither codes nor statuses, so the wording has to decide.
_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|maximum model length"
    r"|input (token count|length)|request_too_large|too many (input )?tokens|string_above_max",
    re.I,
)
_ATTACHMENT = re.compile(
    r"image|pdf|(?<![a-z])(file|document|media|vision)(?![a-z])|multi-?modal"
    r"|invalid message format",
    re.I,
)
_NO_SUCH_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|no such) model|not_found_error.*model:"
    r"|model\b.{0,200}(not found|not exist)",
    re.I,
)
_WRONG_KEY = re.compile(r"api[ _-]?key|authentication_error|permission_error", re.I)
_NO_CREDIT = re.compile(r"insufficient[ _](quota|balance)|credit balance", re.I)
_REFUSAL = re.compile(r"content_filter|_policy|invalid_prompt|data_inspection_failed", re.I)
_ABOUT_NATIVE_BLOCKS = re.compile(
    r"signature|encrypted[ _]content|reasoning_content|thinking.{0,20}(block|mode)"
    r"|type 'reasoning'|'rs_",
    re.I,
)


class Transient(ProviderError):
    """A failure that may pass by itself, after `retry_after` seconds if the provider said so."""

    retry_after: float | None = None


class NativeBlocksRefused(ProviderError):
    """The provider misses, or cannot verify, reasoning that it expects in the history."""


def failure_from(error: Any, status: int | None = None, *, files: bool = False) -> ProviderError:
    """`error` is a provider's error body, and `files` whether the prompt has binary attachments."""
    message, codes = _read(error)
    words = f"{codes} {message}"
    detail = f"HTTP {status}: {message}" if status else message

    if _NO_CREDIT.search(words):
        return ProviderError("rate_limit", detail)
    if status == 429 or "rate_limit" in codes:
        return Transient("rate_limit", detail)
    if status in (401, 403):
        return ProviderError("key", detail)
    causes: list[tuple[Failure, object]] = [
        ("refusal", _REFUSAL.search(codes)),
        ("too_long", _TOO_LONG.search(words)),
        ("model", _NO_SUCH_MODEL.search(words)),
        ("attachment", files and (status == 413 or _ATTACHMENT.search(words))),
        ("too_long", status == 413),
        ("key", status == 400 and _WRONG_KEY.search(words)),
    ]
    for kind, applies in causes:
        if applies:
            return ProviderError(kind, detail)
    if "overloaded" in words.lower() or (status and (status >= 500 or status in (408, 409))):
        return Transient("overloaded", detail)
    if status is None:
        return Transient("broken", detail)
    if _ABOUT_NATIVE_BLOCKS.search(words):
        return NativeBlocksRefused("rejected", detail)
    return ProviderError("address" if status < 400 or status in (404, 405) else "rejected", detail)


def _read(error: Any) -> tuple[str, str]:
    if isinstance(error, list) and error:
        return _read(error[0])
    if not isinstance(error, Mapping):
        return " ".join(str(error or "No reason was given.")[:2000].split()), ""
    if isinstance(error.get("error"), Mapping):
        return _read(error["error"])
    message = error.get("message") or error.get("error") or error.get("detail")
    return _read(str(message or ""))[0], f"{error.get('type') or ''} {error.get('code') or ''}"


def stopped(reason: str, kinds: Mapping[str, Failure]) -> ProviderError:
    """The failure for a stop reason that does not mean a complete response."""
    return ProviderError(kinds.get(reason, "broken"), f"The response ended with {reason!r}.")


def ended_early() -> ProviderError:
    return Transient("broken", "The stream ended before the response was complete.")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a Retry-After header asks for, given as a number or as a date."""
    value = headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    date = parsedate_tz(value)
    return max(0.0, mktime_tz(date) - time.time()) if date else None
