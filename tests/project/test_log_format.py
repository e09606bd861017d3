import json
import logging
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured
from hypothesis import given, settings
from hypothesis import strategies as st

from agentweb.project.log_format import JsonFormatter, TextFormatter
from agentweb.project.observability import logging_settings

SECRET = "Zq8vN2xLw7Rt5Yk1Hp4s"


def record(message, **fields):
    return logging.makeLogRecord({"msg": message, "levelname": "ERROR", "name": "a", **fields})


@pytest.fixture(params=[TextFormatter, JsonFormatter])
def formatter(request):
    return request.param()


@pytest.mark.parametrize(
    "text",
    [
        "postgres://agent:{}@db/agentweb",
        "redis://:p@{}@cache:6379",
        "Authorization: Bearer {}",
        "aw_{}",
        "Incorrect key sk-ant-api03-{}",
        "sk_live_{}",
        "host=db password={} user=agent",
        "{{'client_secret': 'two words {}'}}",
        '{{"api_key":"{}"}}',
        "/robot/send?access_token={}&x=1",
        "/sign-in/oidc/callback?code={}",
    ],
)
def test_what_looks_like_a_secret_is_hidden_in_messages_tracebacks_and_fields(formatter, text):
    text = text.format(SECRET)
    try:
        raise ValueError(text)
    except ValueError:
        line = formatter.format(record("%s", args=(text,), exc_info=sys.exc_info(), more=[text]))

    assert SECRET not in line
    assert "[redacted]" in line and "ValueError" in line


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("STRIPE_API_KEY", SECRET),
        ("AGENTWEB_OIDC_CLIENT_SECRET", SECRET),
        ("EMAIL_URL", f"smtp://me:{SECRET}@mail"),
        ("AGENTWEB_NOTIFY_URLS", f"slack://T1/B2/{SECRET}"),
    ],
)
def test_a_configured_secret_is_hidden_wherever_it_stands(formatter, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)

    assert "at /[redacted]." in formatter.format(record(f"It failed at /{SECRET}."))


def test_ordinary_text_and_counts_are_kept():
    text = "Basic validation of the token failed at https://example.com:8000/a@b, tokens=5"

    line = json.loads(JsonFormatter().format(record(text, input_tokens=7, password="x")))

    assert (line["message"], line["input_tokens"], line["password"]) == (text, 7, "[redacted]")


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(categories=["Cc", "Cs", "Zl", "Ll"])))
def test_no_text_can_pose_as_another_record(text):
    [line] = JsonFormatter().format(record(text)).splitlines()
    _, *rest = TextFormatter().format(record(text)).splitlines()

    assert json.loads(line)["level"] == "error"
    assert all(each.startswith("  ") for each in rest)


@pytest.mark.parametrize("variable", ["AGENTWEB_LOG_FORMAT", "AGENTWEB_LOG_LEVEL"])
def test_an_unknown_choice_names_its_variable(monkeypatch, variable):
    monkeypatch.setenv(variable, "loud")

    with pytest.raises(ImproperlyConfigured, match=f"{variable}: choose one of"):
        logging_settings()
