"""This process's routing index: the catalogue, and what past use has taught."""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

from agentweb.conf import conf
from agentweb.engine.threads import in_own_pool
from agentweb.models import Call, Message, State, Step
from agentweb.policy.catalogue import Catalogue, current_catalogue
from agentweb.routing import Embedder, Index, open_embedder

R = TypeVar("R")
RECENT_CALLS, RECENT_CORRECTIONS = 5000, 2000
QUERIES_PER_TOOL = 20
LONGEST_QUERY = 300
RELEARN_SECONDS = 600


@dataclass
class _Built:
    catalogue: Catalogue
    past_queries: dict[str, list[str]]
    index: Index
    at: float


_built: _Built | None = None
_building = threading.Lock()


@cache
def embedder() -> Embedder | None:
    endpoint = {"base_url": conf.embeddings_url or None, "api_key": conf.embeddings_key or None}
    return open_embedder(conf.embeddings, conf.data_dir / "embeddings", **endpoint)


def in_routing(function: Callable[..., R], *args: Any) -> "asyncio.Future[R]":
    """Ranking may wait for an embedder, so it keeps off the threads that draw pages."""
    return in_own_pool("routing index", partial(function, *args))


def index_of(catalogue: Catalogue) -> Index:
    """Whoever asks first after a change waits for embeddings. Meanwhile others rank by BM25."""
    global _built
    with _building:
        # A step that began before the change must not bring the old index back.
        if _built and (_built.catalogue is catalogue or _built.catalogue is current_catalogue()):
            return _built.index
        queries = past_queries()
        _built = built = _Built(
            catalogue, queries, build_index(catalogue, queries), time.monotonic()
        )
    if model := embedder():
        built.index = build_index(catalogue, queries, model)
    return built.index


def embedding_error() -> str:
    """Of the index that turns have built. Building one could wait for a download."""
    return _built.index.embedding_error if _built else ""


def relearn() -> None:
    """Take in recent use, while turns go on with the index that they have."""
    if (known := _built) and time.monotonic() - known.at > RELEARN_SECONDS:
        known.at = time.monotonic()
        if (queries := past_queries()) != known.past_queries:
            known.index = build_index(known.catalogue, queries, embedder())
            known.past_queries = queries


def corrections() -> list[tuple[str, str]]:
    """Each corrected message, with the tool that a reviewer named. Newest first."""
    steps = Step.objects.filter(right_tool__gt="").order_by("-created_at")
    return _with_texts(list(steps.values_list("turn", "right_tool")[:RECENT_CORRECTIONS]))


def past_queries() -> dict[str, list[str]]:
    wrong = Step.objects.filter(right_tool__gt="").values("turn")
    calls = Call.objects.filter(state=State.SUCCEEDED, parent=None).exclude(turn__in=wrong)
    successes = list(calls.order_by("-created_at").values_list("turn", "tool")[:RECENT_CALLS])
    found: dict[str, list[str]] = defaultdict(list)
    for text, tool in dict.fromkeys([*corrections(), *_with_texts(successes)]):
        if len(found[tool]) < QUERIES_PER_TOOL:
            found[tool].append(text[:LONGEST_QUERY])
    return dict(found)


def _with_texts(pairs: Sequence[tuple[Any, str]]) -> list[tuple[str, str]]:
    messages = Message.objects.filter(pk__in={turn for turn, _ in pairs})
    texts = dict(messages.values_list("pk", "text"))
    return [(texts[turn], tool) for turn, tool in pairs if texts.get(turn)]


def build_index(
    catalogue: Catalogue, queries: dict[str, list[str]], model: Embedder | None = None
) -> Index:
    documents = [listing.document for listing in catalogue.listings.values()]
    return Index(documents, past_queries=queries, embedder=model)
