"""Shows what people, models and tools wrote, and numbers, for reading."""

import json
import re
import unicodedata
from difflib import SequenceMatcher
from typing import Any

from django.utils.formats import number_format
from django.utils.translation import gettext as _

NOTHING = "–"
_UNUSUAL = re.compile(r"[^\t\n\r -~]")
# Letters and marks that draw nothing: fillers and variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u3164\uffa0\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_PIECE = re.compile(r"[A-Za-z0-9_]+\s*|\s+|.")
# Comparing takes quadratic time, so longer texts are shown whole, before and after.
MOST_COMPARED = 4000


def visible(value: Any, indent: int | None = None) -> str:
    """As text, with invisible and direction-changing characters spelled out."""
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, indent=indent)
    return _UNUSUAL.sub(_spelled_out, value)


def diff(before: str, after: str) -> list[tuple[str, str]]:
    """Runs of text, each marked `same`, `removed` or `added`."""
    old, new = _PIECE.findall(visible(before)), _PIECE.findall(visible(after))
    if max(len(old), len(new)) > MOST_COMPARED:
        return [("removed", "".join(old)), ("added", "".join(new))]
    runs = []
    for tag, old_start, old_end, start, end in SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            runs.append(("removed", "".join(old[old_start:old_end])))
        runs.append(("same" if tag == "equal" else "added", "".join(new[start:end])))
    return [run for run in runs if run[1]]


def number(value: float) -> str:
    return f"{round(value):,}"


def percent(part: float, whole: float) -> str:
    return f"{part / whole:.0%}" if whole else NOTHING


def mean_time(milliseconds: float, count: float = 1) -> str:
    if not count:
        return NOTHING
    mean = milliseconds / count
    for size, unit in ((3_600_000, _("%s h")), (60_000, _("%s min")), (1000, _("%s s"))):
        if mean >= size:
            return unit % number_format(float(f"{mean / size:.1f}")).removesuffix(".0")
    return _("%s ms") % round(mean)


def _spelled_out(found: re.Match[str]) -> str:
    is_hidden = unicodedata.category(found[0]) in ("Cc", "Cf", "Cs", "Co", "Zl", "Zp")
    return f"⟨U+{ord(found[0]):04X}⟩" if is_hidden or _BLANK.match(found[0]) else found[0]
