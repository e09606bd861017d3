import socket
import threading

import httpx2
import pytest

from tests.support.model import calls, held, says
from tests.support.people import until
from tests.support.site import Site

SQLITE = {"DATABASE_URL": None, "REDIS_URL": None}
NO_KEYS = dict.fromkeys(["AGENTWEB_MODEL", "OPENAI_API_KEY", "ANTHROPIC_API_KEY"])
TOOLS = '''
import pathlib, threading, time
from agentweb import tool

@tool(effect="read", domain="test")
def hang() -> str:
    """Never return."""
    pathlib.Path("hanging").touch()
    threading.Event().wait()

@tool(domain="test")
def pay() -> str:
    """Pay, once the test says so."""
    pathlib.Path("paying").touch()
    while not pathlib.Path("go").exists():
        time.sleep(0.01)
    return "Paid."
'''


@pytest.mark.parametrize(
    ("env", "named"),
    [
        (NO_KEYS, "set ANTHROPIC_API_KEY"),
        ({"AGENTWEB_URL": "example.com"}, "AGENTWEB_URL is malformed"),
        ({"AGENTWEB_DATA_DIR": "bad.json"}, "set AGENTWEB_DATA_DIR"),
        ({"AGENTWEB_MCP_CONFIG": "bad.json"}, "AGENTWEB_MCP_CONFIG"),
        ({"AGENTWEB_TOOLS": "undocumented"}, "Tool lookup"),
        ({"AGENTWEB_TIME_ZONE": "Mars/Olympus"}, "AGENTWEB_TIME_ZONE"),
        ({"REDIS_URL": "redis://127.0.0.1"}, "set DATABASE_URL too"),
    ],
)
def test_a_wrong_setting_stops_the_start_with_one_line(site, env, named):
    (site.directory / "bad.json").write_text("{,}")
    (site.directory / "undocumented.py").write_text(
        "from agentweb import tool\n@tool(domain='a')\ndef lookup(x): ..."
    )
    assert named in site.refusal("serve", "--port", site.port, **env)


def test_a_busy_port_stops_the_start_with_one_line(site):
    with socket.create_server(("127.0.0.1", site.port)):
        assert "--port" in site.refusal("serve", "--port", site.port)


def test_a_worker_is_refused_without_redis(site):
    assert "REDIS_URL" in site.refusal("worker")


def test_a_first_start_says_what_to_do_and_a_second_server_is_refused(site):
    server = site.serve()
    assert "adduser NAME --admin" in server.output and "policy apply" in server.output
    assert "Another Agentweb server" in site.refusal("serve", "--port", 0)
    foreign = httpx2.get(f"{site.url}/healthz", headers={"Host": "example.com"}, trust_env=False)
    assert foreign.status_code == 400


def test_commands_that_start_together_migrate_once_and_share_one_secret():
    with Site(env={**SQLITE, "AGENTWEB_SECRET_KEY": None}, migrated=False) as site:
        commands = [site.start("adduser", name, "--token") for name in ("a", "b", "c")]
        assert [command.wait() for command in commands] == [0, 0, 0]
        site.command("audit", "verify")


def test_another_secret_is_refused_before_it_breaks_the_audit_chain(site):
    site.person("first")
    other = {"AGENTWEB_SECRET_KEY": "another"}
    assert "AGENTWEB_SECRET_KEY" in site.refusal("adduser", "second", "--token", **other)
    site.command("audit", "verify")

    site.command("adduser", "second", "--token", env={**other, "AGENTWEB_ACCEPT_NEW_KEY": "1"})
    assert "audit.key_changed" in site.command("audit", "export", "--format=csv", env=other).stdout


def test_sigterm_lets_a_write_finish_and_waits_for_no_hung_read(model):
    with Site(model, tools=TOOLS, env={**SQLITE, "AGENTWEB_LEASE_SECONDS": 600}) as site:
        agent, approver = site.people(agent={"use": "*"}, approver={"approve": "*"})
        server = site.serve()
        model.script(calls("pay"), calls("hang"), held(says("Let me think"), threading.Event()))
        model.respond_with(lambda request: says("Done."))
        paying, hanging, thinking = agent.chat(), agent.chat(), agent.chat()
        paying.send()
        request = approver.approve(paying.only_request())
        hanging.post("Hang")
        until(lambda: all((site.directory / name).exists() for name in ("paying", "hanging")))
        thinking.post("Think")
        until(lambda: len(model.requests) == 3)

        server.terminate(wait=False)
        server.wait_for("Stopping once the running writes")
        (site.directory / "go").touch()
        assert server.wait(20) == 0

        site.serve()
        assert agent.call(request)["state"] == "succeeded"
        assert [chat.last_answer() for chat in (paying, hanging, thinking)] == ["Done."] * 3


def test_a_backup_of_a_running_site_restores_it(model):
    with Site(model, env={**SQLITE, "AGENTWEB_SECRET_KEY": None}) as site:
        agent = site.person("agent", use="*")
        server, chat = site.serve(), agent.chat()
        model.script(says("Kept."))
        chat.send()
        site.command("backup", "saved")
        assert "exists" in site.refusal("backup", "saved")
        server.kill()

        site.env["AGENTWEB_DATA_DIR"] = site.directory / "saved"
        site.command("audit", "verify")
        site.serve()
        assert chat.last_answer() == "Kept."


def test_the_deployment_checks_are_clean_behind_https(site):
    env = {"AGENTWEB_URL": "https://agentweb.example.com", "AGENTWEB_SECRET_KEY": None}
    assert "no issues" in site.command("check", "--deploy", "--fail-level=WARNING", env=env).stdout
