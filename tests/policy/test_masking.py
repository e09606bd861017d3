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
