"""Stopping a turn from another thread, as Ctrl-C does from the main one."""

import threading
from collections.abc import Iterator
from queue import Empty, SimpleQueue
from typing import TypeVar

Item = TypeVar("Item")


class Cancellation(threading.Event):
    def check(self) -> None:
        if self.is_set():
            raise KeyboardInterrupt

    def guard(self, items: Iterator[Item]) -> Iterator[Item]:
        """The same items, from an iterator that may block for minutes."""
        queue: SimpleQueue[tuple[Item] | BaseException | None] = SimpleQueue()
        abandoned = threading.Event()

        def pump() -> None:
            try:
                for item in items:
                    if abandoned.is_set():
                        return
                    queue.put((item,))
                queue.put(None)
            except BaseException as error:
                queue.put(error)

        threading.Thread(target=pump, daemon=True).start()
        try:
            while True:
                self.check()
                try:
                    entry = queue.get(timeout=0.1)
                except Empty:
                    continue
                if entry is None:
                    return
                if isinstance(entry, BaseException):
                    raise entry
                yield entry[0]
        finally:
            abandoned.set()
