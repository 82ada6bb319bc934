"""An LRU cache of vectors, keyed by model and card, that all of a user's repositories share."""

import hashlib
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from indexer.common.errors import CorruptStoreError
from indexer.embeddings.model import Vectors

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 1000000;
CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, used INT, vector BLOB);
CREATE INDEX IF NOT EXISTS vectors_by_use ON vectors (used);
"""


class VectorCache:
    def __init__(self, path: Path, megabytes: int, model_identity: str) -> None:
        self._path = path
        self._max_bytes = megabytes * 1_000_000
        self._model_identity = model_identity
        path.touch(mode=0o600)
        self._db = sqlite3.connect(path, timeout=30, check_same_thread=False)
        with self._transaction():
            self._db.executescript(_SCHEMA)

    def get(self, card_ids: Iterable[str]) -> dict[str, Vectors]:
        found = {}
        with self._transaction():
            for card_id in card_ids:
                query = "UPDATE vectors SET used = ? WHERE key = ? RETURNING vector"
                for (data,) in self._db.execute(query, (time.time_ns(), self._key(card_id))).fetchall():
                    found[card_id] = np.frombuffer(data, np.float16).astype(np.float32)
        # A damaged page of zeros can look like a valid row. Every real vector has length 1.
        return {card_id: vector for card_id, vector in found.items() if abs(vector @ vector - 1) < 0.01}

    def put(self, vectors: Mapping[str, Vectors]) -> None:
        now = time.time_ns()
        rows = [(self._key(card), now, row.astype(np.float16).tobytes()) for card, row in vectors.items()]
        with self._transaction():
            self._db.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            evict = "DELETE FROM vectors WHERE rowid IN (SELECT rowid FROM vectors ORDER BY used LIMIT 100)"
            while self._used_bytes() > self._max_bytes and self._db.execute(evict).rowcount:
                pass

    def _key(self, card_id: str) -> bytes:
        return hashlib.sha256(f"{self._model_identity} {card_id}".encode()).digest()[:16]

    def _used_bytes(self) -> int:
        """Count the bytes in use. The file itself never shrinks."""
        return (self._pragma("page_count") - self._pragma("freelist_count")) * self._pragma("page_size")

    def _pragma(self, name: str) -> int:
        (value,) = self._db.execute(f"PRAGMA {name}").fetchone()
        return int(value)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._db:
                yield
        except sqlite3.OperationalError:  # Busy or out of space, which deleting the cache would not fix.
            raise
        except sqlite3.DatabaseError:
            for file in self._path.parent.glob(f"{self._path.name}*"):
                file.unlink(missing_ok=True)
            raise CorruptStoreError("the vector cache is damaged") from None
