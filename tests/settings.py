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
from agentweb.project.settings import AGENTWEB_DATA_DIR, CHANNEL_LAYERS, DATABASES  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["TEST"] = {"NAME": str(AGENTWEB_DATA_DIR / "test.sqlite3")}
else:
    from django.db.backends.postgresql.creation import DatabaseCreation

    def _drop_database(self, name, verbosity):
        # Agentweb's threads stay connected for as long as the process lives.
        with self._nodb_cursor() as cursor:
            cursor.execute(f'DROP DATABASE "{name}" WITH (FORCE)')

    DatabaseCreation._destroy_test_db = _drop_database
    # Each test process has a database and Redis channels of its own.
    DATABASES["default"]["TEST"] = {"NAME": f"agentweb_tests_{os.getpid()}"}
    if os.environ.get("REDIS_URL"):
        CHANNEL_LAYERS["default"]["CONFIG"]["prefix"] += f"{os.getpid()}."
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
