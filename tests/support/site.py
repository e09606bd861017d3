"""A whole site of real `manage.py` processes, for tests that kill, restart or time them.

    with Site(model, tools=SOURCE, env={"AGENTWEB_LEASE_SECONDS": "1"}) as site:
        agent, approver = site.people(agent={"use": "*"}, approver={"approve": "*"})
        server = site.serve()
        ...
        server.kill()
        site.serve()  # On the same port, so `agent` and `approver` go on working.

With DATABASE_URL set it has a new PostgreSQL database, and with REDIS_URL its own Redis channels.
"""

import atexit
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from websockets.sync.client import connect

from tests.support.local_http import free_port
from tests.support.people import PASSWORD, Person, until

ROOT = Path(__file__).resolve().parents[2]
SECRET_KEY = "a-secret-only-for-sites-that-tests-make-0123456789-abcdef"
NOT_INHERITED = ("AGENTWEB_", "OPENAI_", "ANTHROPIC_", "OTEL_", "DJANGO_", "EMAIL_URL")
ADD_PEOPLE = """
import json, sys
from agentweb.actions import accounts
from agentweb.models import Grant

for name, grants in json.loads(sys.argv[1]).items():
    options = {"groups": grants.pop("groups", []), "admin": grants.pop("admin", False)}
    password = sys.argv[2] if grants.pop("password", False) else None
    user = accounts.add_user(name, password=password, actor=None, **options)
    for can, scopes in grants.items():
        for scope in [scopes] if isinstance(scopes, str) else scopes:
            Grant.objects.create(user=user, can=can, scope=scope)
    print(accounts.create_token(user, name="tests", actor=None))
"""
SIGN_IN = """
import sys
from django.contrib.auth import get_user_model
from django.test import Client

browser = Client()
user = get_user_model().objects.get_by_natural_key(sys.argv[1])
browser.force_login(user, "django.contrib.auth.backends.ModelBackend")
print(f"sessionid={browser.session.session_key}")
"""


class Process:
    """A process of the site. Its output, both streams together, is in `output`."""

    def __init__(self, arguments, site, env=None, port=None):
        self.port, self.url = port, port and f"http://127.0.0.1:{port}"
        self._log = site.directory / f"process-{len(site.processes)}.log"
        with self._log.open("wb") as log:
            self.popen = subprocess.Popen(
                list(map(str, arguments)),
                env=site.environment(env),
                cwd=site.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self.pid = self.popen.pid
        site.processes.append(self)

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    @property
    def is_alive(self):
        return self.popen.poll() is None

    def wait_for(self, text):
        def has_said_it():
            was_alive = self.is_alive
            assert was_alive or text in self.output, f"It ended, saying:\n{self.output}"
            return text in self.output

        until(has_said_it, f"a process to say {text!r}", seconds=90)
        return self

    def ready(self):
        return self.wait_for(f"{self.url}/" if self.port else "is taking jobs")

    def kill(self):
        """As a crash would, together with its children."""
        if self.is_alive:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self.wait()

    def terminate(self, *, wait=True):
        """Send SIGTERM. Returns the exit status, if it waits."""
        self.popen.terminate()
        return self.wait() if wait else None

    def wait(self, seconds=90):
        return self.popen.wait(seconds)


class Site:
    """`tools` is a module's source. In `env`, None unsets a variable.

    DATABASE_URL, in `env` or else inherited, names the PostgreSQL server to make a database on.
    """

    def __init__(self, model=None, *, tools="", env=None, migrated=True):
        self.directory = Path(tempfile.mkdtemp(prefix="agentweb-site-"))
        self.data_dir = self.directory / "data"
        self.data_dir.mkdir()
        self.processes = []
        self.manage_py, self.settings = ROOT / "manage.py", "agentweb.project.settings"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {
            **{k: v for k, v in os.environ.items() if not k.startswith(NOT_INHERITED)},
            **(model.environ if model else {}),
            "PYTHONDONTWRITEBYTECODE": None,
            "AGENTWEB_DATA_DIR": str(self.data_dir),
            "AGENTWEB_SECRET_KEY": SECRET_KEY,
            "AGENTWEB_MODEL": "openai-chat:scripted" if model else "offline",
            "AGENTWEB_TOOLS": "tools.shop,site_tools" if tools else "tools.shop",
            "AGENTWEB_EMBEDDINGS": "off",
            **(env or {}),
        }
        if tools:
            (self.directory / "site_tools.py").write_text(tools)

        self._postgres = self.env.get("DATABASE_URL") or None
        template = _template(self._postgres, self.env.get("REDIS_URL")) if migrated else None
        if self._postgres:
            self._database = f"agentweb_site_{secrets.token_hex(6)}"
            source = template._database if template else "template0"
            _administer(self._postgres, f"CREATE DATABASE {self._database} TEMPLATE {source}")
            url = urlsplit(self._postgres)._replace(path=f"/{self._database}")
            self.env["DATABASE_URL"] = url.geturl()
        elif template:
            shutil.copytree(template.data_dir, self.data_dir, dirs_exist_ok=True)

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        for process in self.processes if error else ():
            print(f"--- {process.popen.args[2:]}\n{process.output[-6000:]}")
        self.close()

    @property
    def is_clustered(self):
        return bool(self.env.get("REDIS_URL"))

    def environment(self, extra=None):
        merged = self.env | (extra or {})
        return {name: str(value) for name, value in merged.items() if value is not None}

    def command(self, *arguments, env=None, input="", check=True):
        """Run `manage.py` to its end, and return the `CompletedProcess`."""
        return self.run(
            sys.executable, self.manage_py, *arguments, env=env, input=input, check=check
        )

    def refusal(self, *arguments, **env):
        """The one line with which a command fails."""
        done = self.command(*arguments, env=env, check=False)
        assert done.returncode == 1 and len(done.stderr.splitlines()) == 1, done.stderr
        return done.stderr

    def python(self, source, *arguments, env=None, seconds=180):
        """Run code with Django set up on the site's database, and return what it printed."""
        env = {"DJANGO_SETTINGS_MODULE": self.settings, **(env or {})}
        source = f"import django; django.setup()\n{source}"
        return self.run(sys.executable, "-c", source, *arguments, env=env, seconds=seconds).stdout

    def run(self, *arguments, env=None, input="", check=True, seconds=180):
        done = subprocess.run(
            list(map(str, arguments)),
            env=self.environment(env),
            cwd=self.directory,
            input=input,
            capture_output=True,
            text=True,
            timeout=seconds,
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def start(self, *arguments, env=None, port=None):
        """Start `manage.py`, without waiting for it."""
        return Process([sys.executable, self.manage_py, *arguments], self, env, port)

    def serve(self, *arguments, env=None, wait=True, command="serve"):
        """On the site's own port, unless a live server has that."""
        is_taken = any(each.port == self.port and each.is_alive for each in self.processes)
        port = free_port() if is_taken else self.port
        server = self.start(command, "--port", port, *arguments, env=env, port=port)
        return server.ready() if wait else server

    def worker(self, *, env=None, wait=True):
        worker = self.start("worker", env=env)
        return worker.ready() if wait else worker

    def people(self, **grants_by_name):
        """Each takes `use`, `approve`, `deny`, `groups`, `admin` and `password=True`."""
        tokens = self.python(ADD_PEOPLE, json.dumps(grants_by_name), PASSWORD).split()
        return [Person(self.url, token) for token in tokens]

    def person(self, name, **grants):
        return self.people(**{name: grants})[0]

    def session_of(self, name):
        """The Cookie header of a browser in which this user has signed in."""
        return self.python(SIGN_IN, name).strip()

    def close(self):
        for process in self.processes:
            process.kill()
        if self._postgres:
            _administer(self._postgres, f"DROP DATABASE IF EXISTS {self._database} WITH (FORCE)")
        shutil.rmtree(self.directory, ignore_errors=True)


def through(server, person):
    """The same person, using another of the site's servers."""
    return Person(server.url, person.token)


def open_socket(address, cookie, **options):
    """A page's socket. `address` starts with http or https."""
    origin = "{0.scheme}://{0.netloc}".format(urlsplit(address))
    headers = {"Cookie": cookie}
    address = address.replace("http", "ws", 1)
    return connect(
        address,
        origin=origin,
        additional_headers=headers,
        proxy=None,
        open_timeout=60,
        max_queue=None,
        **options,
    )


def frame_with(page, **wanted):
    """Read a socket until a frame has these values."""
    deadline = time.monotonic() + 20
    while True:
        frame = json.loads(page.recv(deadline - time.monotonic()))
        if wanted.items() <= frame.items():
            return frame


@cache
def _template(postgres, redis):
    site = Site(env={"DATABASE_URL": postgres, "REDIS_URL": redis}, migrated=False)
    atexit.register(_discard, site)
    site.command("migrate", "--skip-checks")
    return site


def _discard(site):
    # A PostgreSQL server that the tests started is gone by now.
    with suppress(Exception):
        site.close()
    shutil.rmtree(site.directory, ignore_errors=True)


def _administer(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True, connect_timeout=10) as connection:
        connection.execute(statement)
