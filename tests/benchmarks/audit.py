"""Time and peak memory of the audit commands, as real processes, on trails of these lengths.

python -m tests.benchmarks.audit 100000 1000000
"""

import os
import subprocess
import sys
import time

from tests.support.site import ROOT, Site

GROW = """
import sys, uuid
from agentweb.actions.change import change
from agentweb.policy.chain import current_head

while (missing := int(sys.argv[1]) - current_head().number) > 0:
    with change(actor=None) as effects:
        for n in range(min(missing, 5000)):
            arguments = {"order_id": str(n), "amount": "40.00", "card": f"4242{uuid.uuid4().hex}"}
            details = {"conversation": uuid.uuid4(), "arguments": arguments, "result": "ok " * 40}
            if n % 20 == 0:
                details["sensitive"] = {"card": [arguments["card"]]}
            entry = effects.record("write.succeeded", details, subject=n % 100)
            entry.call, entry.tool, entry.outcome = uuid.uuid4(), "refund_order", "succeeded"
"""
COMMANDS = ("verify", "export --format csv", "export --format jsonl")


def measure(site, command):
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, ROOT / "manage.py", "audit", *command.split()],
        env=site.environment(),
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return f"{seconds:6.1f} s  {cpu:6.1f} s of CPU  {usage.ru_maxrss / 1024:4.0f} MB"


if __name__ == "__main__":
    with Site() as site:
        for size in sorted(map(int, sys.argv[1:] or ["100000"])):
            for part in range(size % 100_000, size + 1, 100_000):
                site.python(GROW, part)
            for command in COMMANDS:
                print(f"{size:>9,}  {command:22} {measure(site, command)}", flush=True)
