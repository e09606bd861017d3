import json
from urllib.parse import quote

import pytest

from agentweb.policy.masking import MASK, mask

SECRET = 'pä"ss/\\word'


@pytest.mark.parametrize("spell", [str, str.upper, repr, json.dumps, lambda s: quote(s, safe="")])
def test_a_value_is_masked_however_an_error_quotes_it(spell):
    masked = mask({"result": [f"Bad key {spell(SECRET)}."]}, {"key": [{"inner": SECRET}]})

    assert masked["result"][0].replace('"', "").replace("'", "") == f"Bad key {MASK}."


def test_a_value_that_no_text_could_match_is_masked_by_its_name():
    details = {
        "arguments": {"pregnant": True, "amount": 5},
        "changes": [{"name": "pregnant", "before": False, "after": True}],
    }

    assert mask(details, {"pregnant": [False, True]}) == {
        "arguments": {"pregnant": MASK, "amount": 5},
        "changes": [{"name": "pregnant", "before": MASK, "after": MASK}],
    }


@pytest.mark.parametrize(
    ("given", "repeated"),
    [
        ("4111111111111111", "4111 1111 1111 1111"),
        ("4111-1111-1111-1111", "4111111111111111"),
        ("gb82 west 1234 5698 7654 32", "GB82WEST12345698765432"),
        (2025550143, "202) 555-0143"),
    ],
)
def test_a_number_is_masked_however_a_tool_regroups_it(given, repeated):
    masked = mask(f"Charged {repeated} for order 4111.", {"account": [given]})

    assert masked == f"Charged {MASK} for order 4111."


def test_a_short_value_masks_no_text_that_only_resembles_it():
    assert mask("Paid 12.34 with 1234", {"pin": ["1234"]}) == f"Paid 12.34 with {MASK}"
