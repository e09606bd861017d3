import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.mail import send_mail

from agentweb.project import environment

POSTGRES = {"ENGINE": "django.db.backends.postgresql", "NAME": "shop"}


@pytest.fixture
def read(monkeypatch, tmp_path):
    readers = {
        "AGENTWEB_URL": environment.public_url,
        "DATABASE_URL": lambda: environment.database(tmp_path),
        "REDIS_URL": lambda: environment.redis_layer(POSTGRES),
        "EMAIL_URL": environment.email,
    }

    def read(variable, value):
        monkeypatch.setenv(variable, value)
        return readers[variable]()

    return read


@pytest.fixture
def extras(monkeypatch):
    """These tests read settings, and import none of the extras."""
    monkeypatch.setattr(environment, "find_spec", lambda name: True)


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("AGENTWEB_URL", "agentweb.example.com"),
        ("AGENTWEB_URL", "https://"),
        ("AGENTWEB_URL", "https://example.com/agentweb"),
        ("AGENTWEB_URL", "https://example.com:port"),
        ("AGENTWEB_URL", "https://[::1"),
        ("DATABASE_URL", "mysql://me:hunter2@db/shop"),
        ("DATABASE_URL", "postgres://me:hunter2@db"),
        ("DATABASE_URL", "postgres://me:hunter2#3@db/shop"),
        ("DATABASE_URL", "postgres://me:hunter2/3@db/shop"),
        ("DATABASE_URL", "postgres://me:hunter2@db/shop?tool_connections=none"),
        ("DATABASE_URL", "host=db password=hunter2"),
        ("REDIS_URL", "localhost:6379"),
        ("REDIS_URL", "redis://:hunter2@cache:99999"),
        ("EMAIL_URL", "me@example.com"),
        ("EMAIL_URL", "smtp://"),
    ],
)
def test_a_malformed_url_is_named_in_one_line_without_its_password(read, extras, variable, value):
    with pytest.raises(ImproperlyConfigured, match=variable) as refusal:
        read(variable, value)
    assert "\n" not in str(refusal.value) and "hunter2" not in str(refusal.value)


def test_urls_give_their_settings(read, extras):
    database = read("DATABASE_URL", " postgresql://me:p%40ss@db:6432/shop?sslmode=require\n")
    assert (database["PASSWORD"], database["PORT"], database["NAME"]) == ("p@ss", 6432, "shop")
    assert database["OPTIONS"]["sslmode"] == "require"
    database = read("DATABASE_URL", "postgres:///shop?tool_connections=3")
    assert (database["HOST"], database["OPTIONS"]["pool"]["max_size"]) == ("", 3)
    assert read("DATABASE_URL", "sqlite:////srv/a.db")["NAME"] == "/srv/a.db"

    mail = read("EMAIL_URL", "smtp+tls://me%40example.com:p%2Fss@mail")
    assert (mail["EMAIL_HOST_USER"], mail["EMAIL_HOST_PASSWORD"]) == ("me@example.com", "p/ss")
    assert (mail["EMAIL_PORT"], mail["EMAIL_USE_TLS"]) == (587, True)


def test_sites_on_different_redis_databases_do_not_hear_each_other(read, extras):
    first, second = (read("REDIS_URL", f"redis://cache/{number}") for number in (0, 1))
    assert first["CONFIG"]["prefix"] != second["CONFIG"]["prefix"]


@pytest.mark.parametrize(
    ("variable", "value", "extra"),
    [("DATABASE_URL", "postgres://db/shop", "postgres"), ("REDIS_URL", "redis://cache", "cluster")],
)
def test_a_missing_extra_is_named(read, monkeypatch, variable, value, extra):
    monkeypatch.setattr(environment, "find_spec", lambda name: None)
    with pytest.raises(ImproperlyConfigured, match=f"{variable} needs the {extra} extra"):
        read(variable, value)


def test_a_generated_secret_is_private_and_lasts(tmp_path):
    path = tmp_path / "secret_key"
    assert environment.generated_secret(path) == environment.generated_secret(path)
    assert len(path.read_text()) > 50 and path.stat().st_mode & 0o077 == 0


def test_without_a_mail_server_sending_fails(settings):
    settings.EMAIL_BACKEND = "agentweb.project.mail.NoMailServer"
    with pytest.raises(ConnectionError, match="EMAIL_URL"):
        send_mail("Hello", "Text", None, ["maya@example.com"])
