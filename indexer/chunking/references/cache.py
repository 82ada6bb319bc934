"""Keeps each file's facts in the catalog. They are extracted when a question needs them, or in idle time."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from indexer.base.worker import Worker, WorkerDied, usable_cores
from indexer.store.catalog import Catalog

# Raise it when the same text would give other facts. They are then extracted again.
FACTS_VERSION = "7"
_EXTRACTION = "indexer.chunking.references.extraction"
_FILES_PER_BATCH = 50  # Starting another worker costs about as much as this many files.
_MOST_WORKERS = 8
_LARGEST_BACKLOG = 50_000_000  # Characters. A larger repository is only read where questions lead.


class Source(NamedTuple):
    language: str
    text: str  # For a notebook, its code cells one after another.


class _Batch(NamedTuple):
    sources: dict[int, Source]
    facts: Future[dict[int, bytes]]


class FactCache:
    """Facts are encoded here. They are empty for a file that ends the parser."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._workers = [Worker(_EXTRACTION) for _ in range(min(usable_cores(), _MOST_WORKERS))]
        self._idle_worker = Worker(_EXTRACTION)
        self._idle_thread = ThreadPoolExecutor(1)
        self._backlog: list[int] | None = None
        self._running: _Batch | None = None
        if catalog.meta("facts") != FACTS_VERSION:
            catalog.forget_facts()
            catalog.set_meta("facts", FACTS_VERSION)
            catalog.commit()

    def of_files(self, files: list[int]) -> dict[int, bytes]:
        facts = self._catalog.facts(files)
        missing = [file for file in files if file not in facts]
        if missing:
            extracted = self._extract_on_all_cores(missing)
            self._store(extracted)
            facts |= extracted
        return facts

    def of_source(self, source: Source) -> bytes:
        """The facts of a text that is not in the index, such as a file's last commit."""
        return _extract(self._workers[0], source)

    def source(self, file: int) -> Source:
        language = self._catalog.files[self._catalog.paths[file]].language
        sections = self._catalog.sections(file).values()
        lines = [line for section in sections if section.language == language for line in section.lines]
        return Source(language, "\n".join(lines))

    def plan_backlog(self, is_wanted: Callable[[str], bool]) -> None:
        """Have `work_off_backlog` extract every wanted path, so that later questions wait for none."""
        if self._backlog is None:
            rows = [
                self._catalog.files[self._catalog.paths[file]] for file in self._catalog.files_without_facts()
            ]
            wanted = [row for row in rows if is_wanted(row.path)]
            fits = sum(row.size for row in wanted) <= _LARGEST_BACKLOG
            self._backlog = [row.id for row in wanted] if fits else []

    def work_off_backlog(self, call_again: Callable[[], object]) -> None:
        """Store the batch that is done, and start the next. This never waits for a worker."""
        if self._running:
            if not self._running.facts.done():
                return
            sources, facts = self._running
            self._running = None
            self._store(
                {file: found for file, found in facts.result().items() if self._has(file, sources[file])}
            )
        if not self._backlog:
            self._idle_worker.stop()
            return
        files = self._backlog[-_FILES_PER_BATCH:]
        del self._backlog[-_FILES_PER_BATCH:]
        sources = {file: self.source(file) for file in files if file in self._catalog.paths}
        self._running = _Batch(sources, self._idle_thread.submit(_extract_all, self._idle_worker, sources))
        self._running.facts.add_done_callback(lambda _: call_again())

    def close(self) -> None:
        self._idle_thread.submit(self._idle_worker.stop)
        self._idle_thread.shutdown(wait=False)
        for worker in self._workers:
            worker.stop()

    def _has(self, file: int, source: Source) -> bool:
        return file in self._catalog.paths and self.source(file) == source

    def _store(self, facts: dict[int, bytes]) -> None:
        self._catalog.write_facts(facts)
        self._catalog.commit()

    def _extract_on_all_cores(self, files: list[int]) -> dict[int, bytes]:
        workers = self._workers[: 1 + len(files) // _FILES_PER_BATCH]
        shares = [files[start :: len(workers)] for start in range(len(workers))]
        sources = [{file: self.source(file) for file in share} for share in shares]
        facts: dict[int, bytes] = {}
        with ThreadPoolExecutor(len(workers)) as threads:
            for extracted in threads.map(_extract_all, workers, sources):
                facts |= extracted
        for worker in workers[1:]:
            worker.stop()
        return facts


def _extract_all(worker: Worker, sources: dict[int, Source]) -> dict[int, bytes]:
    return {file: _extract(worker, source) for file, source in sources.items()}


def _extract(worker: Worker, source: Source) -> bytes:
    """A second try tells a file that ends the parser from a worker that had ended for another reason."""
    for _ in range(2):
        try:
            return bytes(worker.call("encoded_facts", source.language, source.text))
        except WorkerDied:
            continue
    return b""
