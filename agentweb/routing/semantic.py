"""Similarity of meaning between a message and each tool."""

from collections.abc import Mapping, Sequence

import numpy as np

from .documents import ToolDocument
from .embedders import Embedder
from .text import split_identifiers


class Semantic:
    def __init__(
        self,
        documents: Sequence[ToolDocument],
        past_queries: Mapping[str, Sequence[str]],
        embedder: Embedder,
    ) -> None:
        self._embedder = embedder
        self._vectors = embedder.embed_documents(
            [f"{split_identifiers(d.name)}: {d.description} {d.use_when}" for d in documents]
        )

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        return self._embedder.embed(texts) @ self._vectors.T
