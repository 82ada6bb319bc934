"""Keeps each file's facts in the catalog. They are extracted when a question needs them, or in idle time."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from indexer.common.batching import batches
from indexer.common.worker import WorkerDied
from indexer.common.worker_pool import WorkerPool
from indexer.store.catalog import Catalog
from indexer.store.catalog_writer import CatalogWriter

# Raise it when the same text would give other facts. They are then extracted again.
FACTS_VERSION = "7"
_FILES_PER_BATCH = 50  # Starting another worker costs about as much as this many files.
_LARGEST_BACKLOG = 50_000_000  # Characters. A larger repository is only read where questions lead.


class Source(NamedTuple):
    language: str
    text: str  # For a notebook, its code cells one after another.


class _Extracted(NamedTuple):
    revision: int  # Of the catalog that the files were read from.
    facts: dict[int, bytes]


class FactCache:
    """The writer's side. Facts are encoded here, and are empty for a file that ends the parser."""

    def __init__(self, catalog: CatalogWriter, extractors: WorkerPool) -> None:
        self.extractors = extractors
        self.unsaved: deque[_Extracted] = deque()  # Readers add to it.
        self.is_wanted: Callable[[str], bool] | None = None  # Readers set it, to have a backlog planned.
        self._catalog = catalog
        self._idle_thread = ThreadPoolExecutor(1)
        self._backlog: list[int] | None = None
        self._running: Future[None] | None = None
        if catalog.meta("facts") != FACTS_VERSION:
            catalog.forget_facts()
            catalog.set_meta("facts", FACTS_VERSION)
            catalog.commit()

    def save(self) -> None:
        """Store what has been extracted, unless its file has changed since."""
        while self.unsaved:
            revision, facts = self.unsaved.popleft()
            current = [file for file in facts if self._catalog.is_unchanged(file, since=revision)]
            self._catalog.write_facts({file: facts[file] for file in current})
            self._catalog.commit()

    def prefetch_next_batch(self, call_again: Callable[[], object]) -> None:
        """Start the next batch, if the last one is done. This never waits for a worker."""
        if self._backlog is None and self.is_wanted:
            self._backlog = self._plan(self.is_wanted)
        if not self._backlog or (self._running and not self._running.done()):
            return
        files = self._backlog[-_FILES_PER_BATCH:]
        del self._backlog[-_FILES_PER_BATCH:]
        sources = [(file, _source(self._catalog, file)) for file in files if file in self._catalog.paths]
        revision = self._catalog.revision
        self._running = self._idle_thread.submit(
            lambda: self.unsaved.append(_Extracted(revision, self.extract_all(sources)))
        )
        self._running.add_done_callback(lambda _: call_again())

    def extract_all(self, sources: Sequence[tuple[int, Source]]) -> dict[int, bytes]:
        return {file: self.extract(source) for file, source in sources}

    def extract(self, source: Source) -> bytes:
        """A second try tells a file that ends the parser from a worker that had ended for another reason."""
        for _ in range(2):
            with suppress(WorkerDied):
                return bytes(self.extractors.call("encoded_facts", source.language, source.text))
        return b""

    def close(self) -> None:
        self._idle_thread.shutdown(wait=False)

    def _plan(self, is_wanted: Callable[[str], bool]) -> list[int]:
        rows = [
            self._catalog.files[self._catalog.paths[file]] for file in self._catalog.files_without_facts()
        ]
        wanted = [row for row in rows if is_wanted(row.path)]
        fits = sum(row.size for row in wanted) <= _LARGEST_BACKLOG
        return [row.id for row in wanted] if fits else []


class FactReader:
    """A request's side. It extracts what its catalog lacks, and leaves that for the writer to store."""

    def __init__(self, catalog: Catalog, cache: FactCache) -> None:
        self._catalog = catalog
        self._cache = cache

    def of_files(self, files: list[int]) -> dict[int, bytes]:
        facts = self._catalog.facts(files)
        missing = [(file, self.source(file)) for file in files if file not in facts]
        for extracted in self._cache.extractors.map(
            self._cache.extract_all, batches(missing, _FILES_PER_BATCH)
        ):
            self._cache.unsaved.append(_Extracted(self._catalog.revision, extracted))
            facts |= extracted
        return facts

    def of_source(self, source: Source) -> bytes:
        """The facts of a text that is not in the index, such as a file's last commit."""
        return self._cache.extract(source)

    def source(self, file: int) -> Source:
        return _source(self._catalog, file)

    def plan_backlog(self, is_wanted: Callable[[str], bool]) -> None:
        """Have every wanted path extracted in idle time, so that later questions wait for none."""
        self._cache.is_wanted = self._cache.is_wanted or is_wanted


def _source(catalog: Catalog, file: int) -> Source:
    language = catalog.files[catalog.paths[file]].language
    sections = catalog.sections(file).values()
    lines = [line for section in sections if section.language == language for line in section.lines]
    return Source(language, "\n".join(lines))
