"""Parsing on all cores, in processes that may die: a grammar can spin forever or crash."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import LifoQueue

from indexer.base.worker import Worker, WorkerDied, usable_cores
from indexer.store.records import ParsedFile, ParseJob

_FILES_PER_BATCH = 24
_MOST_WORKERS = 32


class ParserPool:
    def __init__(self) -> None:
        self._workers = [
            Worker("indexer.chunking.chunker") for _ in range(min(usable_cores(), _MOST_WORKERS))
        ]
        # Last in, first out: single saves always meet the one warm worker.
        self._idle: LifoQueue[Worker] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)

    def parse(self, job: ParseJob, known_digests: dict[str, str]) -> Iterator[ParsedFile]:
        """Parse every path of `known_digests`, in its order."""
        items = list(known_digests.items())
        starts = range(0, len(items), _FILES_PER_BATCH)
        batches = [dict(items[start : start + _FILES_PER_BATCH]) for start in starts]
        with ThreadPoolExecutor(len(self._workers)) as threads:
            for parsed in threads.map(lambda batch: self._parse_batch(job, batch), batches):
                yield from parsed

    def rest(self, job: ParseJob) -> None:
        """Keep one worker ready for the next save, and give the others' memory back."""
        with self._borrow() as ready:
            for worker in self._workers:
                if worker is not ready:
                    worker.stop()
        self._parse_batch(job, {})

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()

    def _parse_batch(self, job: ParseJob, batch: dict[str, str]) -> list[ParsedFile]:
        with suppress(WorkerDied), self._borrow() as worker:
            return list(worker.call("parse_files", job, batch))
        return [self._parse_alone(job, path, known) for path, known in batch.items()]

    def _parse_alone(self, job: ParseJob, path: str, known_digest: str) -> ParsedFile:
        """Parse one file of a batch that ended a worker. If this file is the cause, cut it by lines."""
        for use_syntax in (True, False):
            with suppress(WorkerDied), self._borrow() as worker:
                parsed: ParsedFile = worker.call("parse_files", job, {path: known_digest}, use_syntax)[0]
                return parsed
        return ParsedFile(path, skipped="reading it ended the parser")

    @contextmanager
    def _borrow(self) -> Iterator[Worker]:
        worker = self._idle.get()
        try:
            yield worker
        finally:
            self._idle.put(worker)
