"""Runs Agentweb's benchmarks. docs/performance.md says what each measures."""

import argparse
import importlib

PARTS = ["turns", "latency", "growth", "streaming", "footprint", "commands", "pages"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all if none")
parser.add_argument("--rounds", type=int, default=3, help="of turns; the median is shown")
parser.add_argument("--stack", action="append", help="only ours, library, stack or stored")
parser.add_argument("--only", action="append", help="only this workload, such as zero-delay")
parser.add_argument("--scale", type=float, default=1, help="of the data that pages are timed on")
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"there is no part called {', '.join(unknown)}")
for part in options.parts or PARTS:
    module = importlib.import_module(f"tests.benchmarks.{part}")
    print(f"\n{module.__doc__}", flush=True)
    module.run(options)
