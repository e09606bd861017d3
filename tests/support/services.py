"""PostgreSQL and Redis servers of a test's own, on loopback, which it may stop and start.

`python -m tests.support.services COMMAND` runs a command with a new pair in its environment.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.local_http import free_port
from tests.support.people import until


def program(name):
    """Debian keeps PostgreSQL's programs, and those in sbin, off the usual PATH."""
    folders = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), "/usr/sbin"]
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    return found or pytest.skip(f"{name} is not installed")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Postgres:
    def __init__(self):
        pytest.importorskip("psycopg_pool", reason="the postgres extra is not installed")
        program("initdb")
        self.port = free_port()
        self.url = f"postgres://agentweb@127.0.0.1:{self.port}/postgres"
        self.directory = Path(tempfile.mkdtemp(prefix="agentweb-postgres-"))
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.directory, self._user)
        self._run("initdb", "-U", "agentweb", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.directory} -c max_connections=300"
        self._run("pg_ctl", "start", "-o", options, "-l", self.directory / "log")
        self.pid = int((self.directory / "postmaster.pid").read_text().split()[0])

    def stop(self, mode="fast"):
        """`immediate` is a crash."""
        self._run("pg_ctl", "stop", "-m", mode)

    def close(self):
        if (self.directory / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.directory)

    def _run(self, name, *arguments):
        command = [program(name), "-D", self.directory, *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)


class Redis:
    def __init__(self):
        for module in ("channels_redis", "procrastinate"):
            pytest.importorskip(module, reason="the cluster extra is not installed")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        options = ["--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self._process = subprocess.Popen(
            [program("redis-server"), *options],
            stdout=subprocess.DEVNULL,
            cwd=tempfile.gettempdir(),
        )
        self.pid = self._process.pid
        until(lambda: is_listening(self.port), "Redis to listen")

    def stop(self):
        self._process.kill()
        self._process.wait()

    close = stop


if __name__ == "__main__":
    with closing(Postgres()) as postgres, closing(Redis()) as redis:
        urls = {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url}
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | urls))
