import threading
from datetime import timedelta

import httpx2
import pytest
from django.db import OperationalError
from django.db.models import Sum
from django.utils import timezone

from agentweb import ToolError, tool
from agentweb.models import Call, Step
from agentweb.web import monitoring
from tests.support.model import calls, fails, says, together
from tests.support.people import until

parser = pytest.importorskip("prometheus_client.parser")
TOKEN = "a-token-for-prometheus"


@pytest.fixture(scope="module")
def _http():
    with httpx2.Client(trust_env=False) as http:
        yield http


@pytest.fixture
def get(server, _http):
    return lambda path, **headers: _http.get(f"{server.url}/{path}", headers=headers)


@pytest.fixture
def scrape(get, configure):
    configure(metrics_token=TOKEN)

    def scrape():
        answer = get("metrics", Authorization=f"Bearer {TOKEN}")
        assert answer.status_code == 200
        return {
            (sample.name.removeprefix("agentweb_"), *sorted(sample.labels.values())): sample.value
            for family in parser.text_string_to_metric_families(answer.text)
            for sample in family.samples
        }

    return scrape


def test_metrics_exist_only_for_the_token(get, configure, agent):
    assert get("metrics").status_code == 404
    assert get("metrics", Authorization="Bearer").status_code == 404

    configure(metrics_token=TOKEN)

    assert get("metrics").status_code == 404
    assert get("metrics", Authorization=f"Bearer {agent.token}").status_code == 404
    assert get("metrics", Authorization=f"Bearer {TOKEN}").status_code == 200


def test_pending_requests_their_age_and_the_time_to_decision(scrape, model, chat, approver):
    @tool(domain="test")
    def pay(amount: int) -> str:
        return "Paid."

    model.script(together(calls("pay", amount=1), calls("pay", amount=2)), says("Done."))
    chat.send()
    Call.objects.update(created_at=timezone.now() - timedelta(minutes=10))
    before = scrape()

    first, second = chat.requests()
    approver.wait_for(approver.approve(first), "succeeded")
    scrape()
    approver.reject(second)
    chat.settled()
    after = scrape()

    assert (before["pending_requests",], after["pending_requests",]) == (2, 0)
    assert 600 <= before["oldest_pending_request_seconds",] < 660
    assert after["oldest_pending_request_seconds",] == 0
    assert [after["decision_seconds_bucket", le] for le in ("300", "900", "+Inf")] == [0, 2, 2]
    assert 1200 <= after["decision_seconds_sum",] < 1320
    assert after["tool_calls_total", "pay", "succeeded"] == 1
    assert after["tool_calls_total", "pay", "rejected"] == 1
    assert after["tool_errors_total", "pay"] == 0


def test_errors_count_once_and_invented_tools_add_no_series(scrape, model, chat):
    @tool(effect="read", domain="test")
    def look() -> str:
        raise ToolError("Nothing there.")

    model.script(together(calls("look"), calls("made_up"), calls("made_up_too")), fails(401))
    chat.send()

    for found in (scrape(), scrape()):
        assert found["tool_errors_total", "look"] == 1
        assert found["tool_calls_total", "(no such tool)", "refused"] == 2
        assert sum(n for key, n in found.items() if key[0] == "model_errors_total") == 1
        assert "made_up" not in str(found)


def test_tokens_count_once_and_outlast_their_steps(scrape, model, chat):
    key = ("tokens_total", "input", "openai-chat:scripted")
    model.script(says("One."), says("Two."))
    chat.send()
    Step.objects.update(created_at=timezone.now() - timedelta(days=1))
    old = Step.objects.get()
    chat.send()
    used = Step.objects.aggregate(used=Sum("input_tokens"))["used"]

    assert scrape()[key] == scrape()[key] == used > old.input_tokens > 0
    old.delete()
    assert scrape()[key] == used


def test_health_knows_the_sweep(get, monkeypatch):
    assert get("healthz").json()["status"] == "ok"

    monkeypatch.setattr(monitoring, "sweep_age", lambda: 600)

    answer = get("healthz")
    assert answer.status_code == 503
    assert answer.json() == {"status": "failing", "database": "ok", "sweep_age_seconds": 600}


def test_health_answers_while_the_database_does_not(get, monkeypatch):
    given_up = threading.Event()

    def wait_for_a_connection():
        given_up.wait(20)
        raise OperationalError

    with monkeypatch.context() as patch:
        patch.setattr(monitoring, "DATABASE_SECONDS", 0.1)
        patch.setattr(monitoring, "audit_head", wait_for_a_connection)
        answers = [get("healthz"), get("healthz")]
        given_up.set()
        answers.append(get("healthz"))

    assert {(each.status_code, each.json()["database"]) for each in answers} == {(503, "failing")}
    until(lambda: get("healthz").status_code == 200)
