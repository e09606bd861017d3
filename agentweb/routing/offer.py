"""Chooses the tools that the model is offered."""

from collections.abc import Collection, Sequence

from .index import Index

OFFER_ALL_UP_TO = 15
BEST = 10
MOST_OFFERED = 19  # the engine adds search_tools


def choose_tools(
    index: Index,
    text: str,
    allowed: frozenset[str],
    *,
    previous: Sequence[str],
    recent: Sequence[str],
    earlier_texts: Sequence[str] = (),
) -> list[str]:
    best = [match.name for match in index.rank(text, allowed, BEST)]
    pinned = [name for name, document in index.documents.items() if document.pinned]
    wanted = dict.fromkeys([*pinned, *best, *recent, *previous])
    return [name for name in wanted if name in allowed][:MOST_OFFERED]


def add_found(offered: Sequence[str], found: Sequence[str], keep: Collection[str]) -> list[str]:
    """Add what `search_tools` found, best first. The last tools not in `keep` make the room."""
    spared = [name for name in offered if name in keep]
    return _in_order_of(offered, _first([*spared, *found, *offered], MOST_OFFERED))


def _first(names: Sequence[str], count: int) -> list[str]:
    return list(dict.fromkeys(names))[:count]


def _in_order_of(previous: Sequence[str], chosen: Sequence[str]) -> list[str]:
    return [name for name in dict.fromkeys([*previous, *chosen]) if name in chosen]
