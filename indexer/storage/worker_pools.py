"""The worker processes of one index. Grammars and regular expressions run there, as they can loop forever."""

from collections.abc import Iterator
from contextlib import suppress

from indexer.common.batching import batches
from indexer.common.workers import WorkerDied, WorkerPool
from indexer.storage.records import ParsedFile, ParseOptions

_FILES_PER_BATCH = 24


class WorkerPools:
    def __init__(self) -> None:
        self.parsers = WorkerPool("indexer.parsing.chunks")
        self.extractors = WorkerPool("indexer.graph.extraction")
        self.signature_parsers = WorkerPool("indexer.graph.signature_parser")
        self.scanners = WorkerPool("indexer.search.scanning")
        self.buffer_parsers = WorkerPool("indexer.completion.buffer_parser")
        self._pools: list[WorkerPool] = list(vars(self).values())

    def parse(self, options: ParseOptions, known_digests: dict[str, str]) -> Iterator[ParsedFile]:
        """Parse each path of `known_digests` in order, unless the file still has that digest."""
        file_batches = map(dict, batches(list(known_digests.items()), _FILES_PER_BATCH))
        for parsed in self.parsers.map(lambda batch: self._parse_batch(options, batch), file_batches):
            yield from parsed

    def shrink(self) -> None:
        for pool in self._pools:
            pool.shrink()

    def close(self) -> None:
        for pool in self._pools:
            pool.close()

    def _parse_batch(self, options: ParseOptions, batch: dict[str, str]) -> list[ParsedFile]:
        with suppress(WorkerDied):
            return list(self.parsers.call("parse_files", options, batch))
        return [self._parse_alone(options, path, digest) for path, digest in batch.items()]

    def _parse_alone(self, options: ParseOptions, path: str, digest: str) -> ParsedFile:
        """Parse one file of a batch that killed a worker. If this file is the cause, split it by lines."""
        for use_syntax in (True, False):
            with suppress(WorkerDied):
                parsed: list[ParsedFile] = self.parsers.call(
                    "parse_files", options, {path: digest}, use_syntax
                )
                return parsed[0]
        return ParsedFile(path, skipped="it crashed the parser")
