"""The processes that parse and scan, on all cores. They may die: a grammar or a pattern can spin forever."""

from collections.abc import Iterator
from contextlib import suppress

from indexer.common.batching import batches
from indexer.common.worker import WorkerDied
from indexer.common.worker_pool import WorkerPool
from indexer.store.records import ParsedFile, ParseJob

_FILES_PER_BATCH = 24


class Workers:
    def __init__(self) -> None:
        self.parsers = WorkerPool("indexer.parsing.chunks")
        self.extractors = WorkerPool("indexer.graph.extraction")
        self.signatures = WorkerPool("indexer.graph.signature_parser")
        self.scanners = WorkerPool("indexer.search.scanning")
        self.buffers = WorkerPool("indexer.completion.buffer_parser")
        self._pools = (self.parsers, self.extractors, self.signatures, self.scanners, self.buffers)

    def parse(self, job: ParseJob, known_digests: dict[str, str]) -> Iterator[ParsedFile]:
        """Parse every path of `known_digests`, in its order."""
        shares = map(dict, batches(list(known_digests.items()), _FILES_PER_BATCH))
        for parsed in self.parsers.map(lambda batch: self._parse_batch(job, batch), shares):
            yield from parsed

    def rest(self) -> None:
        for pool in self._pools:
            pool.rest()

    def close(self) -> None:
        for pool in self._pools:
            pool.close()

    def _parse_batch(self, job: ParseJob, batch: dict[str, str]) -> list[ParsedFile]:
        with suppress(WorkerDied):
            return list(self.parsers.call("parse_files", job, batch))
        return [self._parse_alone(job, path, known) for path, known in batch.items()]

    def _parse_alone(self, job: ParseJob, path: str, known_digest: str) -> ParsedFile:
        """Parse one file of a batch that ended a worker. If this file is the cause, cut it by lines."""
        for use_syntax in (True, False):
            with suppress(WorkerDied):
                parsed: ParsedFile = self.parsers.call("parse_files", job, {path: known_digest}, use_syntax)[
                    0
                ]
                return parsed
        return ParsedFile(path, skipped="reading it ended the parser")
