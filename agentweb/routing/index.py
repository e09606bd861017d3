"""Ranks a catalogue's tools for a message."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from .documents import ToolDocument
from .embedders import Embedder
from .text import clauses, clip, stem, words

if TYPE_CHECKING:
    import numpy as np

    from .semantic import Semantic

logger = logging.getLogger(__name__)
T = TypeVar("T")

BM25_WEIGHT = 0.8
BM25_DAMPING = 25.0  # keeps the best of several weak matches weak
CLAUSE_WEIGHT = 0.65
MOST_PAST_QUERIES = 20
MOST_PAST_CHARACTERS = 500
RETRY_SECONDS = 60.0


@dataclass(frozen=True)
class Match:
    name: str
    score: float
    reasons: tuple[str, ...] = ()


class Index:
    """A catalogue, ready to rank. Build one when the catalogue changes; threads may share it.

    Of each tool's `past_queries` the first twenty count, so put corrections and the newest first.
    While the embedder fails, `embedding_error` says why and ranking goes on by BM25.
    """

    def __init__(
        self,
        documents: Iterable[ToolDocument],
        *,
        past_queries: Mapping[str, Sequence[str]] = {},
        embedder: Embedder | None = None,
    ) -> None:
        from .lexical import Lexical

        self.documents = {document.name: document for document in documents}
        self.embedding_error = ""
        self._names = list(self.documents)
        self._past = {
            name: [clip(text, MOST_PAST_CHARACTERS) for text in texts[:MOST_PAST_QUERIES]]
            for name, texts in past_queries.items()
        }
        self._lexical = Lexical(list(self.documents.values()), self._past)
        self._embedder = embedder
        self._semantic: Semantic | None = None
        self._failed_at = 0.0
        self._retrying = threading.Lock()
        self._embed_catalogue()

    def rank(
        self,
        text: str,
        allowed: frozenset[str] | None = None,
        limit: int = 10,
        *,
        explain: bool = False,
    ) -> list[Match]:
        """The best tools first. A tool that nothing in the text points to is left out."""
        scores, cosines = self._score(text, allowed)
        return [
            Match(name, score, self._reasons(name, text, cosines) if explain else ())
            for name, score in islice(scores.items(), limit)
        ]

    def scores(
        self, text: str, allowed: frozenset[str] | None = None, *, by_clause: bool = True
    ) -> dict[str, float]:
        """The whole ranking, best first. Without `by_clause` it is coarser and cheaper."""
        return self._score(text, allowed, by_clause)[0]

    def description_similarities(self) -> Iterator[np.ndarray] | None:
        """For each tool, the cosine of its description with every tool's, given embeddings."""
        texts = [document.description for document in self.documents.values()]
        return self._by_meaning(lambda semantic: semantic.similarities(texts))

    def _score(
        self, text: str, allowed: frozenset[str] | None, by_clause: bool = True
    ) -> tuple[dict[str, float], np.ndarray | None]:
        import numpy as np

        text = clip(text)
        parts = clauses(text) if by_clause else []
        mask = np.array([allowed is None or name in allowed for name in self._names], bool)
        bm25 = self._lexical.scores([text, *parts]) * mask
        fused = BM25_WEIGHT * bm25 / (bm25.max(axis=1, keepdims=True, initial=0) + BM25_DAMPING)
        # "Yes, please" is near some tools too, but only by chance.
        meaningful = bool(parts or words(text))
        cosines = self._by_meaning(lambda s: s.scores(text, parts)) if meaningful else None
        if cosines is not None:
            fused += cosines * mask
        # A tool that suits one clause is not buried under those that suit the rest.
        total = (1 - CLAUSE_WEIGHT) * fused[0] + CLAUSE_WEIGHT * fused.max(axis=0)
        rows = (-total).argsort(kind="stable")[: np.count_nonzero(total > 0)]
        names = [self._names[row] for row in rows.tolist()]
        return dict(zip(names, total[rows].tolist(), strict=True)), cosines

    def _reasons(self, name: str, text: str, cosines: np.ndarray | None) -> tuple[str, ...]:
        from .lexical import own_terms

        reasons = []
        # Naming a word that only a past query holds would show what another user wrote.
        known = own_terms(self.documents[name])
        if matched := [word for word in dict.fromkeys(words(clip(text))) if stem(word) in known]:
            reasons.append(f"words: {', '.join(matched)}")
        if cosines is not None:
            reasons.append(f"similarity: {cosines[:, self._names.index(name)].max():.2f}")
        if past := self._past.get(name):
            reasons.append(f"past messages learned from: {len(past)}")
        return tuple(reasons)

    def _by_meaning(self, ask: Callable[[Semantic], T]) -> T | None:
        if semantic := self._semantic:
            try:
                return ask(semantic)
            except Exception as error:
                self._give_up(error)
        elif (
            self.embedding_error
            and time.monotonic() - self._failed_at >= RETRY_SECONDS
            and self._retrying.acquire(blocking=False)
        ):
            # In the background: no message should wait for a download or a dead endpoint.
            threading.Thread(target=self._retry, name="embeddings", daemon=True).start()
        return None

    def _retry(self) -> None:
        self._embed_catalogue()
        self._retrying.release()

    def _embed_catalogue(self) -> None:
        from .semantic import Semantic

        if self._embedder and self.documents:
            try:
                semantic = Semantic(list(self.documents.values()), self._past, self._embedder)
            except Exception as error:
                self._give_up(error)
            else:
                self.embedding_error, self._semantic = "", semantic

    def _give_up(self, error: Exception) -> None:
        assert self._embedder
        self._semantic, self._failed_at = None, time.monotonic()
        self.embedding_error = f"{self._embedder.name}: {str(error) or type(error).__name__}"
        logger.warning("Routing goes on by BM25 alone. %s", self.embedding_error)
