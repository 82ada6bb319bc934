"""Tells how long some work has to go, from how fast it has gone."""

import time
from collections import deque

_WINDOW = 120  # Seconds of the past that count.
_LEAST_SECONDS = 1  # Sooner, the start of the workers would pass for their pace.


class Pace:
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


def time_left(seconds: int) -> str:
    if seconds < 90:
        return f"{seconds} s left"
    minutes = round(seconds / 60)
    return f"{minutes} min left" if minutes < 90 else f"{minutes / 60:.1f} h left"
