"""Scores routing on labelled messages, none of which it may have learned from."""

from collections.abc import Mapping, Sequence
from itertools import chain

from agentweb.engine import ranking
from agentweb.policy.catalogue import Catalogue
from agentweb.routing import Index
from agentweb.routing.evaluate import Evaluation, LabelledQuery, evaluate

MOST_FOLDS = 10


def corrected_messages() -> list[LabelledQuery]:
    tools: dict[str, dict[str, None]] = {}
    for text, tool in ranking.corrections():
        tools.setdefault(text, {})[tool] = None
    return [LabelledQuery(text, tuple(names)) for text, names in tools.items()]


def evaluate_routing(
    catalogue: Catalogue, cases: Sequence[LabelledQuery], allowed: frozenset[str], limit: int
) -> Evaluation:
    """Cases that routing has learned from are held out in folds, each scored without itself."""
    past = ranking.past_queries()
    learned = set(map(_as_learned, chain(*past.values())))
    texts = [text for text in dict.fromkeys(_as_learned(c.query) for c in cases) if text in learned]
    fold_of = {text: number % MOST_FOLDS for number, text in enumerate(texts)}
    folds: dict[int, list[LabelledQuery]] = {}
    for case in cases:
        folds.setdefault(fold_of.get(_as_learned(case.query), -1), []).append(case)

    scores = [
        evaluate(_index_without(fold, catalogue, past), fold, allowed=allowed, limit=limit)
        for fold in folds.values()
    ]
    misses = sorted(chain(*(each.misses for each in scores)), key=lambda miss: miss.case.line)
    unknown = {name for each in scores for name in each.unknown_tools}
    return Evaluation(len(cases), tuple(misses), tuple(sorted(unknown)))


def _index_without(
    cases: Sequence[LabelledQuery], catalogue: Catalogue, past: Mapping[str, Sequence[str]]
) -> Index:
    held_out = {_as_learned(case.query) for case in cases}
    kept = {
        tool: [text for text in texts if _as_learned(text) not in held_out]
        for tool, texts in past.items()
    }
    return ranking.build_index(catalogue, kept, ranking.embedder())


def _as_learned(text: str) -> str:
    return " ".join(text[: ranking.LONGEST_QUERY].casefold().split())
