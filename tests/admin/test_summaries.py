"""The index and the tallies give what reading every row would, however far they have got."""

import random
from collections import Counter
from datetime import timedelta
from itertools import islice

import pytest
from django.contrib.auth import get_user_model
from django.db import connection
from django.db.models import Count, Sum
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agentweb.actions.summaries import finish_summaries
from agentweb.models import AuditEntry, Call, SearchBlock, SearchTerm, Step, Tally, TallyMark
from agentweb.policy.chain import verify_chain
from agentweb.policy.search import Search, find_entries
from agentweb.policy.tallies import SITE, TOOLS, Wanted, read_tallies
from tests.admin.conftest import Staff
from tests.benchmarks import large


@pytest.fixture
def history(db, monkeypatch):
    monkeypatch.setattr(large, "make_password", lambda password: "!")
    large.fill(0.0035)


def test_the_seeded_chain_verifies(history):
    assert verify_chain().head.number == AuditEntry.objects.count() > 3400


def test_a_search_finds_what_reading_every_entry_finds(history):
    entries, pick = list(AuditEntry.objects.order_by("-number")), random.Random(1)
    assert SearchBlock.objects.count() == 3

    for _ in range(40):
        like, other = pick.sample(entries[:-100], 2)
        parts = {
            "text": pick.choice(["lamp", "LATE parcel", "破损", "退", "求退款", "款退"]),
            "person": pick.choice([like.actor, like.subject]),
            "tool": like.tool,
            "outcome": like.outcome,
            "since": min(like.created_at, other.created_at),
            "until": max(like.created_at, other.created_at),
        }
        search = Search(**dict(pick.sample(sorted(parts.items()), pick.randint(0, 3))))
        before = pick.choice([None, other.number])
        expected = [
            number
            for number, payload in search.filtered().order_by("-pk").values_list("pk", "payload")
            if search.text.lower() in payload and number < (before or 10**9)
        ]

        found = islice(find_entries(search, before=before, batch=200), 900)

        assert [entry.number for entry in found] == expected[:900], search


def test_erased_words_are_not_found_and_then_leave_the_index(history):
    erased = AuditEntry.objects.filter(payload__contains="lamp", number__lt=2048)
    [one, *_] = erased.values("number", "tool")
    erased.update(payload="", salt="")

    assert min(entry.number for entry in find_entries(Search("lamp"), batch=50)) >= 2048
    finish_summaries()

    assert [row.block for row in SearchTerm.objects.filter(term="lamp")] == [2]
    of_tool = find_entries(Search(tool=one["tool"]), batch=500)
    assert one["number"] in [entry.number for entry in of_tool]


def test_totals_are_the_same_from_tallies_as_from_the_rows_themselves(history):
    days = [(timezone.now() - timedelta(ago)).date().isoformat() for ago in range(93)]
    wanted = Wanted(SITE, days), Wanted(TOOLS, [""])
    finish_summaries()
    site, tools = tallied = read_tallies(*wanted)
    Tally.objects.all().delete()
    TallyMark.objects.all().delete()

    assert read_tallies(*wanted) == tallied
    total = sum(site.values(), Counter())
    assert total["output_tokens"] == Step.objects.aggregate(sum=Sum("output_tokens"))["sum"]
    assert total["writes"] == Call.requests().count()
    rejected = Call.objects.filter(state="rejected").values_list("tool").annotate(Count("pk"))
    assert {key[1]: n["rejected"] for key, n in tools.items() if n["rejected"]} == dict(rejected)


def test_a_step_that_is_stored_minutes_after_it_began_is_counted_once(history):
    def steps():
        days = [(timezone.now() - timedelta(ago)).date().isoformat() for ago in range(93)]
        return sum(counts["steps"] for counts in read_tallies(Wanted(SITE, days))[0].values())

    late = Step.objects.latest("created_at")
    late.pk, late.created_at = late.turn, timezone.now() - timedelta(minutes=14)
    late.save()
    finish_summaries()

    assert steps() == Step.objects.count()


@pytest.mark.parametrize("scale", [0.0012, 0.006])
def test_pages_make_a_fixed_number_of_queries(db, monkeypatch, scale):
    most = {
        "auditentry/": 5,
        "auditentry/?q=灯罩破损": 8,
        "auditentry/?person=admin&outcome=rejected": 9,
        "grant/grid/": 7,
        "tally/": 8,
        "tally/tokens/": 10,
        "toolentry/": 13,
        "toolentry/?status=unused": 13,
        "step/": 4,
        "conversation/": 4,
    }
    monkeypatch.setattr(large, "make_password", lambda password: "!")
    large.fill(scale)
    boss = Staff(get_user_model().objects.get(username=large.ADMIN))
    boss.html("toolentry/")

    for page, limit in most.items():
        with CaptureQueriesContext(connection) as queries:
            assert boss.get(page).status_code == 200
        assert len(queries) <= limit, page
