"""BM25 over the weighted fields of each tool."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from .documents import ToolDocument, parameter_text
from .text import terms

SATURATION = 1.5
LENGTH_PENALTY = 0.4
PAST_WEIGHT = 0.5


def _fields(document: ToolDocument) -> list[tuple[str, float]]:
    """Each searched text with its weight. `avoid_when` is left out: its words would attract."""
    return [
        (document.name, 3.0),
        (document.keywords, 3.0),
        (document.domain, 1.0),
        (document.description, 1.0),
        (document.use_when, 1.0),
        (" ".join(document.examples), 1.0),
        (parameter_text(document), 0.7),
    ]


def own_terms(document: ToolDocument) -> set[str]:
    """The terms of the catalogue's own text, which anyone who sees the tool may be shown."""
    return {term for text, _ in _fields(document) for term in terms(text)}


class _Postings:
    """A sparse matrix of rows by terms, stored term after term."""

    def __init__(self, counts: Sequence[Mapping[str, float]]) -> None:
        self.size = len(counts)
        self._ids: dict[str, int] = {}
        ids = np.array([self._ids.setdefault(t, len(self._ids)) for c in counts for t in c], int)
        order = ids.argsort(kind="stable")
        self.rows = np.repeat(np.arange(self.size), np.array([len(c) for c in counts], int))[order]
        self.values = np.array([count for c in counts for count in c.values()], float)[order]
        spread = np.bincount(ids)
        self.rows_with_term = spread[ids[order]]
        self._starts = [0, *spread.cumsum().tolist()]

    def add_up(self, query: Iterable[str], values: np.ndarray) -> np.ndarray:
        """Each row's sum of `values` over the terms of the query."""
        ids = [self._ids[term] for term in dict.fromkeys(query) if term in self._ids]
        if not ids:
            return np.zeros(self.size)
        spans = [slice(self._starts[id_], self._starts[id_ + 1]) for id_ in ids]
        rows = np.concatenate([self.rows[span] for span in spans])
        return np.bincount(rows, np.concatenate([values[span] for span in spans]), self.size)


class Lexical:
    def __init__(
        self, documents: Sequence[ToolDocument], past_queries: Mapping[str, Sequence[str]]
    ) -> None:
        counts: list[dict[str, float]] = []
        for document in documents:
            weighted: dict[str, float] = {}
            counts.append(weighted)
            past = " ".join(past_queries.get(document.name, ()))
            for text, weight in [*_fields(document), (past, PAST_WEIGHT)]:
                for term, count in Counter(terms(text)).items():
                    weighted[term] = weighted.get(term, 0) + weight * count

        self._postings = postings = _Postings(counts)
        lengths = np.bincount(postings.rows, postings.values, postings.size)
        relative = lengths[postings.rows] / (lengths.mean() if lengths.any() else 1)
        damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * relative)
        rarity = np.log((postings.size + 1) / (postings.rows_with_term + 0.5))
        self._weights = rarity * postings.values * (SATURATION + 1) / (postings.values + damping)

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        """A row for each text, a column for each tool."""
        return np.array([self._postings.add_up(terms(text), self._weights) for text in texts])


def word_similarities(texts: Sequence[str]) -> Iterator[np.ndarray]:
    """For each text, its cosine with every text by shared terms. Rare terms count for more."""
    sets = [dict.fromkeys(terms(text), 1.0) for text in texts]
    postings = _Postings(sets)
    squares = (1 + np.log((len(texts) + 1) / (postings.rows_with_term + 1))) ** 2
    norms = np.sqrt(np.bincount(postings.rows, squares, len(texts))).clip(1e-9)
    for own, norm in zip(sets, norms, strict=True):
        yield postings.add_up(own, squares) / (norms * norm)
