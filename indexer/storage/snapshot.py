"""The index as one request sees it: unchanging, whatever is saved while the request runs."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

from indexer.common.errors import CorruptStoreError, McError, SkippedFileError
from indexer.common.text import digest
from indexer.embeddings.vector_index import VectorIndex
from indexer.files.content import read_indexable
from indexer.storage.catalog import Catalog
from indexer.storage.fact_cache import FactReader
from indexer.storage.history import CommitHistory
from indexer.storage.keywords import Keywords
from indexer.storage.records import ParseOptions
from indexer.storage.worker_pools import WorkerPools

Value = TypeVar("Value")


class RequestCancelled(McError):
    def __init__(self) -> None:
        super().__init__("The client has disconnected.")


@dataclass(eq=False)
class IndexSnapshot:
    """Used by one request at a time. The next request reuses it if no file has changed."""

    parse_options: ParseOptions
    catalog: Catalog
    keywords: Keywords
    facts: FactReader
    history: CommitHistory
    vectors: VectorIndex
    workers: WorkerPools
    folders: Collection[str] = ()
    pending_files: int = 0  # How many files a first build has not indexed yet.
    wait_for_vectors: bool = False  # Saved vectors exist, and are few enough to load quickly.
    cancelled: Event = field(default_factory=Event)  # Set when the request's client disconnects.
    cache: dict[object, Any] = field(default_factory=dict)

    @property
    def root(self) -> Path:
        return self.parse_options.root

    def cached(self, compute: Callable[["IndexSnapshot"], Value]) -> Value:
        """Return `compute(self)`, which is computed once for all requests that use this snapshot."""
        if compute not in self.cache:
            self.cache[compute] = compute(self)
        value: Value = self.cache[compute]
        return value

    def files_containing(self, text: str) -> set[int]:
        return self.catalog.files_containing(text, self.keywords.files.may_contain(text))

    def raise_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise RequestCancelled

    def verify(self) -> None:
        self.catalog.verify()
        verify_counts(self.catalog, self.keywords)

    def changed_on_disk(self, paths: Iterable[str]) -> list[str]:
        """Return the paths whose content differs from what was indexed. Some writes change no timestamp."""
        indexed = set(paths) & self.catalog.files.keys()
        return [path for path in indexed if self._digest_on_disk(path) != self.catalog.files[path].digest]

    def _digest_on_disk(self, path: str) -> str:
        try:
            return digest(read_indexable(self.root, path, self.parse_options.max_size))
        except SkippedFileError:
            return ""


def verify_counts(catalog: Catalog, keywords: Keywords) -> None:
    if (len(keywords.files), len(keywords.chunks)) != catalog.counts():
        raise CorruptStoreError("the keyword index does not match the catalog")
