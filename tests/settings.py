"""The site's own settings, in a data directory that lasts for one test process."""

import atexit
import os
import shutil
import tempfile

# Nothing of the developer's own set-up, and above all no real key, reaches the tests.
for name in list(os.environ):
    if name.startswith(("AGENTWEB_", "OPENAI_", "ANTHROPIC_", "EMAIL_URL", "OTEL_")):
        del os.environ[name]
os.environ |= {
    "AGENTWEB_DATA_DIR": tempfile.mkdtemp(prefix="agentweb-tests-"),
    "AGENTWEB_SECRET_KEY": "only-for-tests-" * 4,
    "AGENTWEB_TOOLS": "tools.shop",
    "AGENTWEB_MODEL": "openai-chat:scripted",
    "AGENTWEB_EMBEDDINGS": "off",
    "AGENTWEB_SWEEP_SECONDS": "0.2",
    "AGENTWEB_RETRY_SECONDS": "0.01",
}
atexit.register(shutil.rmtree, os.environ["AGENTWEB_DATA_DIR"], ignore_errors=True)

from agentweb.project.settings import *  # noqa: E402, F403
from agentweb.project.settings import AGENTWEB_DATA_DIR, DATABASES  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["TEST"] = {"NAME": str(AGENTWEB_DATA_DIR / "test.sqlite3")}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
