import subprocess
import sys

import pytest

from agentweb.llm.connect import choose_model, open_model
from tests.support.model import says

from .talk import ask, opened

BOTH_KEYS = {"OPENAI_API_KEY": "a", "ANTHROPIC_API_KEY": "b"}


@pytest.mark.parametrize(
    ("configured", "environ", "start"),
    [
        ("", {"OPENAI_API_KEY": "a", "ANTHROPIC_API_KEY": ""}, "openai:gpt"),
        ("", {"ANTHROPIC_API_KEY": "b"}, "anthropic:claude"),
        ("offline", BOTH_KEYS, "offline"),
        (" openai-chat:qwen3:8b ", {"OPENAI_BASE_URL": "http://x"}, "openai-chat:qwen3:8b"),
    ],
)
def test_the_setting_or_the_one_key_chooses_the_model(configured, environ, start):
    assert choose_model(configured, environ).startswith(start)


@pytest.mark.parametrize(
    ("configured", "environ", "cause"),
    [
        ("", {}, "No model is configured"),
        ("", BOTH_KEYS, "Both"),
        ("gpt-6-luna", BOTH_KEYS, "names no model"),
        ("openai:", BOTH_KEYS, "names no model"),
        ("anthropic:x", {"OPENAI_API_KEY": "a"}, "set ANTHROPIC_API_KEY"),
    ],
)
def test_an_unclear_choice_names_its_cause(configured, environ, cause):
    with pytest.raises(ValueError, match=cause):
        choose_model(configured, environ)


def test_the_default_serves_only_where_there_is_no_key():
    assert choose_model("", {}, default="offline") == "offline"
    assert choose_model("", {"OPENAI_API_KEY": "a"}, default="offline") != "offline"


@pytest.mark.parametrize(
    "options",
    [{"temperature": 0}, {"max_output_tokens": "9"}, {"openai": 1}, {"reasoning_effort": 1}],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        open_model("offline", options=options, stall_seconds=1)


@pytest.mark.parametrize(
    ("variable", "value"), [("OPENAI_BASE_URL", "localhost:11434"), ("OPENAI_API_KEY", "“key”")]
)
def test_a_malformed_key_or_address_is_named(provider, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(ValueError, match=variable):
        opened("openai")


def test_a_server_with_a_base_url_needs_no_key(provider, protocol, monkeypatch):
    for key in BOTH_KEYS:
        monkeypatch.delenv(key)
    provider.script(says("Hi"))
    assert ask(protocol, model_id="qwen3:8b").message.text == "Hi"
    assert provider.requests[0].body["model"] == "qwen3:8b"


def test_options_reach_the_request_in_the_protocols_own_words(provider, protocol):
    options = {
        "max_output_tokens": 500,
        "reasoning_effort": "low",
        "openai": {"reasoning": {"summary": None}},
        "anthropic": {"cache_control": {"ttl": "1h"}},
        "openai-chat": {"top_k": 20},
    }
    expected = {
        "openai": {
            "max_output_tokens": 500,
            "reasoning": {"effort": "low"},
            "store": False,
            "parallel_tool_calls": True,
        },
        "anthropic": {
            "max_tokens": 500,
            "output_config": {"effort": "low"},
            "cache_control": {"type": "ephemeral", "ttl": "1h"},
        },
        "openai-chat": {
            "max_tokens": 500,
            "reasoning_effort": "low",
            "top_k": 20,
            "parallel_tool_calls": True,
        },
    }[protocol]
    provider.script(says("Hi"))
    ask(protocol, options=options)
    body = provider.requests[0].body
    assert {key: body[key] for key in expected} == expected
    assert ("top_k" in body) == (protocol == "openai-chat")


def test_only_the_sdk_in_use_is_imported(provider):
    script = """
import os, sys
from agentweb.llm.connect import choose_model, open_model
open_model("offline", options={}, stall_seconds=1)
name = choose_model("openai:m", os.environ)
assert not {"openai", "anthropic"} & sys.modules.keys()
open_model(name, options={}, stall_seconds=1)
assert "anthropic" not in sys.modules and "django.db" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
