"""Commands, a long conversation and uploads, at a usual size and at ten times that."""

import time

import httpx2

from tests.benchmarks.growth import HISTORY
from tests.benchmarks.ours import ours
from tests.benchmarks.workload import model_url

TOOLS = "from tests.benchmarks.large import declare_tools\ndeclare_tools({})"
GRANT = '[[grant]]\ngroup = "team{}"\nscope = "domain:orders"\ncan = "use"\n'
CSRF = "x" * 32


def run(options):
    with model_url() as url:
        usual, larger = (_seconds(url, size) for size in (100, 1000))
    for what in usual:
        print(f"{what:45} {usual[what] * 1000:7.0f} ms {larger[what] * 1000:7.0f} ms")


def _seconds(url, size):
    with ours(url, tools=TOOLS.format(size)) as server:
        site = server.site
        (site.directory / "policy.toml").write_text("".join(map(GRANT.format, range(size))))
        chat = f"conversations/{site.python(HISTORY, size * 2).strip()}"
        headers = {
            "Cookie": f"{server.cookie}; csrftoken={CSRF}",
            "X-CSRFToken": CSRF,
            "Authorization": f"Bearer {server.agent.token}",
        }
        with httpx2.Client(base_url=site.url, headers=headers, trust_env=False) as http:
            http.get("/").raise_for_status()
            file = {"file": ("notes.txt", b"word " * 1000 * size)}
            work = {
                "API, 200 or 2,000 messages": lambda: http.get(f"/api/{chat}"),
                "Chat page, the same": lambda: http.get(f"/{chat}"),
                "Export, the same": lambda: http.get(f"/{chat}/export"),
                "Upload, 0.5 or 5 MB": lambda: http.post(f"/{chat}/attachments", files=file),
            }
            seconds = {
                what: _time(lambda do=do: do().raise_for_status()) for what, do in work.items()
            }
        commands = ("policy apply policy.toml", "policy export", "tools list", "tools lint")
        for command in (*commands, "tools route invoice"):
            seconds[command] = _time(lambda command=command: site.command(*command.split()))
        return seconds


def _time(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
