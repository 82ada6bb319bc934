"""One repository's vectors, in embedded Chroma."""

import fcntl
import json
import shutil
import threading
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

import chromadb
import numpy as np
from chromadb.config import Settings
from chromadb.errors import ChromaError

from indexer.common.batching import batches
from indexer.common.errors import CorruptStoreError
from indexer.vectors.models import Vectors

_BATCH = 5000  # Chroma takes 5,461 at most.
_IDS_IN_A_QUERY = 20_000
_PROBES = 64
_SPARE_DEAD = 1000  # Deleted vectors that are tolerated beyond the number of live ones.


def open_collection(client: Any, name: str) -> Any:
    settings = {"hnsw": {"space": "cosine", "ef_search": 200}}
    return client.get_or_create_collection(name, configuration=settings, embedding_function=None)


def nearest(collection: Any, query: Vectors, limit: int, ids: Sequence[str] | None) -> dict[str, float]:
    """The similarity of the cards that are nearest to the query, among `ids` or all."""
    found = collection.query(query_embeddings=[query], n_results=limit, ids=ids, include=["distances"])
    (cards,) = found["ids"]
    (distances,) = found["distances"]
    return {card: 1 - distance for card, distance in zip(cards, distances, strict=True)}


class _State(TypedDict):
    model: str
    dead: int  # Vectors deleted since the collection was made.


class LocalChroma:
    def __init__(self, folder: Path, model_identity: str, erase: bool) -> None:
        # Two processes on one folder corrupt it, and a killed service's worker may not have ended yet.
        self._lock = (folder / "chroma.lock").open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self._state_file = folder / "chroma.json"  # Outside Chroma's folder, to notice when that is gone.
        self._database = folder / "chroma" / "chroma.sqlite3"
        if erase:
            self._state_file.unlink(missing_ok=True)
        filled = self._state_file.exists()
        self._state = _State(model=model_identity, dead=0)
        if filled:
            self._state = json.loads(self._state_file.read_bytes())
        else:
            shutil.rmtree(folder / "chroma", ignore_errors=True)
        if self._state["model"] != model_identity:
            raise CorruptStoreError("the embedding model changed")
        client = chromadb.PersistentClient(folder / "chroma", Settings(anonymized_telemetry=False))
        self._collection = open_collection(client, "chunks")
        self._removing = threading.Lock()
        self.ids: set[str] = set()
        while page := self._collection.get(include=[], offset=len(self.ids), limit=_IDS_IN_A_QUERY)["ids"]:
            self.ids.update(page)
        if filled and not self.ids:
            raise CorruptStoreError("Chroma's data is missing")
        self._probe()

    def adopt(self, card_ids: Collection[str]) -> set[str]:
        """The cards among these that already have a vector."""
        return self.ids.intersection(card_ids)

    def verify(self) -> None:
        if self.ids and not self._database.exists():
            raise CorruptStoreError("Chroma's data is missing")

    def add(self, vectors: Mapping[str, Vectors]) -> None:
        for ids in batches(list(vectors), _BATCH):
            self._collection.upsert(ids=ids, embeddings=np.stack([vectors[card] for card in ids]))
        self.ids.update(vectors)
        if not self._state_file.exists():
            self._save_state()

    def remove(self, card_ids: set[str]) -> bool:
        """Delete vectors, and return whether a rebuild is due: Chroma never reclaims their space."""
        with self._removing:
            self.ids -= card_ids
            for ids in batches(list(card_ids), _BATCH):
                self._collection.delete(ids=ids)
        self._state["dead"] += len(card_ids)
        self._save_state()
        return self._state["dead"] > len(self.ids) + _SPARE_DEAD

    def search(self, query: Vectors, limit: int, among: list[str] | None) -> dict[str, float]:
        if among is None:
            return nearest(self._collection, query, limit, None)
        try:
            return self._search_among(query, limit, among)
        except ChromaError:  # An unknown id raises, and one may have been removed under the search.
            with self._removing:
                return self._search_among(query, limit, among)

    def _search_among(self, query: Vectors, limit: int, among: list[str]) -> dict[str, float]:
        found: dict[str, float] = {}
        for ids in batches([card for card in among if card in self.ids], _IDS_IN_A_QUERY):
            found |= nearest(self._collection, query, limit, ids)
        return found

    def _probe(self) -> None:
        """Chroma can lose its graph and still count right, so check that vectors find themselves."""
        sample = sorted(self.ids)[:: max(len(self.ids) // _PROBES, 1)]
        if not sample:
            return
        stored = self._collection.get(ids=sample, include=["embeddings"])["embeddings"]
        if len(stored) != len(sample) or not np.allclose(np.linalg.norm(stored, axis=1), 1, atol=0.01):
            raise CorruptStoreError("Chroma has lost vectors")
        distances = self._collection.query(stored, n_results=1, include=["distances"])["distances"]
        if sum(1 for found in distances if found and found[0] < 0.001) < 0.9 * len(sample):
            raise CorruptStoreError("Chroma cannot find its own vectors")

    def _save_state(self) -> None:
        if not self.ids:
            self._state_file.unlink(missing_ok=True)
            return
        temporary = self._state_file.with_suffix(".tmp")
        temporary.write_text(json.dumps(self._state))
        temporary.replace(self._state_file)
