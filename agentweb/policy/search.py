"""Finds audit entries without reading the whole trail.

Whole blocks of entries are indexed in the background; later entries are read one by one. The index
only proposes: each entry is checked against the search before it is returned.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Any

from django.db.models import Max, Q, QuerySet

from agentweb.models import AuditEntry, SearchBlock, SearchTerm
from agentweb.models.audit import involving
from agentweb.policy.trail import masked_details

SIZE = SearchBlock.SIZE
LONGEST_WORD = 60
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(rf"[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}|[^\W_{_UNSPACED}]+")


@dataclass(frozen=True)
class Search:
    """An entry must meet every part that is given. `person` is a user's key."""

    text: str = ""
    person: str = ""
    tool: str = ""
    outcome: str = ""
    since: datetime | None = None
    until: datetime | None = None

    @cached_property
    def words(self) -> set[str]:
        return words_in(self.text)

    @cached_property
    def terms(self) -> set[str]:
        return self.words | _facets([self.person], self.tool, self.outcome)

    def filtered(self) -> QuerySet[AuditEntry]:
        """The entries that meet all but `text`."""
        given = {
            "tool": self.tool,
            "outcome": self.outcome,
            "created_at__gte": self.since,
            "created_at__lt": self.until,
        }
        whose = involving(self.person) if self.person else Q()
        return AuditEntry.objects.filter(whose, **{k: v for k, v in given.items() if v})

    def matches(self, entry: AuditEntry) -> bool:
        if self.since and entry.created_at < self.since:
            return False
        if self.until and entry.created_at >= self.until:
            return False
        if self.words:
            # Far cheaper than splitting it into words, and rules out nearly every entry.
            raw = _folded(f"{entry.kind} {entry.tool} {entry.call} {entry.payload}")
            if not all(word in raw for word in self.words):
                return False
            return self.terms <= terms_of(entry)
        return self.terms <= _facets([entry.actor, entry.subject], entry.tool, entry.outcome)


def find_entries(search: Search, *, before: int | None = None, batch: int) -> Iterator[AuditEntry]:
    """The matches, newest first. Taking no more than `batch` costs a fixed number of queries."""
    blocks = SearchBlock.objects.aggregate(count=Max("number") + 1)["count"] or 0
    # Without the period, or SQLite would walk all of it in the index on time.
    undated = replace(search, since=None, until=None)
    recent = undated.filtered().filter(number__gte=blocks * SIZE).order_by("-number")
    size, below = SIZE if search.words or undated != search else batch, before
    while True:
        entries = list((recent.filter(number__lt=below) if below else recent)[:size])
        yield from filter(search.matches, entries)
        if len(entries) < size:
            break
        below = entries[-1].number

    proposed = (n for n in _proposed(search, blocks, before) if not before or n < before)
    # The block in which a period ends may propose entries that are all too late.
    while numbers := list(islice(proposed, batch + SIZE * bool(search.until))):
        entries = list(AuditEntry.objects.filter(number__in=numbers).order_by("-number"))
        yield from filter(search.matches, entries)


def terms_of(entry: AuditEntry) -> set[str]:
    """Masked, or searching would tell whether a guess at a sensitive value is right."""
    texts = [entry.kind, entry.tool, str(entry.call or ""), *_texts(masked_details(entry))]
    facets = _facets([entry.actor, entry.subject], entry.tool, entry.outcome)
    return words_in(" ".join(texts)) | facets


def words_in(text: str) -> set[str]:
    """Scripts without spaces give each character, and each pair of neighbours."""
    text = _folded(text)
    words = {word[:LONGEST_WORD] for word in _WORD.findall(text)}
    for run in _UNSPACED_RUN.findall(text):
        words.update(run, map(str.__add__, run, run[1:]))
    return words


def _proposed(search: Search, count: int, before: int | None) -> Iterator[int]:
    blocks = SearchBlock.objects.filter(number__lt=count)
    if before:
        blocks = blocks.filter(number__lte=before // SIZE)
    if search.since:
        blocks = blocks.filter(latest__gte=search.since)
    if search.until:
        blocks = blocks.filter(earliest__lt=search.until)
    terms, found = search.terms, defaultdict(list)
    rows = SearchTerm.objects.filter(term__in=terms).values_list("block", "first", "bits")
    for block, first, bits in rows:
        found[block].append(int.from_bytes(bits, "little") << first)

    for block in blocks.order_by("-number").values_list("number", flat=True):
        common = (1 << SIZE) - 1 if len(found[block]) == len(terms) else 0
        for bitmap in found[block]:
            common &= bitmap
        while common:
            last = common.bit_length() - 1
            yield block * SIZE + last
            common ^= 1 << last


def _facets(people: list[str], tool: str, outcome: str) -> set[str]:
    """The filters are terms too, marked so that no word equals one."""
    marked = {*(f"@{person}" for person in people), f"#{tool}", f"={outcome}"}
    return {term for term in marked if len(term) > 1}


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)
