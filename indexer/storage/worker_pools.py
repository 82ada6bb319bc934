"""The worker processes of one index. Grammars and regular expressions run there, as they can loop forever."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import cast

from indexer.common.workers import WorkerDied, WorkerPool, parallelism
from indexer.storage.records import ParsedFile, ParseOptions


class WorkerPools:
    def __init__(self) -> None:
        self.parsers = WorkerPool("indexer.parsing.chunks")
        self.extractors = WorkerPool("indexer.graph.extraction")
        self.signature_parsers = WorkerPool("indexer.graph.signature_parser")
        self.route_parsers = WorkerPool("indexer.routes.extraction")
        self.scanners = WorkerPool("indexer.search.scanning")
        self.buffer_parsers = WorkerPool("indexer.completion.buffer_parser")
        self._pools: list[WorkerPool] = list(vars(self).values())

    def parse(self, options: ParseOptions, known_digests: dict[str, str]) -> list[ParsedFile]:
        """Parse each path of `known_digests` in one worker, unless its file still has that digest."""
        with suppress(WorkerDied):
            return list(self.parsers.call("parse_files", options, known_digests))
        return [self._parse_alone(options, path, digest) for path, digest in known_digests.items()]

    @contextmanager
    def start_parsing(
        self, options: ParseOptions, batches: Iterable[dict[str, str]]
    ) -> Iterator[Iterator[ParsedFile]]:
        """Start parsing the batches on all cores, and yield an iterator of the results in order."""
        threads = ThreadPoolExecutor(parallelism())
        try:
            yield chain.from_iterable(threads.map(partial(self.parse, options), batches))
        finally:
            threads.shutdown(cancel_futures=True)

    def shrink(self) -> None:
        for pool in self._pools:
            pool.shrink()

    def close(self) -> None:
        for pool in self._pools:
            pool.close()

    def _parse_alone(self, options: ParseOptions, path: str, digest: str) -> ParsedFile:
        """Parse one file of a batch that killed a worker. If this file is the cause, split it by lines."""
        for use_syntax in (True, False):
            with suppress(WorkerDied):
                (parsed,) = self.parsers.call("parse_files", options, {path: digest}, use_syntax)
                return cast(ParsedFile, parsed)
        return ParsedFile(path, skipped="it crashed the parser")
