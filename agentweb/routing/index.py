"""Ranks a catalogue's tools for a message."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from .documents import ToolDocument
from .embedders import Embedder
from .text import clip, terms


@dataclass(frozen=True)
class Match:
    name: str
    score: float
    reasons: tuple[str, ...] = ()


class Index:
    def __init__(
        self,
        documents: Iterable[ToolDocument],
        *,
        past_queries: Mapping[str, Sequence[str]] = {},
        embedder: Embedder | None = None,
    ) -> None:
        from .lexical import Lexical
        from .semantic import Semantic

        self.documents = {document.name: document for document in documents}
        self.embedding_error = ""
        tools = list(self.documents.values())
        self._lexical = Lexical(tools, past_queries)
        self._semantic = None
        if embedder and tools:
            try:
                self._semantic = Semantic(tools, past_queries, embedder)
            except Exception as error:
                self.embedding_error = f"{embedder.name}: {error}"

    def rank(
        self,
        text: str,
        allowed: frozenset[str] | None = None,
        limit: int = 10,
        *,
        explain: bool = False,
    ) -> list[Match]:
        scores = self._lexical.scores(terms(clip(text)))
        scores = 0.5 * scores / (scores.max(initial=0) + 10)
        if self._semantic:
            try:
                scores += self._semantic.scores([clip(text)])[0]
            except Exception as error:
                self.embedding_error = str(error)
        ranked = sorted(zip(self.documents, scores.tolist(), strict=True), key=lambda p: -p[1])
        return [Match(*pair) for pair in ranked if allowed is None or pair[0] in allowed][:limit]
