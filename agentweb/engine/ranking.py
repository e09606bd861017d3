"""This process's routing index: the catalogue, and what past use has taught."""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from agentweb.conf import conf
from agentweb.models import Call, Message, State, Step
from agentweb.policy.catalogue import Catalogue
from agentweb.routing import Embedder, Index, open_embedder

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


def index_of(catalogue: Catalogue) -> Index:
    """Slow after a change of the catalogue, so keep it off the event loop."""
    with _building:
        if _built is None or _built.catalogue is not catalogue:
            return _build(catalogue, past_queries())
        return _built.index


def embedding_error() -> str:
    """Of the index that turns have built. Building one could wait for a download."""
    return _built.index.embedding_error if _built else ""


def relearn() -> None:
    """Take in recent use, while turns go on with the index that they have."""
    if (known := _built) and time.monotonic() - known.at > RELEARN_SECONDS:
        known.at = time.monotonic()
        if (queries := past_queries()) != known.past_queries:
            _build(known.catalogue, queries)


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


def _build(catalogue: Catalogue, queries: dict[str, list[str]]) -> Index:
    global _built
    documents = [listing.document for listing in catalogue.listings.values()]
    index = Index(documents, past_queries=queries, embedder=embedder())
    _built = _Built(catalogue, queries, index, time.monotonic())
    return index
