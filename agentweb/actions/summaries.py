"""Keeps the search index and the tallies up to date, outside every turn's transactions."""

import math
import time
from collections import Counter, defaultdict
from datetime import timedelta

from django.db import connection, transaction
from django.db.models import Count, F, Max
from django.utils import timezone

from agentweb.conf import conf
from agentweb.models import AuditEntry, SearchBlock, SearchTerm, Tally, TallyMark
from agentweb.policy.catalogue import audit_head
from agentweb.policy.search import SIZE, terms_of
from agentweb.policy.tallies import Totals, count_entries, count_steps, steps_after

ENTRIES_AT_ONCE, STEPS_AT_ONCE = 5000, 1000
# A step is stored when it ends, under the time at which it began.
STEP_MARGIN = timedelta(minutes=5)


def refresh_summaries(seconds: float = 5) -> None:
    """Work through what is new or erased, in short transactions, for about this long at most."""
    deadline = time.monotonic() + seconds
    for block in _blocks_with_new_erasures():
        if time.monotonic() < deadline:
            _index_block(block)
    for work in (_tally_more, _index_more):
        while time.monotonic() < deadline and work():
            pass


def finish_summaries() -> None:
    refresh_summaries(math.inf)


def _blocks_with_new_erasures() -> list[int]:
    erased = AuditEntry.objects.filter(payload="").values_list(F("number") / SIZE)
    now = dict(erased.annotate(count=Count("*")))
    blocks = SearchBlock.objects.values_list("number", "erased") if now else ()
    return [block for block, then in blocks if now.get(block, 0) != then]


def _index_more() -> bool:
    block = SearchBlock.objects.aggregate(next=Max("number") + 1)["next"] or 0
    is_whole = audit_head().number >= (block + 1) * SIZE - 1
    if is_whole:
        _index_block(block)
    return is_whole


def _index_block(block: int) -> None:
    start = block * SIZE
    entries = list(AuditEntry.objects.filter(number__range=(start, start + SIZE - 1)))
    bitmaps: dict[str, int] = defaultdict(int)
    for entry in entries:
        bit = 1 << entry.number - start
        for term in terms_of(entry):
            bitmaps[term] |= bit
    rows = []
    for term, bitmap in sorted(bitmaps.items()):
        first = (bitmap & -bitmap).bit_length() - 1
        bits = (bitmap >> first).to_bytes((bitmap.bit_length() - first + 7) // 8, "little")
        rows.append((term, block, first, bits))

    times = [entry.created_at for entry in entries] or [timezone.now()]
    erased = sum(not entry.payload for entry in entries)
    table = SearchTerm._meta.db_table
    with transaction.atomic(), connection.cursor() as cursor:
        _locked_mark()
        SearchTerm.objects.filter(block=block).delete()
        # Building model instances would take longer than all the rest.
        cursor.executemany(
            f'INSERT INTO {table} ("term", "block", "first", "bits") VALUES (%s, %s, %s, %s)', rows
        )
        SearchBlock(block, earliest=min(times), latest=max(times), erased=erased).save()


def _tally_more() -> bool:
    """False if there was nothing to add."""
    mark = TallyMark.objects.first() or TallyMark()
    last_entry = min(audit_head().number, mark.last_entry + ENTRIES_AT_ONCE)
    settled = timezone.now() - timedelta(seconds=conf.response_seconds) - STEP_MARGIN
    steps = steps_after(mark.last_step_at).filter(created_at__lte=settled)
    times = list(steps.order_by("created_at").values_list("created_at", flat=True)[:STEPS_AT_ONCE])
    if last_entry <= mark.last_entry and not times:
        return False

    totals: Totals = defaultdict(Counter)
    count_entries(
        totals, AuditEntry.objects.filter(number__gt=mark.last_entry, number__lte=last_entry)
    )
    if times:
        count_steps(totals, steps.filter(created_at__lte=times[-1]))
    with transaction.atomic():
        now = _locked_mark()
        # Otherwise another process has counted them meanwhile.
        if (now.last_entry, now.last_step_at) == (mark.last_entry, mark.last_step_at):
            _add(totals)
            TallyMark(1, last_entry, times[-1] if times else mark.last_step_at).save()
    return True


def _add(totals: Totals) -> None:
    subjects, periods = {key[0] for key in totals}, {key[1] for key in totals}
    near = Tally.objects.filter(subject__in=subjects, period__in=periods)
    for subject, period, name, counts in near.values_list("subject", "period", "name", "counts"):
        if (subject, period, name) in totals:
            totals[subject, period, name].update(counts)
    Tally.objects.bulk_create(
        [Tally(subject=s, period=p, name=n, counts=counts) for (s, p, n), counts in totals.items()],
        update_conflicts=True,
        unique_fields=["subject", "period", "name"],
        update_fields=["counts"],
    )


def _locked_mark() -> TallyMark:
    """Its row is the lock on all the summaries."""
    return TallyMark.objects.select_for_update().get_or_create(pk=1)[0]
