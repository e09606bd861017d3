"""Vectors on disk, shared between processes."""

import sqlite3
import time
from collections.abc import Collection, Mapping
from pathlib import Path

KEPT_DAYS = 30


class VectorCache:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._today = int(time.time() // 86_400)
        self._db = sqlite3.connect(folder / "embeddings.sqlite3", timeout=30)
        self._db.execute(
            "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, used INTEGER, vector BLOB)"
        )

    def get(self, keys: Collection[bytes]) -> dict[bytes, bytes]:
        """Also drops what is long unused, so an erased message's vector does not stay for ever."""
        with self._db:
            self._db.executemany(
                "UPDATE vectors SET used = :today WHERE key = :key AND used < :today",
                ({"today": self._today, "key": key} for key in keys),
            )
            self._db.execute("DELETE FROM vectors WHERE used < ?", [self._today - KEPT_DAYS])
            select = "SELECT vector FROM vectors WHERE key = ?"
            return {key: vector for key in keys for (vector,) in self._db.execute(select, [key])}

    def put(self, vectors: Mapping[bytes, bytes]) -> None:
        with self._db:
            self._db.executemany(
                "INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)",
                ((key, self._today, vector) for key, vector in vectors.items()),
            )

    def close(self) -> None:
        self._db.close()
