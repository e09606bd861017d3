"""Whether the audit trail is still what was written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from django.db import OperationalError
from django.db.models import Max

from agentweb.models import AuditEntry, AuditHead
from agentweb.models.audit import audit_key
from agentweb.policy.trail import PAGE, Progress, pages

ERASURE = "person.erased"
SALT_LENGTH = 32


class BrokenChain(Exception):
    """The text names the first bad entry."""


@dataclass(frozen=True)
class Head:
    number: int
    digest: str

    def __str__(self) -> str:
        return f"{self.number}:{self.digest}"

    @staticmethod
    def parse(text: str) -> "Head":
        if not re.fullmatch(r"0:|[1-9][0-9]{0,17}:[0-9a-f]{64}", text := text.strip()):
            raise ValueError("A head is NUMBER:DIGEST, as “audit head” prints it.")
        number, digest = text.split(":")
        return Head(int(number), digest)


@dataclass(frozen=True)
class Verified:
    head: Head
    erased: int


def current_head() -> Head:
    if not (row := AuditHead.objects.values_list("number", "digest").first()):
        raise BrokenChain("The head row is missing, so the trail's end is unknown.")
    return Head(*row)


def verify_chain(saved: Head | None = None, *, progress: Progress = lambda count: None) -> Verified:
    """Raises `BrokenChain`. It takes no lock, and entries may be added or erased meanwhile."""
    # Read before the entries, so that all it counts are there to be found.
    heads = {"the head row": current_head()} | ({"the saved head": saved} if saved else {})
    key, erasures = audit_key(), _Erasures()
    number, digest, erased = 0, "", 0
    for page in _readable_pages():
        for entry in page:
            if entry.number > number + 1:
                raise BrokenChain(f"Entry {number + 1} is missing: the next is {entry.number}.")
            if not _follows(entry, digest, key):
                raise BrokenChain(_why_mismatched(entry, key))
            _check_payload(entry, erasures)
            number, digest, erased = entry.number, entry.digest, erased + (not entry.payload)
            for name, head in heads.items():
                if head.number == number and head.digest != digest:
                    raise BrokenChain(
                        f"Entry {number} differs from {name}: the trail was rewritten, or that"
                        " head is not its own."
                    )
        progress(len(page))

    for name, head in heads.items():
        if head.number > number:
            raise BrokenChain(
                f"Entry {number + 1} is missing: the trail ends at {number},"
                f" but {name} is at {head.number}."
            )
    if (now := current_head()).number < number:
        raise BrokenChain(f"Entry {now.number + 1} lies past the head row, which was set back.")
    return Verified(Head(number, digest), erased)


def _readable_pages() -> Iterator[list[AuditEntry]]:
    """SQLite stores any bytes in any column. One entry a page then finds which cannot be read."""
    rest, last = AuditEntry.objects.all(), 0
    for size in (PAGE, 1):
        try:
            for page in pages(rest, size):
                yield page
                last = page[-1].number
                rest = AuditEntry.objects.filter(number__gt=last)
            return
        except (ValueError, TypeError, AttributeError, OperationalError) as error:
            if size == 1:
                raise BrokenChain(f"Entry {last + 1} cannot be read: {error}") from error


def _follows(entry: AuditEntry, previous: str, key: bytes) -> bool:
    try:
        return entry.digest == entry.digest_after(previous, key)
    except (TypeError, AttributeError):
        return False


def _why_mismatched(entry: AuditEntry, key: bytes) -> str:
    """A change spoils at most two links. A wrong key spoils them all."""
    later = AuditEntry.objects.filter(number__gt=entry.number).order_by("number")
    try:
        links = [entry, *later[:2]]
    except (ValueError, TypeError, AttributeError, OperationalError):
        return f"Entry {entry.number} was changed."
    if any(_follows(b, a.digest, key) for a, b in zip(links, links[1:], strict=False)):
        return f"Entry {entry.number} was changed."
    keys = "The key is AGENTWEB_AUDIT_KEY or, without that, the secret key."
    if entry.number == 1:
        return f"Entry 1 does not match: the key is wrong, or the trail was rewritten. {keys}"
    return f"Entry {entry.number} was changed, or was written with another key. {keys}"


def _check_payload(entry: AuditEntry, erasures: "_Erasures") -> None:
    if not entry.payload and not entry.salt:
        if not erasures.cover(entry):
            raise BrokenChain(f"Entry {entry.number} was blanked, and no erasure accounts for it.")
    # The digest alone would not notice text moved from the payload to the salt.
    elif not (
        isinstance(entry.payload, str)
        and isinstance(entry.salt, str)
        and len(entry.salt) == SALT_LENGTH
        and entry.payload_digest == entry.digest_payload()
    ):
        raise BrokenChain(f"Entry {entry.number} has a changed payload.")


class _Erasures:
    """For each person, her last erasure. A forged one fails when the walk reaches it."""

    def __init__(self) -> None:
        self._last: dict[str, int] = {}

    def cover(self, entry: AuditEntry) -> bool:
        people = {entry.actor, entry.subject} - {""}
        if not self._any_after(people, entry.number):
            found = AuditEntry.objects.filter(kind=ERASURE, subject__in=people)
            self._last.update(found.values_list("subject").annotate(Max("number")))
        return self._any_after(people, entry.number)

    def _any_after(self, people: set[str], number: int) -> bool:
        return any(self._last.get(person, 0) > number for person in people)
