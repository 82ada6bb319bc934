"""Keeps a crowd of quick jobs from all running at once, which costs far more than taking turns."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_AT_A_TIME = 2  # One holds the interpreter's lock while the other waits for a store.
_TURN_SECONDS = 0.06  # A job that takes longer goes on, but no longer keeps another waiting.


class Turns:
    def __init__(self) -> None:
        self._ends: dict[object, float] = {}
        self._queue = threading.Lock()
        self._changed = threading.Condition()

    @contextmanager
    def take(self) -> Iterator[None]:
        turn = object()
        with self._queue, self._changed:
            while len(left := [end for end in self._ends.values() if end > time.monotonic()]) >= _AT_A_TIME:
                self._changed.wait(min(left) - time.monotonic())
            self._ends[turn] = time.monotonic() + _TURN_SECONDS
        try:
            yield
        finally:
            with self._changed:
                del self._ends[turn]
                self._changed.notify()
