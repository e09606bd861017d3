import json
import sys
import unicodedata

import pytest

from agentweb.web.values import readable, revealed


def test_every_control_and_odd_space_is_made_visible():
    characters = map(chr, [*range(0x20000), *range(0xE0000, 0xE0200), sys.maxunicode - 2])
    for character in characters:
        kind = unicodedata.category(character)
        # Arabic and Egyptian format characters are drawn, and so is the ideographic space.
        is_drawn = unicodedata.bidirectional(character) in ("AN", "AL", "L") and kind == "Cf"
        if (
            kind in ("Cc", "Cf", "Zl", "Zp", "Zs")
            and character not in " \n\t\u3000"
            and not is_drawn
        ):
            assert revealed(f"a{character}") == f"a<mark>U+{ord(character):04X}</mark>"


@pytest.mark.parametrize(
    ("value", "html"),
    [
        ("<i>你好</i>", "&lt;i&gt;你好&lt;/i&gt;"),
        ("null", "null"),
        (None, "<code>null</code>"),
        ("  ", "<code>&quot;  &quot;</code>"),
        (["a\u200e"], "<code>[\n  &quot;a<mark>U+200E</mark>&quot;\n]</code>"),
    ],
)
def test_values_that_differ_look_different(value, html):
    assert revealed(value) == html


def test_a_json_result_is_indented_with_its_numbers_and_texts_untouched():
    value = {"a": [1, {"b": 'x, {"y"}'}], "c": {}}
    assert readable(json.dumps(value)) == json.dumps(value, indent=2)
    assert "1.10" in readable('{"price": 1.10}')
    assert readable("[Cut] some, words") == "[Cut] some, words"
