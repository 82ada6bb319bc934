"""The two vector stores: embedded Chroma for one repository, and a Chroma server for a team."""

import json
import os
import shutil
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from heapq import nlargest
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import urlsplit

import chromadb
import numpy as np
from chromadb.config import Settings as ChromaSettings
from chromadb.errors import ChromaError
from filelock import FileLock

from indexer.common.batching import batches
from indexer.common.errors import CorruptStoreError, McError, first_line
from indexer.common.settings import IndexSettings
from indexer.common.text import digest
from indexer.embeddings.model import Vectors

_LOCAL_BATCH = 5000  # Chroma's limit is 5,461.
_LOCAL_MAX_IDS = 20_000  # In one query.
_SELF_TEST_SAMPLES = 64
_EXACT_SEARCH_FACTOR = 50  # Up to sqrt(this * all vectors), reading vectors beats a filtered graph search.
_OVERSAMPLING = 10  # Of the results, so that enough of them are within a large scope.
_EXTRA_DELETED_ALLOWED = 1000  # Beyond the number of live vectors, before the store is rebuilt.

_COLLECTION_PREFIX = "mc-"
_SERVER_BATCH = 300  # Chroma Cloud's quota of records in a write or a response.
_SERVER_MAX_IDS = 1000  # Its quota of ids in one query.
_MAX_SERVER_BATCHES_PER_SEARCH = 10  # A larger repository gets one batch of results, whatever the limit.
_MIN_OWN_SHARE = 0.8  # If fewer of the nearest vectors are this repository's, the search is filtered by id.
_SERVER_TIMEOUT = 10


class _LocalState(TypedDict):
    model: str
    deleted: int  # Vectors deleted since the collection was created.


class LocalChroma:
    """The state file is outside Chroma's folder, so that a missing folder is noticed."""

    def __init__(self, state_file: Path, model_identity: str, capacity: int) -> None:
        data_folder = state_file.with_name("chroma")
        # Two processes on one folder corrupt it, and a killed service's worker may still be running.
        self._folder_lock = FileLock(state_file.with_name("chroma.lock"), thread_local=False)
        self._folder_lock.acquire()
        self._state_file = state_file
        self._database = data_folder / "chroma.sqlite3"
        self._state = _LocalState(model=model_identity, deleted=0)
        had_vectors = state_file.exists()
        if had_vectors:
            self._state = json.loads(state_file.read_bytes())
        else:
            shutil.rmtree(data_folder, ignore_errors=True)
        if self._state["model"] != model_identity:
            raise CorruptStoreError("the embedding model changed")
        client = chromadb.PersistentClient(data_folder, ChromaSettings(anonymized_telemetry=False))
        self._collection = _open_collection(client, "chunks", ef_construction=64)
        # Chroma reads these when it loads the graph. Each sync writes every id, so a large store syncs
        # less often, at the cost of replaying more of its log on opening.
        scaled = {"sync_threshold": capacity // 20, "ef_search": min(capacity // 50, 1000)}
        self._collection.modify(configuration={"hnsw": scaled})
        self._remove_lock = threading.Lock()
        self.ids: set[str] = set()
        while page := self._collection.get(include=[], offset=len(self.ids), limit=_LOCAL_MAX_IDS)["ids"]:
            self.ids.update(page)
        if had_vectors and not self.ids:
            raise CorruptStoreError("Chroma's data is missing")
        self._self_test()

    def find_existing(self, card_ids: Collection[str]) -> set[str]:
        """Return the cards that already have a vector."""
        return self.ids.intersection(card_ids)

    def add(self, vectors: Mapping[str, Vectors]) -> None:
        for ids in batches(list(vectors), _LOCAL_BATCH):
            self._collection.add(ids=ids, embeddings=np.array([vectors[card] for card in ids]))
        self.ids.update(vectors)
        if not self._state_file.exists():
            self._save_state()

    def remove(self, card_ids: set[str]) -> bool:
        """Delete vectors, and return whether a rebuild is due. Chroma never reclaims their space."""
        with self._remove_lock:
            self.ids -= card_ids
            for ids in batches(list(card_ids), _LOCAL_BATCH):
                self._collection.delete(ids=ids)
        self._state["deleted"] += len(card_ids)
        self._save_state()
        return self._state["deleted"] > len(self.ids) + _EXTRA_DELETED_ALLOWED

    def verify(self) -> None:
        if self.ids and not self._database.exists():
            raise CorruptStoreError("Chroma's data is missing")

    def search(self, query: Vectors, limit: int, among: list[str] | None) -> dict[str, float]:
        if among is None:
            nearest = _nearest(self._collection, query, limit, None)
            # The graph can leave near-duplicates unreachable, which shows when all vectors are asked for.
            unreached = list(self.ids.difference(nearest)) if len(self.ids) <= limit else []
            return nearest | self._search_exactly(query, limit, unreached)
        if len(among) ** 2 <= _EXACT_SEARCH_FACTOR * len(self.ids):
            return self._search_exactly(query, limit, among)
        if len(among) > _LOCAL_MAX_IDS:
            nearest = _nearest(self._collection, query, min(_OVERSAMPLING * limit, _LOCAL_MAX_IDS), None)
            if len(found := nearest.keys() & among) >= limit:
                return {card: nearest[card] for card in found}
        try:
            return self._search_among(query, limit, among)
        except ChromaError:  # An unknown id raises, and one may have been removed during the search.
            with self._remove_lock:
                return self._search_among(query, limit, among)

    def _search_exactly(self, query: Vectors, limit: int, card_ids: list[str]) -> dict[str, float]:
        if not (ids := list(self.ids.intersection(card_ids))):
            return {}
        stored = self._collection.get(ids, include=["embeddings"])
        similarities = zip(stored["ids"], (float(row @ query) for row in stored["embeddings"]), strict=True)
        return dict(nlargest(limit, similarities, key=lambda item: item[1]))

    def _search_among(self, query: Vectors, limit: int, card_ids: list[str]) -> dict[str, float]:
        similarities: dict[str, float] = {}
        for ids in batches([card for card in card_ids if card in self.ids], _LOCAL_MAX_IDS):
            similarities |= _nearest(self._collection, query, limit, ids)
        return similarities

    def _self_test(self) -> None:
        """Check that sample vectors find themselves. Chroma can lose its graph and still count correctly."""
        sample = sorted(self.ids)[:: max(len(self.ids) // _SELF_TEST_SAMPLES, 1)]
        if not sample:
            return
        stored = self._collection.get(ids=sample, include=["embeddings"])["embeddings"]
        if len(stored) != len(sample) or not np.allclose(np.linalg.norm(stored, axis=1), 1, atol=0.01):
            raise CorruptStoreError("Chroma has lost vectors")
        distances = self._collection.query(stored, n_results=1, include=["distances"])["distances"]
        if sum(1 for nearest in distances if nearest and nearest[0] < 0.001) < 0.9 * len(sample):
            raise CorruptStoreError("Chroma cannot find its own vectors")

    def _save_state(self) -> None:
        if not self.ids:
            self._state_file.unlink(missing_ok=True)
            return
        temporary = self._state_file.with_suffix(".tmp")  # No fsync, as a search after a save waits for this.
        temporary.write_text(json.dumps(self._state))
        temporary.replace(self._state_file)


class SharedChroma:
    """One collection for each model. A client only adds to it, and searches only its own cards.

    The server receives vectors and hashes, and never any text.
    """

    def __init__(
        self, state_file: Path, settings: IndexSettings, model_identity: str, wanted: Collection[str]
    ) -> None:
        self._client = _connect(settings)
        self._name = _COLLECTION_PREFIX + digest(model_identity.encode())
        collection = _open_collection(self._client, self._name)
        self._collection = self._client.wrap(collection)
        self._generation = (collection.id, collection.metadata)  # Pruning changes this.
        self.ids: set[str] = set()
        self._state_file = state_file
        self.find_existing(wanted)

    def find_existing(self, card_ids: Collection[str]) -> set[str]:
        """Return the cards that any client has already given a vector, and add them to `ids`."""
        existing = {
            card
            for ids in batches(list(card_ids), _SERVER_BATCH)
            for card in self._collection.get(ids, include=[])["ids"]
        }
        self.ids |= existing
        if existing:
            self._state_file.touch()
        return existing

    def add(self, vectors: Mapping[str, Vectors]) -> None:
        for ids in batches(list(vectors), _SERVER_BATCH):
            rows = np.stack([vectors[card] for card in ids])
            self._collection.add(ids=ids, embeddings=rows, metadatas=[{"added": time.time()}] * len(ids))
        self.ids.update(vectors)

    def remove(self, card_ids: set[str]) -> bool:
        self.ids -= card_ids  # The vectors stay, because a teammate may still have that code.
        return False

    def verify(self) -> None:
        collection = _open_collection(self._client, self._name)
        if (collection.id, collection.metadata) != self._generation:
            raise CorruptStoreError("the Chroma server was pruned")

    def search(self, query: Vectors, limit: int, among: list[str] | None) -> dict[str, float]:
        if among is not None:
            return self._search_among(query, limit, among)
        if limit > _SERVER_BATCH and len(self.ids) <= _MAX_SERVER_BATCHES_PER_SEARCH * _SERVER_BATCH:
            return self._search_among(query, limit, list(self.ids))
        limit = min(limit, _SERVER_BATCH)
        unfiltered = _nearest(self._collection, query, limit, None)
        own = {card: similarity for card, similarity in unfiltered.items() if card in self.ids}
        if len(own) >= _MIN_OWN_SHARE * min(limit, len(self.ids)):
            return own
        return self._search_among(query, limit, list(self.ids))

    def _search_among(self, query: Vectors, limit: int, card_ids: list[str]) -> dict[str, float]:
        # If one response cannot hold `limit` results, each query names only as many cards as it can return.
        batch_size = _SERVER_MAX_IDS if limit <= _SERVER_BATCH else _SERVER_BATCH
        similarities: dict[str, float] = {}
        for ids in batches([card for card in card_ids if card in self.ids], batch_size):
            similarities |= _nearest(self._collection, query, min(limit, _SERVER_BATCH), ids)
        return similarities


class _ServerProxy:
    """Wraps Chroma's HTTP client or a collection, to add a timeout and to raise only `McError`."""

    _threads = ThreadPoolExecutor(16)  # Chroma's client has no timeout of its own.

    def __init__(self, url: str, target: Any) -> None:
        self._url = url
        self._target = target

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: object, **options: object) -> Any:
            try:
                future = self._threads.submit(getattr(self._target, name), *arguments, **options)
                return future.result(_SERVER_TIMEOUT)
            except Exception as error:
                raise McError(f"the Chroma server at {self._url} failed ({first_line(error)})") from None

        return call

    def wrap(self, target: Any) -> "_ServerProxy":
        return _ServerProxy(self._url, target)


def prune(settings: IndexSettings, days: int) -> int:
    """Delete the server's vectors that are over `days` old. Each client then restores those that it needs."""
    client = _connect(settings)
    cutoff = time.time() - days * 86400
    return sum(
        _prune_collection(client.wrap(collection), cutoff)
        for collection in client.list_collections()
        if collection.name.startswith(_COLLECTION_PREFIX)
    )


def _prune_collection(collection: _ServerProxy, cutoff: float) -> int:
    deleted = 0
    try:
        while ids := collection.get(where={"added": {"$lt": cutoff}}, include=[], limit=_SERVER_BATCH)["ids"]:
            collection.delete(ids=ids)
            deleted += len(ids)
    finally:
        if deleted:  # Clients notice the new metadata in `verify`.
            collection.modify(metadata={"pruned": time.time()})
    return deleted


def _connect(settings: IndexSettings) -> _ServerProxy:
    url = urlsplit(settings.chroma_url)
    token = os.environ.get("MC_CHROMA_TOKEN", "").strip()
    if url.scheme not in ("http", "https") or not url.hostname or url.username:
        raise McError(
            "`chroma_url` must look like https://chroma.example.com, with any token in MC_CHROMA_TOKEN"
        )
    library = _ServerProxy(url.geturl(), chromadb)
    client = library.HttpClient(
        host=settings.chroma_url.rstrip("/"),
        ssl=url.scheme == "https",
        headers={"Authorization": f"Bearer {token}", "X-Chroma-Token": token} if token else None,
        tenant=settings.chroma_tenant,
        database=settings.chroma_database,
        settings=ChromaSettings(anonymized_telemetry=False),
    )
    return library.wrap(client)


def _open_collection(client: Any, name: str, **hnsw: int) -> Any:
    configuration = {"hnsw": {"space": "cosine", "ef_search": 200, **hnsw}}
    return client.get_or_create_collection(name, configuration=configuration, embedding_function=None)


def _nearest(collection: Any, query: Vectors, limit: int, ids: Sequence[str] | None) -> dict[str, float]:
    """Return the similarity of the cards nearest to the query, among `ids` or among all."""
    response = collection.query(query_embeddings=[query], n_results=limit, ids=ids, include=["distances"])
    (cards,) = response["ids"]
    (distances,) = response["distances"]
    return {card: 1 - distance for card, distance in zip(cards, distances, strict=True)}
