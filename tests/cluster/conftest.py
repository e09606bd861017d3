"""These tests start their own PostgreSQL and Redis, so they run whatever the suite runs on."""

import pytest

from tests.support.model import calls, says
from tests.support.services import Postgres, Redis
from tests.support.site import Site

TOOLS = '''
import os, pathlib, time
from django.db import connection
from agentweb import ToolContext, tool

def wait_for(name):
    while not pathlib.Path(name).exists():
        time.sleep(0.01)

@tool(domain="test")
def pay(reference: str) -> str:
    """Pay. The reference "slowly" waits for the test."""
    with open("payments", "a") as payments:
        print(reference, os.getpid(), file=payments)
    if reference == "slowly":
        wait_for("go")
    return "Paid."

@tool(effect="read", domain="test")
def query() -> int:
    """Use the database."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
        return cursor.fetchone()[0]

@tool(effect="read", domain="test", timeout=60)
def hoard(ctx: ToolContext, number: int) -> int:
    """Hold a connection until the test says so, and then need another."""
    pathlib.Path(f"hoarding-{number}").touch()
    connection.ensure_connection()
    wait_for("release")
    return ctx.call("query")
'''


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture(scope="session")
def redis():
    server = Redis()
    yield server
    server.close()


@pytest.fixture
def new_site(model, postgres, redis):
    """Its model pays whatever reference follows "Pay", and otherwise says "Done."."""

    def respond(request):
        text = "" if request.last_results else request.texts[-1]
        return calls("pay", reference=text[4:]) if text.startswith("Pay ") else says("Done.")

    model.respond_with(respond)

    def new_site(*, migrated=True, **env):
        services = {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url}
        return Site(model, tools=TOOLS, env=services | env, migrated=migrated)

    return new_site


@pytest.fixture
def payments():
    """Each payment's reference, and the process that made it."""

    def payments(site):
        path = site.directory / "payments"
        lines = path.read_text().splitlines() if path.exists() else []
        return [(reference, int(pid)) for reference, pid in map(str.split, lines)]

    return payments
