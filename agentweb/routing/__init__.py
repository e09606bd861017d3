"""Ranks tools for a conversation. It knows nothing of Django, users or grants."""

from .documents import ToolDocument
from .embedders import Embedder, open_embedder
from .index import Index, Match
from .offer import BEST, MOST_OFFERED, OFFER_ALL_UP_TO, add_found, choose_tools

__all__ = [
    "BEST",
    "MOST_OFFERED",
    "OFFER_ALL_UP_TO",
    "Embedder",
    "Index",
    "Match",
    "ToolDocument",
    "add_found",
    "choose_tools",
    "open_embedder",
]
