from datetime import timedelta

import pytest

from agentweb.policy.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds", "spelled"),
    [
        ("1d", 86400, "24h"),
        ("48h", 172800, "2d"),
        (" 1.5 h", 5400, "90m"),
        ("0.25s", 0.25, "0.25s"),
    ],
)
def test_a_duration_is_read_and_written_exactly(text, seconds, spelled):
    assert parse_duration(text) == timedelta(seconds=seconds)
    assert format_duration(parse_duration(text)) == spelled


@pytest.mark.parametrize("text", ["", "24", "1M", "1w", "-1h", "0s", "1h30m", "١h", "99999999999d"])
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)
