"""Turns the URLs in the environment into settings. No error quotes one: it may hold a password."""

import os
import secrets
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit
from zoneinfo import ZoneInfo

import environ
from django.core.exceptions import ImproperlyConfigured

# For tools' own queries. Agentweb's threads have connections of their own: see engine/threads.py.
TOOL_CONNECTIONS = 10


def data_directory() -> Path:
    path = Path(os.environ.get("AGENTWEB_DATA_DIR") or ".agentweb").expanduser().resolve()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(path, os.W_OK):
            raise PermissionError(0, "Permission denied")
    except OSError as error:
        raise ImproperlyConfigured(
            f"Cannot write to {path} ({error.strerror}): set AGENTWEB_DATA_DIR to a directory"
            " that this user owns."
        ) from None
    return path


def generated_secret(path: Path, length: int = 50) -> str:
    """The text in this file, made on first use. Of two first uses at once, both get the same."""
    if not path.exists():
        from filelock import FileLock

        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                draft = path.with_suffix(".new")
                draft.touch(mode=0o600)
                with draft.open("w") as file:
                    print(secrets.token_urlsafe(length), file=file, flush=True)
                    os.fsync(file.fileno())
                draft.replace(path)
    return path.read_text().strip()


def public_url() -> SplitResult | None:
    example = "https://agentweb.example.com"
    url = _url("AGENTWEB_URL", ("http", "https"), example)
    if url and (not url.hostname or url.username or url.path.strip("/") or url.query):
        raise ImproperlyConfigured(f"AGENTWEB_URL must be a host with no path, as in {example}")
    return url


def database(data_dir: Path) -> dict[str, Any]:
    example = "postgres://USER:PASSWORD@HOST:5432/NAME"
    url = _url("DATABASE_URL", ("postgres", "postgresql", "sqlite"), example)
    config = environ.Env.db_url_config(url.geturl()) if url else {}
    if url and not url.path.strip("/"):
        raise ImproperlyConfigured(f"DATABASE_URL must name a database, as in {example}")
    if url and url.scheme != "sqlite":
        _require("DATABASE_URL", "postgres", "psycopg", "psycopg_pool")
        options = {"connect_timeout": 5, **config.get("OPTIONS", {})}
        size = options.pop("tool_connections", TOOL_CONNECTIONS)
        if not isinstance(size, int) or size < 1:
            raise ImproperlyConfigured("In DATABASE_URL, tool_connections must be 1 or more.")
        options["pool"] = {"min_size": 0, "max_size": size, "max_idle": 60}
        return {**config, "OPTIONS": options, "CONN_HEALTH_CHECKS": True}
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": config.get("NAME", str(data_dir / "db.sqlite3")),
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
            "timeout": 20,
        },
    }


def redis_layer(database: dict[str, Any]) -> dict[str, Any] | None:
    url = _url("REDIS_URL", ("redis", "rediss", "unix"), "redis://HOST:6379/0")
    if not url:
        return None
    if "sqlite" in database["ENGINE"]:
        raise ImproperlyConfigured(
            "REDIS_URL is for several processes, which need PostgreSQL: set DATABASE_URL too,"
            " or unset REDIS_URL."
        )
    _require("REDIS_URL", "cluster", "channels_redis", "procrastinate")
    host = {"address": url.geturl(), "socket_connect_timeout": 2, "socket_timeout": 5}
    # Redis shares published messages between its databases, so the prefix keeps sites apart.
    number = url.path.strip("/") if url.path.strip("/").isdigit() else "0"
    return {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {"hosts": [host], "prefix": f"agentweb.{number}.{database['NAME']}."},
    }


def email() -> dict[str, Any]:
    schemes = ("smtp", "smtp+tls", "smtp+ssl", "smtps", "consolemail", "filemail")
    url = _url("EMAIL_URL", schemes, "smtp+tls://USER:PASSWORD@HOST:587")
    if not url:
        return {}
    if url.scheme.startswith("smtp") and not url.hostname:
        raise ImproperlyConfigured("EMAIL_URL must name a host, as in smtp+tls://HOST:587")
    config = environ.Env.email_url_config(url.geturl())
    port = url.port or {"smtp": 25, "smtp+ssl": 465}.get(url.scheme, 587)
    return {**config, "EMAIL_PORT": port}


def time_zone() -> str:
    name = os.environ.get("AGENTWEB_TIME_ZONE", "").strip() or "UTC"
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ImproperlyConfigured("AGENTWEB_TIME_ZONE must be a name like Europe/Paris.") from None


def _url(variable: str, schemes: tuple[str, ...], example: str) -> SplitResult | None:
    if not (text := os.environ.get(variable, "").strip()):
        return None
    try:
        url = _Verbatim(*urlsplit(text))
        if url.scheme in schemes and "://" in text and not url.fragment and url.port != 0:
            return url
    except ValueError:
        pass
    advice = ", with any of @ : / ? # in the password percent-encoded" if "@" in text else ""
    raise ImproperlyConfigured(f"{variable} is malformed: write it as {example}{advice}")


class _Verbatim(SplitResult):
    def geturl(self) -> str:
        # The standard one drops the slashes before an empty host, as in sqlite:///file.
        return f"{self.scheme}://{self.netloc}{self.path}{self.query and '?'}{self.query}"


def _require(variable: str, extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise ImproperlyConfigured(
            f"{variable} needs the {extra} extra: in Agentweb's source, run"
            f' pip install ".[{extra}]" or uv sync --extra {extra}'
        )
