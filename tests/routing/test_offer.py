import random
from dataclasses import replace

import pytest

from agentweb.routing import MOST_OFFERED, Index, ToolDocument, add_found, choose_tools

REPORTS = [
    ToolDocument(f"report_{n}", "reports", "Draw a quarterly sales revenue chart.", {})
    for n in range(30)
]
CHART = "Draw the quarterly sales revenue chart"


@pytest.fixture
def index(shop):
    return Index(REPORTS + shop)


def offer(index, text, allowed=None, **history):
    allowed = frozenset(allowed or index.documents)
    return choose_tools(index, text, allowed, **{"previous": [], "recent": [], **history})


def test_up_to_fifteen_are_all_offered(index):
    names = list(index.documents)
    assert offer(index, "hello", names[:15]) == names[:15]
    assert len(offer(index, "hello", names[:16])) == 10


def test_a_first_message_gets_the_best_ten(index):
    assert offer(index, CHART) == [match.name for match in index.rank(CHART)]


def test_pinned_tools_are_always_offered_if_allowed(shop):
    index = Index([*REPORTS, replace(shop[0], pinned=True)])
    assert "get_order" in offer(index, CHART)
    assert "get_order" not in offer(index, CHART, [tool.name for tool in REPORTS])


def test_a_follow_up_keeps_recent_tools_and_their_domains(index):
    offered = offer(index, CHART, recent=["get_order", "send_email"])
    assert {"get_order", "refund_order", "cancel_order", "send_email", "search_inbox"} < {*offered}


def test_a_bare_answer_keeps_the_task_of_earlier_messages(index):
    assert "refund_order" in offer(index, "A-1042", earlier_texts=["I want a refund"])


def test_a_message_that_spans_domains_gets_each(index):
    offered = offer(index, f"{CHART}, then refund him and email her. Will it rain?")
    assert {"report_0", "refund_order", "send_email", "getForecast"} < set(offered)


def test_a_domain_is_offered_though_ten_tools_of_another_outrank_it(shop):
    others = [ToolDocument(f"other_{n}", "other", "Something else.", {}) for n in range(200)]
    index = Index(REPORTS + shop + others)
    text = f"{CHART} by letter"
    assert "search_inbox" not in [match.name for match in index.rank(text)]
    assert "search_inbox" in offer(index, text)


def test_an_offer_stays_as_it_is_while_the_topic_does(index):
    first = offer(index, "Refund my order")
    history = {"previous": first, "recent": ["get_order"], "earlier_texts": ["Refund my order"]}
    assert offer(index, "Yes, please", **history) == first
    assert offer(index, "Cancel the other order", **history) == first


def test_new_tools_go_after_the_previous_ones(index):
    first = offer(index, CHART)
    assert offer(index, "Will it rain?", previous=first) == [*first, "getForecast"]


def test_any_history_gives_a_bounded_allowed_and_ordered_offer(index):
    chance, names = random.Random(1), [*index.documents, "retired"]
    for _ in range(200):
        allowed = frozenset(chance.sample(names, chance.randint(17, len(names))))
        previous = chance.sample(names, chance.randint(0, 19))
        recent = chance.sample(names, chance.randint(0, 4))
        text = " and ".join(chance.sample([CHART, "refund", "email", "rain", "hello"], 2))
        offered = offer(index, text, allowed, previous=previous, recent=recent)

        assert 10 <= len(offered) == len(set(offered)) <= MOST_OFFERED
        needed = {match.name for match in index.rank(text, allowed)} | allowed & set(recent)
        assert needed - {"retired"} <= set(offered) <= allowed
        kept = [name for name in previous if name in offered]
        assert offered[: len(kept)] == kept


def test_found_tools_are_appended_once():
    assert add_found(["a", "b"], ["c", "a", "c"], keep=[]) == ["a", "b", "c"]


def test_found_tools_replace_the_last_ones_that_are_not_kept():
    offered = [str(n) for n in range(MOST_OFFERED)]
    assert add_found(offered, ["x", "17", "y"], keep={"18"}) == [
        *offered[:15],
        "17",
        "18",
        "x",
        "y",
    ]
    assert add_found(offered, ["x"], keep=offered) == offered
