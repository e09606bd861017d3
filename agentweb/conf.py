"""Agentweb's own settings. Each is AGENTWEB_<NAME>, in Django's settings or the environment."""

import os
from pathlib import Path
from typing import Annotated, Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, BeforeValidator, Field, PositiveInt, ValidationError
from pydantic_core import from_json


def _split(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _decode(value: Any) -> Any:
    return from_json(value) if isinstance(value, str) else value


Words = Annotated[list[str], BeforeValidator(_split)]
JsonObject = Annotated[dict[str, Any], BeforeValidator(_decode)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Conf(BaseModel):
    """docs/configuration.md describes each of these."""

    data_dir: Path = Path(".agentweb")
    url: str = ""
    demo: bool = False
    audit_key: str = ""
    model: str = ""
    model_options: JsonObject = {}
    tools: Words = []
    mcp_config: Path | None = None
    embeddings: str = ""
    embeddings_url: str = ""
    embeddings_key: str = ""
    notify_urls: Words = []
    metrics_token: str = ""

    message_characters: PositiveInt = 100_000
    messages_per_minute: PositiveInt = 120
    attachment_bytes: PositiveInt = 5_000_000
    attachments_per_message: PositiveInt = 5
    reason_characters: PositiveInt = 2_000
    sign_in_attempts: PositiveInt = 5

    steps_per_turn: PositiveInt = 20
    calls_per_turn: PositiveInt = 100
    tokens_per_turn: PositiveInt = 2_000_000
    equal_failures: PositiveInt = 3
    calls_per_step: PositiveInt = 32
    concurrent_reads: PositiveInt = 16
    threads_per_tool: PositiveInt = 200
    context_tokens: PositiveInt = 100_000
    result_characters: PositiveInt = 20_000
    stored_result_characters: PositiveInt = 1_000_000
    breaker_failures: PositiveInt = 5

    read_seconds: Seconds = 30
    write_seconds: Seconds = 60
    step_seconds: Seconds = 120
    response_seconds: Seconds = 900
    stall_seconds: Seconds = 120
    breaker_seconds: Seconds = 30
    retry_seconds: Seconds = 1
    lease_seconds: Seconds = 10
    sweep_seconds: Seconds = 2
    heartbeat_seconds: Seconds = 5


def is_own_site() -> bool:
    """False inside an existing Django project."""
    return settings.ROOT_URLCONF == "agentweb.project.urls"


def _read() -> Conf:
    given = {
        name: getattr(settings, variable, os.environ.get(variable, ""))
        for name in Conf.model_fields
        for variable in [f"AGENTWEB_{name.upper()}"]
    }
    try:
        return Conf.model_validate({name: value for name, value in given.items() if value != ""})
    except ValidationError as error:
        first = error.errors()[0]
        variable = f"AGENTWEB_{str(first['loc'][0]).upper()}"
        raise ImproperlyConfigured(f"{variable}: {first['msg']}") from None


conf = _read()
