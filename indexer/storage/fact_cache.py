"""Caches the reference graph's encoded facts in the catalog. They are extracted on demand, or when idle."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from indexer.common.batching import batches
from indexer.common.text import split_lines
from indexer.common.workers import WorkerDied, WorkerPool
from indexer.files.content import Section
from indexer.storage.catalog import Catalog, CatalogWriter, SectionRow

_FILES_PER_BATCH = 50  # Starting another worker costs about as much as extracting this many files.
_MAX_PREFETCH_CHARS = 50_000_000  # A larger repository is only extracted on demand.


class SourceText(NamedTuple):
    language: str
    text: str  # For a notebook, its code cells joined together.

    @classmethod
    def join(cls, language: str, sections: Iterable[Section | SectionRow]) -> "SourceText":
        texts = (section.text for section in sections if section.language == language)
        return cls(language, "\n".join(line for text in texts for line in split_lines(text)))


class FactCache:
    """The writer's side of the cache: it saves what readers extracted, and prefetches the rest."""

    def __init__(self, catalog: CatalogWriter, extractors: WorkerPool) -> None:
        self.extractors = extractors
        self.should_prefetch: Callable[[str], bool] | None = None  # A reader sets it to start prefetching.
        self._catalog = catalog
        self._unsaved: deque[tuple[int, dict[int, bytes]]] = deque()  # With the revision that was read.
        self._prefetch_thread = ThreadPoolExecutor(1)
        self._backlog: list[int] | None = None
        self._running: Future[dict[int, bytes]] | None = None

    def save(self) -> None:
        """Store the extracted facts of the files that have not changed since."""
        while self._unsaved:
            revision, facts = self._unsaved.popleft()
            current = [file for file in facts if self._catalog.is_unchanged(file, since=revision)]
            self._catalog.write_facts({file: facts[file] for file in current})
            self._catalog.commit()

    def prefetch_next_batch(self, on_done: Callable[[], object]) -> None:
        """Start extracting the next batch in the background, unless one is still running."""
        if self._backlog is None and self.should_prefetch:
            self._backlog = self._files_to_prefetch(self.should_prefetch)
        if not self._backlog or (self._running and not self._running.done()):
            return
        files = self._backlog[-_FILES_PER_BATCH:]
        del self._backlog[-_FILES_PER_BATCH:]
        sources = [(file, _read_source(self._catalog, file)) for file in files if file in self._catalog.paths]
        self._running = self._prefetch_thread.submit(self.extract_all, self._catalog.revision, sources)
        self._running.add_done_callback(lambda _: on_done())

    def extract_all(self, revision: int, sources: Sequence[tuple[int, SourceText]]) -> dict[int, bytes]:
        """Extract the facts of files as they were at a revision, and queue them for `save`."""
        facts = {file: self.extract(source) for file, source in sources}
        self._unsaved.append((revision, facts))
        return facts

    def extract(self, source: SourceText) -> bytes:
        """Return a text's encoded facts, or empty bytes if it crashes the parser."""
        for _ in range(2):  # The first worker may have died for another reason.
            with suppress(WorkerDied):
                return bytes(self.extractors.call("extract_facts", source.language, source.text))
        return b""

    def close(self) -> None:
        self._prefetch_thread.shutdown(wait=False)

    def _files_to_prefetch(self, should_prefetch: Callable[[str], bool]) -> list[int]:
        paths = [self._catalog.paths[file] for file in self._catalog.files_without_facts()]
        rows = [self._catalog.files[path] for path in paths if should_prefetch(path)]
        return [row.id for row in rows] if sum(row.size for row in rows) <= _MAX_PREFETCH_CHARS else []


class FactReader:
    """A request's side of the cache: it reads what is stored, and extracts the rest."""

    def __init__(self, catalog: Catalog, cache: FactCache) -> None:
        self._catalog = catalog
        self._cache = cache

    def load(self, files: list[int]) -> dict[int, bytes]:
        facts = self._catalog.facts(files)
        missing = [(file, _read_source(self._catalog, file)) for file in files if file not in facts]
        extract_all = partial(self._cache.extract_all, self._catalog.revision)
        for extracted in self._cache.extractors.map(extract_all, batches(missing, _FILES_PER_BATCH)):
            facts |= extracted
        return facts

    def extract(self, source: SourceText) -> bytes:
        """Extract the facts of a text that is not in the index, such as a file at an earlier commit."""
        return self._cache.extract(source)

    def source(self, path: str) -> SourceText:
        return _read_source(self._catalog, self._catalog.files[path].id)

    def start_prefetch(self, should_prefetch: Callable[[str], bool]) -> None:
        """Have the matching paths extracted when the service is idle, so that later requests need not wait."""
        self._cache.should_prefetch = self._cache.should_prefetch or should_prefetch


def _read_source(catalog: Catalog, file: int) -> SourceText:
    language = catalog.files[catalog.paths[file]].language
    return SourceText.join(language, catalog.sections(file).values())
