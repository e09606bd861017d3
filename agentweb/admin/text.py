"""Shows what people, models and tools wrote, and numbers, for reading."""

import json
import re
from difflib import SequenceMatcher
from typing import Any

from django.utils.formats import number_format
from django.utils.translation import gettext as _

from agentweb.policy.invisible import INVISIBLE

NOTHING = "–"
_PIECE = re.compile(r"[A-Za-z0-9_]+\s*|\s+|.")
# Comparing takes quadratic time, so longer texts are shown whole, before and after.
MOST_COMPARED = 4000


def visible(value: Any, indent: int | None = None) -> str:
    """As text, with invisible and direction-changing characters spelled out."""
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, indent=indent)
    return INVISIBLE.sub(_spelled_out, value)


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
    # The admin's own forms send line ends as CR LF.
    return found[0] if found[0] == "\r" else f"⟨U+{ord(found[0]):04X}⟩"
