"""Remembers the answers to steps that may wait for one another in a circle."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

_DEEPEST = 100  # Steps that wait for one another. Python's stack has room for a few times as many calls.

Item = TypeVar("Item")


class Memo:
    """A step that comes round to itself finds nothing there.

    What was worked out from that nothing is forgotten once the circle closes. So an answer does not depend
    on where the circle was first entered.
    """

    def __init__(self) -> None:
        self._answers: dict[Hashable, list[Any]] = {}
        self._waiting: dict[Hashable, int] = {}  # Each with its depth.
        self._circle_depth = _DEEPEST  # Of the outermost step that was come round to.
        self._provisional: list[Hashable] = []

    def answer(self, key: Hashable, step: Callable[[], Iterable[Item]]) -> list[Item]:
        if (known := self._answers.get(key)) is not None:
            return known
        if key in self._waiting:
            self._circle_depth = min(self._circle_depth, self._waiting[key])
            return []
        depth = len(self._waiting)
        if depth == _DEEPEST:
            return []
        self._waiting[key] = depth
        try:
            answer = self._answers[key] = list(dict.fromkeys(step()))
        finally:
            del self._waiting[key]
        if self._circle_depth < depth:
            self._provisional.append(key)
        elif self._circle_depth == depth:
            self._circle_depth = _DEEPEST
            while self._provisional:
                del self._answers[self._provisional.pop()]
        return answer
