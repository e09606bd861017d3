"""BM25 over the weighted fields of each tool."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from .documents import ToolDocument, parameter_text
from .text import terms

SATURATION = 1.5
LENGTH_PENALTY = 0.6
PAST_WEIGHT = 0.3


def _fields(document: ToolDocument) -> list[tuple[str, float]]:
    """Each searched text with its weight. `avoid_when` is left out: its words would attract."""
    return [
        (document.name, 2.0),
        (document.keywords, 2.0),
        (document.domain, 1.0),
        (document.description, 1.0),
        (document.use_when, 1.0),
        (" ".join(document.examples), 0.7),
        (parameter_text(document), 0.4),
    ]


def own_terms(document: ToolDocument) -> set[str]:
    """The terms of the catalogue's own text, which anyone who sees the tool may be shown."""
    return {term for text, _ in _fields(document) for term in terms(text)}


class Lexical:
    def __init__(
        self, documents: Sequence[ToolDocument], past_queries: Mapping[str, Sequence[str]]
    ) -> None:
        self._size = len(documents)
        counts: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        lengths = np.zeros(self._size)
        for row, document in enumerate(documents):
            past = " ".join(past_queries.get(document.name, ()))
            for text, weight in [*_fields(document), (past, PAST_WEIGHT)]:
                found = terms(text)
                lengths[row] += weight * len(found)
                for term in found:
                    counts[term][row] += weight

        average = lengths.mean() if lengths.any() else 1.0
        damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * lengths / average)
        self._postings: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        for term, by_row in counts.items():
            rows, count = np.array(list(by_row)), np.array(list(by_row.values()))
            rarity = math.log(1 + (self._size - len(rows) + 0.5) / (len(rows) + 0.5))
            self._postings[term] = rows, rarity * count * (SATURATION + 1) / (count + damping[rows])

    def scores(self, query: Iterable[str]) -> np.ndarray:
        hits = [self._postings[term] for term in dict.fromkeys(query) if term in self._postings]
        if not hits:
            return np.zeros(self._size)
        rows, weights = zip(*hits, strict=True)
        return np.bincount(np.concatenate(rows), np.concatenate(weights), self._size)
