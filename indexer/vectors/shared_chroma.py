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

from indexer.base.errors import DamagedStore, McError, first_line
from indexer.base.settings import IndexSettings
from indexer.base.text import digest
from indexer.vectors.chroma import batches, nearest, open_collection
from indexer.vectors.models import Vectors

_PREFIX = "mc-"
_BATCH = 300  # Within the limits of hosted Chroma too.
_IDS_IN_A_QUERY = 20_000
_PATIENCE = 10  # Seconds for each request.


class _Remote:
    """Chroma's client, or one of its collections, with a time limit and one kind of error."""

    _threads = ThreadPoolExecutor(4)  # The client itself would wait forever.

    def __init__(self, where: str, target: Any) -> None:
        self._where, self._target = where, target

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: object, **options: object) -> Any:
            try:
                return self._threads.submit(getattr(self._target, name), *arguments, **options).result(
                    _PATIENCE
                )
            except Exception as error:
                raise McError(f"the Chroma server at {self._where} failed ({first_line(error)})") from None

        return call

    def wrap(self, target: Any) -> "_Remote":
        return _Remote(self._where, target)


def _connect(settings: IndexSettings) -> _Remote:
    url, token = urlsplit(settings.chroma_url), os.environ.get("MC_CHROMA_TOKEN", "").strip()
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
        self._client, self._name = _connect(settings), _PREFIX + digest(model_identity.encode())
        collection = open_collection(self._client, self._name)
        self._collection, self._generation = (
            self._client.wrap(collection),
            (collection.id, collection.metadata),
        )
        self.ids: set[str] = set()
        self.adopt(wanted)
        if self.ids:
            (folder / "chroma.shared").touch()

    def adopt(self, card_ids: Collection[str]) -> set[str]:
        """Those that someone has already put on the server."""
        found = {
            card
            for ids in batches(list(card_ids), _BATCH)
            for card in self._collection.get(ids, include=[])["ids"]
        }
        self.ids |= found
        return found

    def add(self, vectors: Mapping[str, Vectors]) -> None:
        for ids in batches(list(vectors), _BATCH):
            rows, dates = np.stack([vectors[card] for card in ids]), [{"added": time.time()}] * len(ids)
            self._collection.add(ids=ids, embeddings=rows, metadatas=dates)
        self.ids.update(vectors)

    def remove(self, card_ids: set[str]) -> bool:
        self.ids -= card_ids  # Someone else's tree may still hold that code.
        return False

    def verify(self) -> None:
        collection = open_collection(self._client, self._name)
        if (collection.id, collection.metadata) != self._generation:
            raise DamagedStore("the server's were pruned")

    def search(self, query: Vectors, limit: int, among: list[str] | None) -> dict[str, float]:
        if among is None:
            found = {
                card: score
                for card, score in nearest(self._collection, query, limit, None).items()
                if card in self.ids
            }
            if len(found) >= 0.8 * min(limit, len(self.ids)):  # Else other trees crowd this one out.
                return found
        found = {}
        for ids in batches(
            [card for card in (self.ids if among is None else among) if card in self.ids], _IDS_IN_A_QUERY
        ):
            found |= nearest(self._collection, query, limit, ids)
        return found


def prune(settings: IndexSettings, days: int) -> int:
    """Delete what was added over `days` ago. Each client then puts back what it still needs."""
    client, deleted = _connect(settings), 0
    old = {"added": {"$lt": time.time() - days * 86400}}
    for listed in client.list_collections():
        collection, before = client.wrap(listed), deleted
        try:
            while listed.name.startswith(_PREFIX) and (
                ids := collection.get(where=old, include=[], limit=_BATCH)["ids"]
            ):
                collection.delete(ids=ids)
                deleted += len(ids)
        finally:
            if deleted > before:
                collection.modify(metadata={"pruned": time.time()})
    return deleted
