"""Hides `sensitive` arguments wherever they leave Agentweb: logs, exports and notifications."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

MASK = "•••"
# A call's `sensitive`: for each such argument, every value that it has had.
Secrets = Mapping[str, Sequence[Any]]


def mask(value: Any, secrets: Secrets) -> Any:
    """Mask them by name, and also wherever a preview, result or error repeats a value."""
    if not secrets:
        return value
    spellings = {
        spelling
        for text in _texts(list(secrets.values()))
        for spelling in (text, repr(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1])
        if spelling.strip()
    }
    longest_first = sorted(spellings, key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)", re.IGNORECASE)

    def hide(item: Any) -> Any:
        if isinstance(item, Mapping):
            return {key: MASK if key in secrets else hide(each) for key, each in item.items()}
        if isinstance(item, list | tuple):
            return [hide(each) for each in item]
        if isinstance(item, str):
            return pattern.sub(MASK, item)
        return MASK if str(item) in spellings else item

    return hide(value)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
