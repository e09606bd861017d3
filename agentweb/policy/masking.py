"""Hides `sensitive` arguments wherever they leave Agentweb: logs, exports and notifications."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

MASK = "•••"
# Tools regroup card, account and phone numbers, so such values match however they are spaced.
SEPARATOR, CODE_LENGTHS = r"[\W_]", range(6, 41)
# A call's `sensitive`: for each such argument, every value that it has had.
Secrets = Mapping[str, Sequence[Any]]


def mask(value: Any, secrets: Secrets) -> Any:
    """Mask them by name, and also wherever a preview, result or error repeats a value."""
    if not secrets:
        return value
    texts = [text for text in _texts(list(secrets.values())) if text.strip()]
    codes = {code for text in texts if len(code := _unspaced(text)) in CODE_LENGTHS}
    spellings = codes.union(*map(_spellings, texts))
    longest_first = sorted(spellings, key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)", re.IGNORECASE)

    def hide(item: Any) -> Any:
        if isinstance(item, Mapping):
            # A revision's change names its argument beside the two values.
            is_change = isinstance(name := item.get("name"), str) and name in secrets
            hidden = {*secrets, "before", "after"} if is_change else secrets
            return {key: MASK if key in hidden else hide(each) for key, each in item.items()}
        if isinstance(item, list | tuple):
            return [hide(each) for each in item]
        if isinstance(item, str):
            return _without_regrouped(pattern.sub(MASK, item), codes)
        return MASK if str(item) in spellings else item

    return hide(value)


def _without_regrouped(text: str, codes: set[str]) -> str:
    # Looked for first, since compiling such a pattern costs more than exporting an entry.
    unspaced = _unspaced(text) if codes else ""
    for code in (code for code in codes if code in unspaced):
        text = re.sub(f"{SEPARATOR}{{0,3}}".join(code), MASK, text, flags=re.IGNORECASE)
    return text


def _unspaced(text: str) -> str:
    return re.sub(SEPARATOR, "", text.lower())


def _spellings(text: str) -> set[str]:
    """As it is, and as Python, JSON and an address would quote it."""
    quoted = (repr(text), json.dumps(text), json.dumps(text, ensure_ascii=False))
    return {text, text.strip(), quote(text, safe="", errors="replace"), *(q[1:-1] for q in quoted)}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
