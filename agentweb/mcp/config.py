"""Reads the usual `mcpServers` file."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    ValidationError,
    model_validator,
)

VARIABLE = re.compile(
    r"\$\{(?:env:)?(?P<name>[^{}:]+(?::[^-{}][^{}]*)?)(?::-(?P<default>[^}]*))?\}"
)
HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+: [ -~]*", re.ASCII)
LONGEST_TIMEOUT = 3600


class ConfigError(Exception):
    """One line that names the server or line at fault. It quotes no value: any may be a secret."""


def _expand(value: Any) -> Any:
    def substitute(match: re.Match[str]) -> str:
        found = os.environ.get(match["name"])
        if match["default"] is not None:
            return found or match["default"]
        if found is None:
            raise ValueError(f"the environment variable {match['name']} is not set")
        return found

    if isinstance(value, bool | int | float):
        return json.dumps(value)
    return VARIABLE.sub(substitute, value) if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_expand)]
Trimmed = Annotated[Text, AfterValidator(str.strip)]


class ServerConfig(BaseModel):
    """Other programs' keys, such as `autoApprove`, are ignored."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    type: Literal[
        "stdio", "http", "streamable-http", "streamableHttp", "streamable_http", "sse"
    ] = Field("http", validation_alias=AliasChoices("type", "transport"))
    command: Trimmed = ""
    args: list[Text] = Field([], repr=False)
    env: dict[str, Text] = Field({}, repr=False)
    cwd: Text = ""
    url: Trimmed = Field(
        "", validation_alias=AliasChoices("url", "serverUrl", "httpUrl"), repr=False
    )
    headers: dict[str, Trimmed] = Field({}, repr=False)
    timeout: float | None = Field(None, gt=0, allow_inf_nan=False)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError('give either "command" or "url"')
        if self.timeout and self.timeout > LONGEST_TIMEOUT:
            raise ValueError(f"timeout is in seconds, and at most {LONGEST_TIMEOUT}")
        for name, value in self.headers.items():
            if not HEADER.fullmatch(f"{name}: {value}"):
                raise ValueError(f"the header {name!r} must be one line of ASCII")
        try:
            if self.url:
                HttpUrl(self.url)
        except ValidationError:
            raise ValueError(
                "url must be an address that starts with http:// or https://"
            ) from None
        return self


def read_config(path: str | Path) -> dict[str, ServerConfig]:
    """The enabled servers, each under the name that becomes its tools' domain."""
    path = Path(path).expanduser().absolute()
    try:
        return _servers(json.loads(path.read_bytes(), object_pairs_hook=_object), path.parent)
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    except UnicodeDecodeError:
        problem = "is not UTF-8 text; save it as UTF-8"
    except json.JSONDecodeError as error:
        problem = (
            f"line {error.lineno}, column {error.colno}: {error.msg} "
            "(JSON has straight double quotes, no comments and no trailing commas)"
        )
    except (ValueError, RecursionError) as error:
        problem = str(error)
    raise ConfigError(f"{path}: {problem}")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            raise ValueError(f"{key!r} is given twice")
        found[key] = value
    return {key: value for key, value in found.items() if value is not None}


def _servers(document: Any, folder: Path) -> dict[str, ServerConfig]:
    entries = isinstance(document, dict) and document.get("mcpServers", document.get("servers"))
    if not isinstance(entries, dict):
        raise ValueError('it must have the form {"mcpServers": {"NAME": {...}}}')
    servers: dict[str, ServerConfig] = {}
    for given, entry in entries.items():
        if not isinstance(entry, dict):
            raise ValueError(f'server {given!r} must be an object with "command" or "url"')
        if entry.get("disabled") in (True, "true") or entry.get("enabled") in (False, "false"):
            continue
        name = re.sub(r"[^\w.-]+", "_", given.strip())
        if not 0 < len(name) <= 100 or name in servers:
            raise ValueError(f"server {given!r} needs a distinct name of 1 to 100 characters")
        try:
            config = ServerConfig.model_validate(entry)
        except ValidationError as error:
            first = error.errors()[0]
            place = "".join(f", {key!r}" for key in first["loc"])
            problem = first["msg"].removeprefix("Value error, ")
            raise ValueError(f"server {given!r}{place}: {problem}") from None
        cwd = folder / Path(config.cwd).expanduser()
        servers[name] = config.model_copy(update={"cwd": str(cwd)})
    return servers
