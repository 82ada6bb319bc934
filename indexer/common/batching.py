"""Cuts work into batches, by the number of items or by their sizes."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def batches(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def batches_by_size(items: Iterable[Item], size_of: Callable[[Item], int], most: int) -> Iterator[list[Item]]:
    """Runs of items, each ending with the one that takes their sizes to `most`."""
    batch = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= most:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


_WINDOW = 120  # Seconds of the past that count.
_LEAST_SECONDS = 1  # Sooner, the start of the workers would pass for their pace.


class RateEstimator:
    def __init__(self) -> None:
        self._done = 0
        self._marks = deque([(time.monotonic(), 0)])  # What was done by then, about once a second.

    def advance(self, amount: int) -> None:
        now = time.monotonic()
        self._done += amount
        if now - self._marks[-1][0] > 1:
            self._marks.append((now, self._done))
            while now - self._marks[0][0] > _WINDOW and len(self._marks) > 2:
                self._marks.popleft()

    def seconds_for(self, amount: int) -> int | None:
        """None while it is too early to say."""
        since, done_before = self._marks[0]
        seconds = time.monotonic() - since
        if seconds < _LEAST_SECONDS or self._done == done_before:
            return None
        return round(amount * seconds / (self._done - done_before))
