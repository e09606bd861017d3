"""From the settings to a model."""

from collections.abc import Mapping
from typing import Any

from .transcript import Model

OFFLINE = "offline"
PROTOCOLS = ("openai", "anthropic", "openai-chat")
MODEL_OF_KEY = {
    "ANTHROPIC_API_KEY": "anthropic:claude-sonnet-5-6",
    "OPENAI_API_KEY": "openai:gpt-6.2-sol",
}
_FORMS = "openai:ID, anthropic:ID, openai-chat:ID or offline"


def choose_model(configured: str, environ: Mapping[str, str], *, default: str = "") -> str:
    """Name the model to use: the configured one, that of the one key present, or `default`."""
    if name := configured.strip():
        if name != OFFLINE:
            _require_access(_split(name)[0], environ)
        return name
    keys = [key for key in MODEL_OF_KEY if environ.get(key, "").strip()]
    if len(keys) == 1:
        return MODEL_OF_KEY[keys[0]]
    if keys:
        raise ValueError(f"Both {' and '.join(keys)} are set: set AGENTWEB_MODEL to {_FORMS}.")
    if default:
        return default
    raise ValueError(
        f"No model is configured: set {' or '.join(MODEL_OF_KEY)}, or AGENTWEB_MODEL to {_FORMS}."
    )


def open_model(name: str, *, options: Mapping[str, Any], stall_seconds: float) -> Model:
    """Build a model without contacting it. This imports an SDK, so keep it off the event loop."""
    check_options(options)
    if name == OFFLINE:
        from .offline import OfflineModel

        return OfflineModel()
    from .chat import Chat
    from .messages import Messages
    from .responses import Responses
    from .streaming import StreamingModel

    protocol, model_id = _split(name)
    adapters: dict[str, Any] = {"openai": Responses, "anthropic": Messages, "openai-chat": Chat}
    return StreamingModel(protocol, model_id, adapters[protocol], options, stall_seconds)


def check_options(options: Mapping[str, Any]) -> None:
    """Raise ValueError unless these are valid AGENTWEB_MODEL_OPTIONS."""
    for key, value in options.items():
        if key == "max_output_tokens":
            valid, wanted = type(value) is int and value > 0, "a whole number above 0"
        elif key == "reasoning_effort":
            valid, wanted = isinstance(value, str) and value != "", 'a word such as "low"'
        elif key in PROTOCOLS:
            valid, wanted = isinstance(value, Mapping), "an object of request fields"
        else:
            raise ValueError(
                f"AGENTWEB_MODEL_OPTIONS has the unknown key {key!r}: use max_output_tokens or "
                f"reasoning_effort, and put a provider's own fields under {', '.join(PROTOCOLS)}."
            )
        if not valid:
            raise ValueError(f"In AGENTWEB_MODEL_OPTIONS, {key} must be {wanted}, not {value!r}.")


def variables_of(protocol: str) -> tuple[str, str]:
    """The environment variables that hold a protocol's key and its base URL."""
    vendor = "ANTHROPIC" if protocol == "anthropic" else "OPENAI"
    return f"{vendor}_API_KEY", f"{vendor}_BASE_URL"


def _split(name: str) -> tuple[str, str]:
    protocol, _, model_id = name.partition(":")
    if protocol not in PROTOCOLS or not model_id.strip():
        raise ValueError(f"AGENTWEB_MODEL is {name!r}, which names no model: use {_FORMS}.")
    return protocol, model_id.strip()


def _require_access(protocol: str, environ: Mapping[str, str]) -> None:
    key, base_url = variables_of(protocol)
    if not any(environ.get(variable, "").strip() for variable in (key, base_url)):
        raise ValueError(
            f"AGENTWEB_MODEL names an {protocol} model, but there is no key: "
            f"set {key}, or {base_url} for a server that needs none."
        )
