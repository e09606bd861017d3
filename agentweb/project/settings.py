"""The stand-alone site. It is configured by environment variables, never by editing this file."""

import os
from pathlib import Path

from agentweb.project import environment, observability, signin
from agentweb.toolkit.modules import bundled

PACKAGE = Path(__file__).resolve().parent.parent
# A wheel keeps templates and static files in the package, and a checkout beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

AGENTWEB_DATA_DIR = environment.data_directory()
SECRET_KEY = os.environ.get("AGENTWEB_SECRET_KEY", "").strip() or environment.generated_secret(
    AGENTWEB_DATA_DIR / "secret_key"
)
DEBUG = False
_is_demo = os.environ.get("AGENTWEB_DEMO", "").lower() in ("1", "true")
SHOP_SIMULATES_LATENCY = _is_demo

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if _url := environment.public_url():
    _host = f"[{_url.hostname}]" if ":" in str(_url.hostname) else str(_url.hostname)
    _port = "" if _url.port in (None, {"http": 80, "https": 443}[_url.scheme]) else f":{_url.port}"
    AGENTWEB_URL = f"{_url.scheme}://{_host}{_port}"
    ALLOWED_HOSTS.append(_host)
    CSRF_TRUSTED_ORIGINS = [AGENTWEB_URL]
if _url and _url.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = f"{_host}{_port}"
    SECURE_REDIRECT_EXEMPT = [r"^healthz$", r"^metrics$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # HSTS for subdomains, and preloading, would bind hosts that are not Agentweb's to decide for.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
if _is_demo:
    # Cookies ignore ports, so the demo would sign people out of a real site on this machine.
    SESSION_COOKIE_NAME = "demo_sessionid"

INSTALLED_APPS = [
    "agentweb",
    "agentweb.project.apps.Admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django_htmx",
    "ninja",
    *signin.APPS,
]
if "tools.shop" in os.environ.get("AGENTWEB_TOOLS", "").replace(",", " ").split():
    INSTALLED_APPS.append(bundled("shop"))

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "agentweb.web.middleware.agentweb_middleware",
    *signin.MIDDLEWARE,
]
ROOT_URLCONF = "agentweb.project.urls"
ASGI_APPLICATION = "agentweb.project.asgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # The error pages are apart, so that they never replace a host project's own.
        "DIRS": [ASSETS / "templates", ASSETS / "templates/agentweb/errors"],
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
STORAGES = {
    "default": {"BACKEND": "django.core.files.storage.FileSystemStorage"},
    "staticfiles": {"BACKEND": "agentweb.project.static.VersionedStorage"},
}
# JSON and forms each take up to 12 bytes for a character. Uploaded files do not count.
_characters = os.environ.get("AGENTWEB_MESSAGE_CHARACTERS", "")
DATA_UPLOAD_MAX_MEMORY_SIZE = 1_000_000 + 12 * int(
    _characters if _characters.isdecimal() else 100_000
)
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000

DATABASES = {"default": environment.database(AGENTWEB_DATA_DIR)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
CHANNEL_LAYERS = {"default": {"BACKEND": "agentweb.engine.layer.LocalLayer"}}
if _redis := environment.redis_layer(DATABASES["default"]):
    CHANNEL_LAYERS = {"default": _redis}
    INSTALLED_APPS.append("procrastinate.contrib.django")

EMAIL_BACKEND = (
    "django.core.mail.backends.dummy.EmailBackend"
    if _is_demo
    else "agentweb.project.mail.NoMailServer"
)
EMAIL_TIMEOUT = 15
globals().update(environment.email())
DEFAULT_FROM_EMAIL = SERVER_EMAIL = (
    os.environ.get("AGENTWEB_EMAIL_FROM") or f"agentweb@{_url.hostname if _url else 'localhost'}"
)

LOGGING = observability.logging_settings()

globals().update(signin.SETTINGS)
LOGIN_URL = "agentweb:sign_in"
LOGIN_REDIRECT_URL = "agentweb:home"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
TIME_ZONE = environment.time_zone()
