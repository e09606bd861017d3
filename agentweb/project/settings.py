"""The stand-alone site. It is configured by environment variables, never by editing this file."""

import os
import secrets
from pathlib import Path

import environ
from filelock import FileLock

from agentweb.toolkit.modules import bundled

env = environ.Env()
PACKAGE = Path(__file__).resolve().parent.parent
# A wheel keeps templates and static files in the package, and a checkout beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

AGENTWEB_DATA_DIR = Path(os.environ.get("AGENTWEB_DATA_DIR") or ".agentweb").resolve()
AGENTWEB_DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)


def _generated_secret() -> str:
    path = AGENTWEB_DATA_DIR / "secret_key"
    with FileLock(AGENTWEB_DATA_DIR / "secret_key.lock"):
        if not path.exists():
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
    return path.read_text().strip()


SECRET_KEY = os.environ.get("AGENTWEB_SECRET_KEY") or _generated_secret()
DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]

INSTALLED_APPS = [
    "agentweb",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django_htmx",
    "ninja",
]
if "tools.shop" in os.environ.get("AGENTWEB_TOOLS", "").replace(",", " ").split():
    INSTALLED_APPS.append(bundled("shop"))

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "agentweb.web.middleware.agentweb_middleware",
]
ROOT_URLCONF = "agentweb.project.urls"
ASGI_APPLICATION = "agentweb.project.asgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"] if ASSETS != PACKAGE else []
SERVESTATIC_USE_FINDERS = True

DATABASES = {"default": env.db_url(default=f"sqlite:///{AGENTWEB_DATA_DIR / 'db.sqlite3'}")}
if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["CONN_MAX_AGE"] = None
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        "timeout": 20,
    }
else:
    DATABASES["default"].setdefault("OPTIONS", {})["pool"] = {"min_size": 2, "max_size": 20}
CHANNEL_LAYERS = {"default": {"BACKEND": "agentweb.engine.layer.LocalLayer"}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

LOGIN_URL = "agentweb:sign_in"
LOGIN_REDIRECT_URL = "agentweb:home"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
TIME_ZONE = "UTC"
