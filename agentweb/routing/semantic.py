"""Similarity of meaning between a message and each tool."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from .documents import ToolDocument, parameter_text
from .embedders import DOCUMENT_TIMEOUT, Embedder
from .text import clip, latin_share, split_identifiers

MOST_CHARACTERS = 500
MOST_CLAUSE_CHARACTERS = 160
EXAMPLE_WEIGHT = 0.3
MOST_EXAMPLES_WEIGHT = 3.0
USUAL_SHARE = 0.7
CENTRE_SHARE = 0.5
PRIOR_TOOLS = 5  # a few tools say little about tools or messages in general
LEAST_TRUST = 0.15  # an English model still makes a little of other scripts


def _views(document: ToolDocument) -> list[tuple[str, float]]:
    """The texts that describe a tool, each with its weight."""
    name = split_identifiers(document.name)
    parameters = parameter_text(document)
    return [
        (name, 0.5),
        (document.description, 1.0),
        (parameters and f"{name}: {document.description} {parameters}", 1.5),
        (parameters, 0.8),
        (document.use_when, 0.5),
        (document.keywords, 0.5),
    ]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)


def _evened(vectors: np.ndarray) -> np.ndarray:
    """Lengthens the vectors near the catalogue's centre, and shortens those far from it.

    A broadly described tool is close to none of its many uses, so narrow ones would outrank it.
    """
    centre = CENTRE_SHARE * vectors.sum(axis=0) / (len(vectors) + PRIOR_TOOLS)
    distances = np.linalg.norm(vectors - centre, axis=1, keepdims=True).clip(1e-9)
    return vectors * (distances.mean() / distances)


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
        described = self._sums([_views(document) for document in documents])
        examples = [[*d.examples, *past_queries.get(d.name, ())] for d in documents]
        typical = self._sums([[(text, 1 / len(texts)) for text in texts] for texts in examples])
        counts = np.array([[len(texts)] for texts in examples], np.float32)
        # Bounded, so that a much used tool still answers to its description.
        weights = (EXAMPLE_WEIGHT * counts).clip(max=MOST_EXAMPLES_WEIGHT)
        # Examples bring a tool nearer to all messages, which would crowd out tools that have
        # few. So the usual message is taken from tools with many, and lent to the others.
        usual = typical.sum(axis=0) / (int(np.count_nonzero(counts)) + PRIOR_TOOLS)
        lent = USUAL_SHARE * (weights.mean() - weights) * usual
        self._vectors = _evened(_unit(described + weights * typical + lent))

    def _sums(self, weighted_texts: Sequence[Sequence[tuple[str, float]]]) -> np.ndarray:
        """For each tool, the weighted sum of its texts' vectors."""
        entries = [
            (row, clip(text[:MOST_CHARACTERS]), weight)
            for row, texts in enumerate(weighted_texts)
            for text, weight in texts
            if text.strip()
        ]
        sums = np.zeros((len(weighted_texts), self._width), np.float32)
        vectors = self._embedder.embed_documents([text for _, text, _ in entries])
        for (row, _, weight), vector in zip(entries, vectors, strict=True):
            sums[row] += weight * vector
        return sums

    def _understood(self, text: str) -> float:
        return latin_share(text) if self._embedder.latin_only else 1.0

    def scores(self, message: str, clauses: Sequence[str]) -> np.ndarray:
        """A row of similarities for the message, and one for each clause."""
        trust = max(self._understood(message), LEAST_TRUST)
        texts = [clip(message, MOST_CHARACTERS)]
        if trust > 0.5:
            texts += (clip(clause, MOST_CLAUSE_CHARACTERS) for clause in clauses)
        # Unlike `@`, einsum wakes no BLAS threads, which cost more than so small a product.
        cosines = np.einsum("qd,td->qt", self._embedder.embed(texts), self._vectors)
        return np.broadcast_to(trust * cosines, (1 + len(clauses), len(self._vectors)))

    def similarities(self, texts: Sequence[str]) -> Iterator[np.ndarray]:
        """For each text, its cosine with every text; zero for those the model cannot read."""
        vectors = np.zeros((len(texts), self._width), np.float32)
        rows = [
            row for row, text in enumerate(texts) if text.strip() and self._understood(text) > 0.9
        ]
        if rows:
            vectors[rows] = self._embedder.embed_documents(
                [clip(texts[row][:MOST_CHARACTERS]) for row in rows]
            )
        return (np.einsum("d,td->t", vector, vectors) for vector in vectors)
