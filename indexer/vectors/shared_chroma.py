"""A team's vectors, on a Chroma server. It gets vectors and hashes, and never any text."""

import os
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import chromadb
import numpy as np
from chromadb.config import Settings as ChromaSettings

from indexer.common.batching import batches
from indexer.common.errors import CorruptStoreError, McError, first_line
from indexer.common.settings import IndexSettings
from indexer.common.text import digest
from indexer.vectors.chroma import nearest, open_collection
from indexer.vectors.models import Vectors

_PREFIX = "mc-"
# Chroma Cloud's quotas.
_BATCH = 300  # Records in a write, or in any answer.
_IDS_IN_A_QUERY = 1000
_FEW_BATCHES = 10  # A larger tree gets one answer's worth of vectors for a search, however many it wants.
_OWN_SHARE = 0.8  # With a smaller share of the nearest vectors its own, other trees crowd this one out.
_PATIENCE = 10  # Seconds for each request.


class _Remote:
    """Chroma's client, or one of its collections, with a time limit and one kind of error."""

    _threads = ThreadPoolExecutor(16)  # The client itself would wait forever.

    def __init__(self, where: str, target: Any) -> None:
        self._where = where
        self._target = target

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: object, **options: object) -> Any:
            try:
                future = self._threads.submit(getattr(self._target, name), *arguments, **options)
                return future.result(_PATIENCE)
            except Exception as error:
                raise McError(f"the Chroma server at {self._where} failed ({first_line(error)})") from None

        return call

    def wrap(self, target: Any) -> "_Remote":
        return _Remote(self._where, target)


def _connect(settings: IndexSettings) -> _Remote:
    url = urlsplit(settings.chroma_url)
    token = os.environ.get("MC_CHROMA_TOKEN", "").strip()
    if url.scheme not in ("http", "https") or not url.hostname or url.username:
        raise McError(
            "`chroma_url` must look like https://chroma.example.com, with any token in MC_CHROMA_TOKEN"
        )
    library = _Remote(url.geturl(), chromadb)
    client = library.HttpClient(
        host=settings.chroma_url.rstrip("/"),
        ssl=url.scheme == "https",
        headers={"Authorization": f"Bearer {token}", "X-Chroma-Token": token} if token else None,
        tenant=settings.chroma_tenant,
        database=settings.chroma_database,
        settings=ChromaSettings(anonymized_telemetry=False),
    )
    return library.wrap(client)


class SharedChroma:
    """One collection for each model. Clients only add to it, and search only their own ids in it."""

    def __init__(
        self, folder: Path, settings: IndexSettings, model_identity: str, wanted: Collection[str]
    ) -> None:
        self._client = _connect(settings)
        self._name = _PREFIX + digest(model_identity.encode())
        collection = open_collection(self._client, self._name)
        self._collection = self._client.wrap(collection)
        self._generation = (collection.id, collection.metadata)  # Pruning changes it.
        self.ids: set[str] = set()
        self.adopt(wanted)
        if self.ids:
            (folder / "chroma.shared").touch()

    def adopt(self, card_ids: Collection[str]) -> set[str]:
        """The cards among these whose vectors someone has already put on the server."""
        found = {
            card
            for ids in batches(list(card_ids), _BATCH)
            for card in self._collection.get(ids, include=[])["ids"]
        }
        self.ids |= found
        return found

    def add(self, vectors: Mapping[str, Vectors]) -> None:
        for ids in batches(list(vectors), _BATCH):
            rows = np.stack([vectors[card] for card in ids])
            dates = [{"added": time.time()}] * len(ids)
            self._collection.add(ids=ids, embeddings=rows, metadatas=dates)
        self.ids.update(vectors)

    def remove(self, card_ids: set[str]) -> bool:
        self.ids -= card_ids  # Someone else's tree may still hold that code.
        return False

    def verify(self) -> None:
        collection = open_collection(self._client, self._name)
        if (collection.id, collection.metadata) != self._generation:
            raise CorruptStoreError("the server's were pruned")

    def search(self, query: Vectors, limit: int, among: list[str] | None) -> dict[str, float]:
        if among is not None:
            return self._search_among(query, limit, among)
        if limit > _BATCH and len(self.ids) <= _FEW_BATCHES * _BATCH:
            return self._search_among(query, limit, list(self.ids))
        limit = min(limit, _BATCH)
        anyones = nearest(self._collection, query, limit, None)
        own = {card: score for card, score in anyones.items() if card in self.ids}
        if len(own) >= _OWN_SHARE * min(limit, len(self.ids)):
            return own
        return self._search_among(query, limit, list(self.ids))

    def _search_among(self, query: Vectors, limit: int, card_ids: list[str]) -> dict[str, float]:
        """For more results than one answer holds, each query names no more cards than it may return."""
        found: dict[str, float] = {}
        size = _IDS_IN_A_QUERY if limit <= _BATCH else _BATCH
        for ids in batches([card for card in card_ids if card in self.ids], size):
            found |= nearest(self._collection, query, min(limit, _BATCH), ids)
        return found


def prune(settings: IndexSettings, days: int) -> int:
    """Delete what was added over `days` ago. Each client then puts back what it still needs."""
    client = _connect(settings)
    cutoff = time.time() - days * 86400
    ours = [listed for listed in client.list_collections() if listed.name.startswith(_PREFIX)]
    return sum(_prune_collection(client.wrap(listed), cutoff) for listed in ours)


def _prune_collection(collection: _Remote, cutoff: float) -> int:
    deleted = 0
    try:
        while ids := collection.get(where={"added": {"$lt": cutoff}}, include=[], limit=_BATCH)["ids"]:
            collection.delete(ids=ids)
            deleted += len(ids)
    finally:
        if deleted:  # This tells the clients.
            collection.modify(metadata={"pruned": time.time()})
    return deleted
