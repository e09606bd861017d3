import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentweb.routing import Index, ToolDocument


def names(matches):
    return [match.name for match in matches]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Why was this not refunded?", "refund_order"),
        ("tomorrow's forecasts", "getForecast"),
        ("ＣＡＮＣＥＬ it", "cancel_order"),
        ("请帮我开一张发票", "create_invoice"),
        ("Refund this: " + "lorem ipsum " * 8000, "refund_order"),
        ("lorem ipsum " * 8000 + "Refund that.", "refund_order"),
    ],
    ids=["stem", "identifier", "wide letters", "chinese", "long, start", "long, end"],
)
def test_words_find_a_tool(shop, text, expected):
    assert names(Index(shop).rank(text)) == [expected]


@pytest.mark.parametrize(
    "field",
    [
        {"domain": "voucher"},
        {"use_when": "For a voucher."},
        {"examples": ("Issue a voucher",)},
        {"keywords": "coupon, voucher"},
        {"parameters": {"properties": {"voucherCode": {}}}},
        {"parameters": {"$defs": {"A": {"anyOf": [True, {"enum": [1, "voucher"]}]}}}},
        {"parameters": {"properties": {"a": {"items": {"description": "A voucher."}}}}},
    ],
)
def test_every_field_is_searched(shop, field):
    tool = ToolDocument(**{"name": "x", "domain": "", "description": "", "parameters": {}, **field})
    assert names(Index([*shop, tool]).rank("vouchers")) == ["x"]


def test_avoid_when_attracts_nothing():
    assert Index([ToolDocument("x", "", "", {}, avoid_when="vouchers")]).rank("vouchers") == []


def test_only_allowed_tools_are_ranked(shop, embedder):
    index = Index(shop, embedder=embedder)
    assert names(index.rank("refund order", frozenset({"get_order", "gone"}))) == ["get_order"]
    assert index.rank("refund order", frozenset()) == []


def test_past_queries_teach_the_ranking_but_never_show_in_reasons(shop):
    index = Index(shop, past_queries={"refund_order": ["Reimburse Zelda"], "gone": ["Zelda"]})
    assert index.rank("reimburse")[0].reasons == ()
    assert names(index.rank("reimburse")) == ["refund_order"]
    [match] = index.rank("Zelda's refunds", explain=True)
    assert match.reasons == ("words: refunds", "past messages learned from: 1")


def test_past_queries_teach_meaning_too(shop, embedder):
    index = Index(shop, past_queries={"get_order": ["abort"]}, embedder=embedder)
    assert "get_order" in names(index.rank("cancel"))


def test_what_all_past_queries_share_does_not_crowd_out_a_new_tool(embedder):
    used = [ToolDocument(f"t{n}", "", "rain", {}) for n in range(10)]
    new = ToolDocument("new", "", "refund or cancel", {})
    past = {tool.name: ["email"] * 10 for tool in used}
    index = Index([*used, new], past_queries=past, embedder=embedder)
    assert index.rank("write about money")[0].name == "new"


def test_a_broad_tool_is_not_outranked_by_an_outlier_that_is_a_little_nearer(embedder):
    usual = [ToolDocument(f"t{n}", "", "email, rain", {}) for n in range(20)]
    broad = ToolDocument("broad", "", "refund, email, rain", {})
    outlier = ToolDocument("outlier", "", "refund, cancel", {})
    index = Index([*usual, outlier, broad], embedder=embedder)
    assert names(index.rank("money")) == ["broad", "outlier"]


def test_threads_share_an_index(shop, local_model):
    index = Index(shop, embedder=local_model)
    texts = [f"{tool.description} Number {n}" for tool in shop for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(index.rank, texts)) == list(map(index.rank, texts))
    assert index.embedding_error == ""


def test_the_local_model_finds_each_clause_by_meaning(shop, local_model):
    text = "Give the buyer her money back, and do I need an umbrella for the storm?"
    assert Index(shop).rank(text) == []
    best = Index(shop, embedder=local_model).rank(text, limit=2)
    assert set(names(best)) == {"refund_order", "getForecast"}


def test_an_english_model_does_not_drown_chinese_words(shop, local_model):
    noise = [ToolDocument(f"t{n}", "", "请帮我查询" + "订单" * n, {}) for n in range(1, 9)]
    index = Index(shop + noise, embedder=local_model)
    assert index.rank("请帮我开具发票")[0].name == "create_invoice"


@pytest.mark.parametrize("text", ["", " \n", "\ud800 refund", "\0", "🙂" * 5000, "and " * 999])
def test_no_message_breaks_the_model_for_everyone(shop, local_model, text):
    index = Index(shop, embedder=local_model)
    index.rank(text, explain=True)
    assert index.embedding_error == ""


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text("abc 发票_."), max_size=6), st.text("abc 发票_.\n"))
def test_any_catalogue_ranks_best_first(descriptions, text):
    index = Index([ToolDocument(str(n), "", d, {}) for n, d in enumerate(descriptions)])
    scores = [match.score for match in index.rank(text, limit=3, explain=True)]
    assert scores == sorted(scores, reverse=True)
    assert len(scores) <= 3
    assert all(0 < score < 1 for score in scores)


def test_import_is_light_and_ranking_needs_no_extra():
    script = """
import sys
sys.modules.update(onnxruntime=None, tokenizers=None, huggingface_hub=None)
from agentweb.routing import Index, ToolDocument, evaluate, lint, open_embedder
assert not {"numpy", "openai", "django"} & sys.modules.keys()
assert open_embedder("", "unused") is None
index = Index([ToolDocument("refund", "", "", {})], embedder=open_embedder("a/b", "unused"))
assert ".[embeddings]" in index.embedding_error, index.embedding_error
assert index.rank("refunds")
"""
    subprocess.run([sys.executable, "-c", script], check=True)
