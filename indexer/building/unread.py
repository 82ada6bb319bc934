"""The files that wait to be read, and how long they will take."""

from collections.abc import Iterable

from indexer.api import Progress
from indexer.common.batching import RateEstimator, batches_by_size

BATCH_BYTES = 16_000_000  # For one commit. Other requests get their turn between two of them.
_BYTES_PER_FILE = 2000  # What a file costs beyond its size.


class Unread:
    """Only the writer changes it. Any thread may look."""

    def __init__(self, max_size: int) -> None:
        self.costs: dict[str, int] = {}  # In order of arrival.
        self._max_size = max_size
        self._cost = 0
        self._done = 0
        self._pace = RateEstimator()

    def __len__(self) -> int:
        return len(self.costs)

    def add(self, path: str, size: int) -> None:
        if not self.costs:
            self._done = 0
            self._pace = RateEstimator()
        if path not in self.costs:
            self.costs[path] = _BYTES_PER_FILE + (max(size, 0) if size <= self._max_size else 0)
            self._cost += self.costs[path]

    def remove(self, path: str) -> None:
        if cost := self.costs.pop(path, 0):
            self._cost -= cost
            self._done += 1
            self._pace.advance(cost)

    def next_batch(self, first: Iterable[str]) -> list[str]:
        """Those of `first` that still wait, or else the oldest."""
        urgent = [path for path in first if path in self.costs]
        return next(batches_by_size(urgent or self.costs, self.costs.__getitem__, BATCH_BYTES), [])

    def progress(self) -> Progress:
        total = self._done + len(self.costs) if self.costs else 0
        return Progress("files", self._done if total else 0, total, self._pace.seconds_for(self._cost))
