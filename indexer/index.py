"""The index of one repository as a request sees it: at one moment, whatever is saved meanwhile."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

from indexer.common.errors import CorruptStoreError, McError, SkippedFileError
from indexer.common.text import digest
from indexer.files.content import read_indexable
from indexer.parsing.workers import Workers
from indexer.store.catalog import Catalog
from indexer.store.fact_cache import FactReader
from indexer.store.history import History
from indexer.store.keywords import Keywords
from indexer.store.records import ParseJob
from indexer.vectors.stage import VectorStage

Derived = TypeVar("Derived")


@dataclass(eq=False)
class Index:
    """One thread uses it at a time. If nothing has changed, the next request gets the same one."""

    job: ParseJob
    folders: Collection[str]
    catalog: Catalog
    keywords: Keywords
    facts: FactReader
    history: History
    vectors: VectorStage
    workers: Workers
    unread: int = 0  # Files that a first build has yet to read.
    waits_for_vectors: bool = False  # A small store of an earlier service is worth waiting for.
    abandoned: Event = field(default_factory=Event)  # Set once the request's client has left.
    derived: dict[object, Any] = field(default_factory=dict)

    @property
    def root(self) -> Path:
        return self.job.root

    def derive(self, make: Callable[["Index"], Derived]) -> Derived:
        """What `make` makes of this index. It is kept for the requests that follow."""
        if make not in self.derived:
            self.derived[make] = make(self)
        made: Derived = self.derived[make]
        return made

    def files_containing(self, text: str) -> set[int]:
        return self.catalog.files_containing(text, self.keywords.files.may_hold(text))

    def verify(self) -> None:
        self.catalog.verify()
        check_counts(self.catalog, self.keywords)

    def differing(self, paths: Iterable[str]) -> list[str]:
        """Those whose content is not what was indexed. Some writes leave no trace in a file's times."""
        indexed = set(paths) & self.catalog.files.keys()
        return [path for path in indexed if self._digest_on_disk(path) != self.catalog.files[path].digest]

    def _digest_on_disk(self, path: str) -> str:
        try:
            return digest(read_indexable(self.root, path, self.job.max_size))
        except SkippedFileError:
            return ""


def check_counts(catalog: Catalog, keywords: Keywords) -> None:
    if (len(keywords.files), len(keywords.chunks)) != catalog.counts():
        raise CorruptStoreError("the keyword index does not match the catalog")


def raise_if_abandoned(abandoned: Event) -> None:
    if abandoned.is_set():
        raise McError("The request's client has left.")
