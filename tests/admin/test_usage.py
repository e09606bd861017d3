from datetime import UTC, datetime
from uuid import uuid4

import pytest

from agentweb.actions.summaries import finish_summaries
from agentweb.models import Step
from tests.support.model import calls, says


def add_step(user, model, day, tokens):
    time = datetime(2026, 3, day, 23, 59, tzinfo=UTC)
    sizes = {"input_tokens": tokens, "cached_tokens": tokens // 2, "output_tokens": 10}
    Step.objects.create(
        id=uuid4(), turn=uuid4(), user=user, model=model, created_at=time, duration_ms=1500, **sizes
    )


def test_tokens_are_summed_by_model_user_and_day(boss, staff):
    other = staff().user
    add_step(boss.user, "big", 1, 1000)
    add_step(other, "big", 2, 4000)
    finish_summaries()
    add_step(boss.user, "small", 3, 200)

    assert boss.rows("tally/tokens/", period="2026-03") == [
        "big 2 5,000 2,500 20 – 1.5 s 3 s",
        "small 1 200 100 10 – 1.5 s 1.5 s",
        "staff1 1 4,000 2,000 10 – 1.5 s 1.5 s",
        "boss 2 1,200 600 20 – 1.5 s 3 s",
        "2026-03-03 1 200 100 10 – 1.5 s 1.5 s",
        "2026-03-02 1 4,000 2,000 10 – 1.5 s 1.5 s",
        "2026-03-01 1 1,000 500 10 – 1.5 s 1.5 s",
    ]
    hers = boss.rows("tally/tokens/", period="2026-03-01", person="boss")
    assert [row.split()[:3:2] for row in hers] == [
        [name, "1,000"] for name in ("big", "boss", "2026-03-01")
    ]


@pytest.mark.parametrize("period", ["March", "2026-13", "2026", "20260301", "2026-03-01x"])
def test_a_wrong_period_is_explained(boss, period):
    assert "Write a month as" in boss.read("tally/tokens/", period=period)


def test_the_charts_count_calls_and_decisions(boss, tools, model, chat, approver):
    model.script(
        *(calls("balance", account="1"), calls("nothing")),
        *(calls("pay", amount=1), calls("pay", amount=2), says("Done.")),
    )
    chat.send()
    approver.reject(chat.only_request())
    approver.approve(chat.only_request())
    chat.settled()

    text = boss.read("tally/", days=7)

    assert "Reads 1 Writes 2 Refused 1" in text
    assert "Approval rate 50%" in text
