"""Workers of one kind, for any number of threads. No call waits for another's worker."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from indexer.common.environment import usable_cores
from indexer.common.worker import Worker

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_WORKERS = 32  # For one piece of work.
_AHEAD = 4  # Items for each worker that may be begun before the first of them is done.


class WorkerPool:
    def __init__(self, target: str) -> None:
        self.width = min(usable_cores(), _MOST_WORKERS)
        self._target = target
        self._lock = threading.Lock()
        self._idle: list[Worker] = []  # Last in, first out: single calls always meet the one warm worker.
        self._busy: set[Worker] = set()

    def call(self, name: str, *arguments: object) -> Any:
        with self._lock:
            worker = self._idle.pop() if self._idle else Worker(self._target)
            self._busy.add(worker)
        try:
            return worker.call(name, *arguments)
        finally:
            with self._lock:
                self._busy.discard(worker)
                self._idle.append(worker)

    def start(self) -> None:
        """Have a worker load its code now, for work that is about to come."""
        with self._lock:
            if not self._idle:
                self._idle.append(Worker(self._target))
            self._idle[-1].start()

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """The results in order, of a function that calls this pool. All cores work on them."""
        threads = ThreadPoolExecutor(self.width)
        running: deque[Future[Result]] = deque()
        try:
            for item in items:
                running.append(threads.submit(function, item))
                if len(running) >= _AHEAD * self.width:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            threads.shutdown(cancel_futures=True)

    def rest(self) -> None:
        """Keep one worker ready, and give the memory of the other idle ones back."""
        with self._lock:
            spare = self._idle[:-1]
            del self._idle[:-1]
        for worker in spare:
            worker.stop()

    def close(self) -> None:
        with self._lock:
            workers = [*self._idle, *self._busy]
        for worker in workers:
            worker.stop()
