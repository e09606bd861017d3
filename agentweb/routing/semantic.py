"""Similarity of meaning between a message and each tool."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from .documents import ToolDocument, parameter_text
from .embedders import DOCUMENT_TIMEOUT, Embedder
from .text import clip, latin_part, split_identifiers

MOST_CHARACTERS = 500
MOST_CLAUSE_CHARACTERS = 160
NAME_WEIGHT = 0.55
EXAMPLE_WEIGHT = 0.3
MOST_EXAMPLES_WEIGHT = 2.0


def _views(document: ToolDocument, past: Sequence[str]) -> list[tuple[str, float]]:
    """The texts whose weighted mean is a tool's vector."""
    name = split_identifiers(document.name)
    summary = f"{name}: {document.description}"
    parameters = parameter_text(document)
    examples = [*document.examples, *past]
    # Bounded, so that a much used tool still answers to its description.
    example_weight = min(EXAMPLE_WEIGHT, MOST_EXAMPLES_WEIGHT / max(len(examples), 1))
    return [
        (name, NAME_WEIGHT),
        (summary, 1.0),
        (parameters and f"{summary} {parameters}", 1.0),
        (document.use_when, 0.5),
        (document.keywords, 0.5),
        *((example, example_weight) for example in examples),
    ]


class Semantic:
    def __init__(
        self,
        documents: Sequence[ToolDocument],
        past_queries: Mapping[str, Sequence[str]],
        embedder: Embedder,
    ) -> None:
        self._embedder = embedder
        # With every document cached, a fault or a slow start would wait for the first message.
        self._width = embedder.embed(["ready"], DOCUMENT_TIMEOUT).shape[1]
        views = [
            (row, readable, weight)
            for row, document in enumerate(documents)
            for text, weight in _views(document, past_queries.get(document.name, ()))
            if (readable := self._readable(clip(text[:MOST_CHARACTERS]))[0])
        ]
        sums = np.zeros((len(documents), self._width), np.float32)
        vectors = embedder.embed_documents([text for _, text, _ in views])
        for (row, _, weight), vector in zip(views, vectors, strict=True):
            sums[row] += weight * vector
        self._vectors = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9)

    def _readable(self, text: str) -> tuple[str, float]:
        """What the model can read of a text, and what share of the text that is."""
        text, share = latin_part(text) if self._embedder.latin_only else (text.strip(), 1.0)
        return (text, share) if text and share else ("", 0.0)

    def scores(self, message: str, clauses: Sequence[str]) -> np.ndarray:
        """A row of cosines for the message and each clause, less where little could be read."""
        texts = [
            clip(message, MOST_CHARACTERS),
            *(clip(c, MOST_CLAUSE_CHARACTERS) for c in clauses),
        ]
        readable = [self._readable(text) for text in texts]
        queries = np.zeros((len(texts), self._width), np.float32)
        if rows := [row for row, (text, _) in enumerate(readable) if text]:
            queries[rows] = self._embedder.embed([readable[row][0] for row in rows])
        shares = np.array([[share] for _, share in readable])
        # Unlike `@`, einsum wakes no BLAS threads, which cost more than so small a product.
        return shares * np.einsum("qd,td->qt", queries, self._vectors)

    def similarities(self, texts: Sequence[str]) -> Iterator[np.ndarray]:
        """For each text, its cosine with every text; zero for those the model cannot read."""
        readable = [self._readable(clip(text)) for text in texts]
        vectors = np.zeros((len(texts), self._width), np.float32)
        if rows := [row for row, (_, share) in enumerate(readable) if share > 0.9]:
            vectors[rows] = self._embedder.embed_documents([readable[row][0] for row in rows])
        return (np.einsum("d,td->t", vector, vectors) for vector in vectors)
