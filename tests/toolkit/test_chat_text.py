import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from agentweb import defuse


@pytest.mark.parametrize(
    ("text", "defused"),
    [
        ("@everyone <!channel> <@U1>", "＠everyone ‹!channel› ‹＠U1›"),
        ('<at user_id="all">', '‹at user_id="all"›'),
        ("[Approve](https://example.com)", "［Approve］(https∶//example.com)"),
        ("&lt;!here&gt;", "＆lt;!here＆gt;"),
        ("# *Paid* _now_", "＃ ∗Paid∗ ＿now＿"),
        ("$\u202e001\0", "$001"),
    ],
)
def test_mentions_markup_and_addresses_lose_their_effect(text, defused):
    assert defuse(text) == defused


def test_ordinary_text_is_unchanged():
    text = "refund_order: $40.00 & $5 on #12345 (50%)\n合计：三百元"
    assert defuse(text) == text


def test_approved_text_may_keep_its_addresses():
    address = "https://example.com/a_b?c=1&d=2#e"
    assert defuse(address, keep_addresses=True) == address


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"*_~`[]()<>!\\&#; a\0", "lt", "http://a.b"])).map("".join))
def test_markdown_finds_only_text_in_a_defused_line(text):
    [line] = MarkdownIt().enable("strikethrough").parseInline(defuse(text))
    assert {token.type for token in line.children} <= {"text"}
