"""Routing's recall, the prompt it saves and its CPU time.

    python -m tests.benchmarks.routing DATA

DATA holds a folder for each set, with `tools.json` (name, description, parameters), `dev.jsonl`
(query, tools) and perhaps `examples.jsonl` of past queries, which serve every set with those tools.
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from pathlib import Path

from agentweb.routing import Index, ToolDocument, choose_tools, open_embedder
from agentweb.routing.evaluate import evaluate, read_labelled
from agentweb.routing.lint import lint

SMALL_CATALOGUE = 60
BYTES_PER_TOKEN = 4


def read_tools(folder):
    tools = json.loads((folder / "tools.json").read_bytes())
    return [ToolDocument(t["name"], "", t["description"], t["parameters"]) for t in tools]


def small_catalogue(tools, case):
    others = [tool for tool in tools if tool.name not in case.tools]
    chance = random.Random(case.query)
    chosen = chance.sample(others, SMALL_CATALOGUE - len(case.tools))
    chosen += [tool for tool in tools if tool.name in case.tools]
    chance.shuffle(chosen)
    return chosen


def print_recall(label, tools, cases, **options):
    whole = Index(tools, **options)
    hits = {"60": [], "all": []}
    for case in cases:
        for size, index in [("60", Index(small_catalogue(tools, case), **options)), ("all", whole)]:
            hits[size].append(evaluate(index, [case]).recall)
            if index.embedding_error:
                raise SystemExit(index.embedding_error)
    halves = {
        "all queries": slice(None),
        "tuning": slice(0, None, 2),
        "held out": slice(1, None, 2),
    }
    cells = [
        f"{name} " + " / ".join(f"{100 * statistics.mean(h[part]):5.1f}" for h in hits.values())
        for name, part in halves.items()
    ]
    print(f"  {label:26}", *cells, sep="   ", flush=True)


def offer(index, allowed, text, **history):
    return choose_tools(index, text, allowed, **{"previous": (), "recent": (), **history})


def print_tokens(tools, cases, embedder):
    size = {}
    for tool in tools:
        sent = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        size[tool.name] = len(json.dumps(sent, ensure_ascii=False).encode()) / BYTES_PER_TOKEN
    index, allowed, whole = Index(tools, embedder=embedder), frozenset(size), sum(size.values())
    offered = statistics.mean(
        sum(size[name] for name in offer(index, allowed, case.query)) for case in cases
    )
    small = SMALL_CATALOGUE * whole / len(tools)
    print(
        f"  estimated tokens: {offered:,.0f} offered; saves {1 - offered / small:.1%} of "
        f"{small:,.0f} (60 tools) and {1 - offered / whole:.1%} of {whole:,.0f} (all)"
    )


def cpu_ms(function, *arguments, **options):
    start = time.process_time()
    function(*arguments, **options)
    return 1000 * (time.process_time() - start)


def print_cpu(label, tools, texts, embedder):
    index = Index(tools, embedder=embedder)
    allowed = frozenset(index.documents)
    previous = offer(index, allowed, texts[0])
    history = {"previous": previous, "recent": previous[:2]}
    first = [cpu_ms(offer, index, allowed, text) for text in texts]
    later = [
        cpu_ms(offer, index, allowed, text, earlier_texts=texts[number - 3 : number], **history)
        for number, text in enumerate(texts[3:], 3)
    ]
    long_message = (" ".join(texts) * 100)[:100_000]
    lint(index)  # fills the cache
    print(f"  {label}, {len(tools)} tools, CPU ms:")
    for name, times in [("first turn", first), ("fourth turn", later)]:
        slow = statistics.quantiles(times, n=20)[-1]
        print(f"    {name}: median {statistics.median(times):.2f}, 95th percentile {slow:.2f}")
    print(
        f"    100,000 characters {cpu_ms(offer, index, allowed, long_message):.1f}, "
        f"rebuild {cpu_ms(Index, tools, embedder=embedder):.0f}, lint {cpu_ms(lint, index):.0f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--embeddings", default="", help="as AGENTWEB_EMBEDDINGS")
    parser.add_argument("--cache", type=Path, help="keeps embeddings between runs")
    parser.add_argument("--only", choices=["recall", "cpu"])
    arguments = parser.parse_args()
    sets = {
        file.parent.name: (read_tools(file.parent), read_labelled(file))
        for file in sorted(arguments.data.glob("*/dev.jsonl"))
    }
    if not sets:
        parser.error(f"{arguments.data} has no folder with a dev.jsonl")
    past = {}
    for file in arguments.data.glob("*/examples.jsonl"):
        for case in read_labelled(file):
            for name in case.tools:
                past.setdefault(name, []).append(case.query)
    half = {name: past[name] for name in sorted(past)[::2]}
    every_tool = list({tool.name: tool for tools, _ in sets.values() for tool in tools}.values())

    with tempfile.TemporaryDirectory() as scratch:
        embedder = open_embedder(arguments.embeddings, arguments.cache or Path(scratch))
        methods = {"BM25": None} | ({"embeddings": embedder} if embedder else {})
        for name, (tools, cases) in sets.items():
            print(f"{name}: {len(tools)} tools, {len(cases)} queries; recall % at 60 tools / all")
            if arguments.only != "cpu":
                for label, method in methods.items():
                    print_recall(label, tools, cases, embedder=method)
                    if all(tool.name in past for tool in tools):
                        for suffix, queries in [("past queries", past), ("past for half", half)]:
                            options = {"embedder": method, "past_queries": queries}
                            print_recall(f"{label}, {suffix}", tools, cases, **options)
                print_tokens(tools, cases, embedder)
            if arguments.only != "recall":
                thousand = list({tool.name: tool for tool in tools + every_tool}.values())[:1000]
                for label, method in methods.items():
                    print_cpu(label, thousand, [case.query for case in cases[:200]], method)


if __name__ == "__main__":
    main()
