"""Split long work into batches, and estimate how long the rest will take."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")

_RATE_WINDOW_SECONDS = 120
_WARM_UP_SECONDS = 1  # An earlier estimate would mostly measure the workers' start-up.


def batches(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def batches_by_size(
    items: Iterable[Item], size_of: Callable[[Item], int], limit: int
) -> Iterator[list[Item]]:
    """Yield batches, each ending with the item that brings its total size to `limit` or more."""
    batch = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= limit:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


class RateEstimator:
    """Measures the rate of progress over a sliding window."""

    def __init__(self) -> None:
        self._done = 0
        self._samples = deque([(time.monotonic(), 0)])  # (time, amount done), about one each second.

    def advance(self, amount: int) -> None:
        now = time.monotonic()
        self._done += amount
        if now - self._samples[-1][0] > 1:
            self._samples.append((now, self._done))
            while now - self._samples[0][0] > _RATE_WINDOW_SECONDS and len(self._samples) > 2:
                self._samples.popleft()

    def seconds_for(self, amount: int) -> int | None:
        """Return how long that much more work will take, or None if it is too early to say."""
        start, done_at_start = self._samples[0]
        elapsed = time.monotonic() - start
        if elapsed < _WARM_UP_SECONDS or self._done == done_at_start:
            return None
        return round(amount * elapsed / (self._done - done_at_start))
