"""Runs a `manage.py` command, and starts it again whenever SIGKILL ends it.

Each life is a fork, taken once the libraries are imported and before any connection or thread
exists, so a restart takes a fraction of the usual time.
"""

import os
import signal
import sys
from importlib import import_module
from pathlib import Path

import django

from agentweb.project.cli import main

os.environ["DJANGO_SETTINGS_MODULE"] = "agentweb.project.settings"
django.setup()
for module in ("agentweb.project.urls", "agentweb.llm.chat", "openai.resources", "aiohttp"):
    import_module(module)

while pid := os.fork():
    Path("server.pid").write_text(str(pid))
    if (status := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])) != -signal.SIGKILL:
        sys.exit(status)
    with Path("kills").open("a") as kills:
        kills.write(f"{pid}\n")
main()
