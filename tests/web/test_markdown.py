import random
from html.parser import HTMLParser

import pytest

from agentweb.web import markdown

BLOCKS = [
    "Plain *words* and `code`.",
    "# Heading",
    "Underlined\n---",
    "1. one\n\n2. two\n\n   more",
    "- a\n  - b\n- c",
    "```\nfirst\n\nsecond\n```",
    "| a | b |\n|--:|---|\n| 1 | 2 |",
    "> quoted\ncontinued",
    "**合计：**三百元",
    "---",
]
FRAGMENTS = [
    *("<script>", "</a>", "<img src=x onerror=y>", "![", "[", "](", ")", "<", ">", '"', "'", " "),
    *("http://a.example/", "javascript:x", "//b", "http://[", "```", "\n", "|", "-", "**", "字"),
]


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**合计：**三百元", "<strong>合计：</strong>三百元"),
        ("这是**“重点”**内容", "这是<strong>“重点”</strong>内容"),
        ("共**$20**元，**已退款。**", "共<strong>$20</strong>元，<strong>已退款。</strong>"),
        ("数量 * 单价 * 折扣", "数量 * 单价 * 折扣"),
        ("From $20 to $30.", "From $20 to $30."),
        ("<b>bold</b>", "&lt;b&gt;bold&lt;/b&gt;"),
    ],
)
def test_text_is_shown_as_its_writer_meant(text, html):
    assert markdown.render(text) == f"<p>{html}</p>\n"


def test_a_link_names_the_host_that_it_really_goes_to():
    html = markdown.render("[bank.example](https://bank.example@other.example/pay)")
    assert '<span class="host">(other.example)</span>' in html


def test_code_is_highlighted_if_its_language_is_known():
    assert '<span class="k">def</span>' in markdown.render("```python\ndef f(): pass\n```")
    assert "<code>a &lt; b\n</code>" in markdown.render("```no-such\na < b\n```")


def test_no_text_becomes_an_active_element_or_an_odd_link():
    chance = random.Random(1)
    for _ in range(1500):
        text = "".join(chance.choices(FRAGMENTS, k=12))
        for tag, attributes in Tags(markdown.render(text)).found:
            assert tag not in ("script", "img"), text
            assert attributes.keys() <= {"href", "title", "target", "rel", "class", "tabindex"}
            assert attributes.get("href", "http://").startswith("http://"), text


def test_a_stream_cut_anywhere_ends_as_the_whole_text_is_drawn():
    chance = random.Random(2)
    for _ in range(60):
        text = "\n\n".join(chance.choices(BLOCKS, k=6)) + "\n"
        stream, finished = markdown.Stream(), ""
        while stream.length < len(text):
            drawn = stream.add(text[stream.length :][: chance.randint(1, 12)])
            finished += drawn["finished"]
        assert finished + drawn["tail"] == markdown.render(text), text


@pytest.mark.parametrize(
    ("start", "piece"), [("", "word " * 4), ("", "Some words here.\n\n"), ("```\n", "x = 1\n" * 3)]
)
def test_what_a_stream_sends_grows_no_faster_than_the_answer(start, piece):
    def sent(characters):
        stream = markdown.Stream()
        pieces = [start, *[piece] * (characters // len(piece))]
        return sum(len(html) for each in pieces for html in stream.add(each).values())

    assert sent(20_000) < 5 * sent(5_000)
