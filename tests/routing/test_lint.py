from dataclasses import replace

import pytest

from agentweb.routing import Index, ToolDocument
from agentweb.routing.lint import lint

TOOL = ToolDocument("track_parcel", "post", "Tell where a shipment is now.", {}, owner="ops")


def kinds(tools, embedder=None, **options):
    return [(f.tool, f.kind) for f in lint(Index(tools, embedder=embedder), **options)]


def test_a_healthy_or_empty_catalogue_has_no_findings(shop):
    assert kinds([*shop, TOOL]) == kinds([]) == []


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"description": " "}, "missing-description"),
        ({"description": "A useful tool that handles various data."}, "vague-description"),
        ({"description": "Tracks the parcels."}, "vague-description"),
        ({"description": "处理相关数据的工具"}, "vague-description"),
        ({"owner": ""}, "no-owner"),
    ],
)
def test_a_tool_s_own_faults_are_found(shop, change, kind):
    assert kinds([*shop, replace(TOOL, **change)]) == [("track_parcel", kind)]


def test_undocumented_parameters_are_named_at_any_depth():
    address = {"description": "Where to.", "properties": {"zip": {"description": ""}}}
    schema = {"properties": {"code": {}, "address": address, "anything": True}}
    [finding] = lint(Index([replace(TOOL, parameters=schema)]))
    assert finding.message == "These have no description: code, anything, zip."


def test_unused_tools_are_found(shop):
    assert kinds(shop, unused={"get_order", "gone"}) == [("get_order", "unused")]


def test_overlapping_words_name_the_other_tool(shop):
    twin = replace(TOOL, name="find_parcel", description="Tells where the shipments are now")
    first, second = lint(Index([*shop, TOOL, twin]))
    assert (first.tool, first.kind, second.tool) == ("find_parcel", "overlap", "track_parcel")
    assert "track_parcel (1.00)" in first.message


def test_overlapping_meaning_needs_embeddings(shop, embedder):
    tools = [*shop, replace(TOOL, description="Give a buyer their money back.")]
    assert kinds(tools) == []
    assert kinds(tools, embedder) == [("refund_order", "overlap"), ("track_parcel", "overlap")]


def test_an_english_model_does_not_judge_chinese_descriptions(local_model):
    tools = [replace(TOOL, name=text, description=text + "。") for text in ["退款订单", "查询库存"]]
    assert "overlap" not in dict(kinds(tools, local_model)).values()


def test_crowds_are_found_without_a_finding_for_each_pair():
    tools = [replace(TOOL, name=f"t{n}", pinned=n < 10) for n in range(21)]
    found = [kind for _, kind in kinds(tools)]
    assert ("domain:post", "oversized-domain") in kinds(tools)
    assert (found.count("overlap"), found.count("too-many-pinned")) == (21, 10)
    assert {kind for _, kind in kinds(tools[1:])} == {"overlap"}


def test_a_template_holds_none_of_the_catalogue_s_text():
    [finding] = lint(Index([replace(TOOL, parameters={"properties": {"100%(x)s": {}}})]))
    assert finding.template == "These have no description: %(names)s."
    assert finding.values == {"names": "100%(x)s"}
    assert finding.message == "These have no description: 100%(x)s."


def test_messages_give_the_size_of_a_crowd():
    tools = [replace(TOOL, name=f"t{n}", pinned=n < 10) for n in range(21)]
    messages = {finding.kind: finding.message for finding in lint(Index(tools))}
    assert "t2 (1.00) and 17 more." in messages["overlap"]
    assert messages["oversized-domain"] == "It has 21 tools. Split it into domains of 20 or fewer."
    assert messages["too-many-pinned"].startswith("10 pinned tools leave no room for the best 10.")
