"""Chooses the tools that the model is offered."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice, zip_longest

from .index import Index
from .text import clip

OFFER_ALL_UP_TO = 15
BEST = 10
MOST_OFFERED = 19  # the engine adds search_tools

MOST_DOMAINS = 5
DOMAIN_SHARE = 0.4  # of the best score, for a domain to count as part of the message
FOR_EARLIER_TEXTS = 3
EARLIER_CHARACTERS = 160
FOR_RECENT_DOMAIN = 5


def choose_tools(
    index: Index,
    text: str,
    allowed: frozenset[str],
    *,
    previous: Sequence[str],
    recent: Sequence[str],
    earlier_texts: Sequence[str] = (),
) -> list[str]:
    """The names to offer for a new turn.

    `previous` is the last offer, `recent` the tools called in the last three turns (newest
    first), and `earlier_texts` those turns' messages.
    """
    usable = [name for name in index.documents if name in allowed]
    if len(allowed) <= OFFER_ALL_UP_TO:
        return _in_order_of(previous, _first([*usable, *sorted(allowed)], OFFER_ALL_UP_TO))
    allowed = frozenset(usable)
    previous = [name for name in previous if name in allowed]
    recent = [name for name in dict.fromkeys(recent) if name in allowed]
    pinned = [name for name in usable if index.documents[name].pinned]

    scores = index.scores(text, allowed)
    best = list(islice(scores, BEST))
    # The answer to a question of the model's, such as "A-1042", says nothing of the task.
    context = "\n".join(clip(earlier, EARLIER_CHARACTERS) for earlier in earlier_texts)
    earlier = index.scores(context, allowed, by_clause=False) if context else {}
    # Those already offered come first, so that an unchanged topic leaves the offer unchanged.
    candidates = dict.fromkeys([*previous, *scores, *usable]) if recent else {}
    siblings = [
        [
            name
            for name in candidates
            if index.documents[name].domain == domain and name not in recent
        ]
        for domain in dict.fromkeys(index.documents[name].domain for name in recent)
    ]

    wanted = [
        *pinned,
        *_in_turns(best, recent, _domain_leaders(index, scores)),
        *_in_turns(
            islice(earlier, FOR_EARLIER_TEXTS), *(names[:FOR_RECENT_DOMAIN] for names in siblings)
        ),
        # New tools stand last in an offer, so those at its front are the ones to lose.
        *reversed(previous),
    ]
    chosen = _first(wanted, MOST_OFFERED)
    if len(chosen) < BEST:
        chosen = _first([*chosen, *usable], BEST)
    return _in_order_of(previous, chosen)


def add_found(offered: Sequence[str], found: Sequence[str], keep: Collection[str]) -> list[str]:
    """Add what `search_tools` found, best first. The last tools not in `keep` make the room."""
    spared = [name for name in offered if name in keep]
    return _in_order_of(offered, _first([*spared, *found, *offered], MOST_OFFERED))


def _domain_leaders(index: Index, scores: Mapping[str, float]) -> list[str]:
    """The best tool of each domain that the message touches."""
    enough = DOMAIN_SHARE * next(iter(scores.values()), 0)
    leaders: dict[str, str] = {}
    for name, score in scores.items():
        if score < enough or len(leaders) == MOST_DOMAINS:
            break
        leaders.setdefault(index.documents[name].domain, name)
    return list(leaders.values())


def _in_turns(*lists: Iterable[str]) -> list[str]:
    """One from each in turn, so that when room runs out each keeps its best."""
    return [name for names in zip_longest(*lists) for name in names if name is not None]


def _first(names: Sequence[str], count: int) -> list[str]:
    return list(dict.fromkeys(names))[:count]


def _in_order_of(previous: Sequence[str], chosen: Sequence[str]) -> list[str]:
    return [name for name in dict.fromkeys([*previous, *chosen]) if name in chosen]
