"""The nested ranges of a file in which names hold, and which of them a position lies in."""

from bisect import bisect_right
from collections.abc import Collection, Hashable
from typing import NamedTuple

from indexer.store.facts import FILE_SCOPE, Scope, ScopeKind


class Range(NamedTuple):
    """Bytes in which a scope holds."""

    key: Hashable
    start: int
    end: int | None  # None for the rest of the scope around it.
    kind: ScopeKind
    looks_outside: bool = False  # Its names skip the scope around it, as a default argument's do.


class _Open(NamedTuple):
    scope: int
    end: int


class ScopeTree:
    def __init__(self, ranges: list[Range], size: int) -> None:
        self.scopes = [Scope("module", parent=None)]
        self.by_key: dict[Hashable, int] = {}
        self._owners = [FILE_SCOPE]  # For each scope, the one that takes what is declared in it.
        self._starts = [0]  # Where the innermost scope changes,
        self._innermost = [FILE_SCOPE]  # and what it changes to.
        stack = [_Open(FILE_SCOPE, size + 1)]
        for item in sorted(
            ranges, key=lambda item: (item.start, -(item.end or size), not item.looks_outside)
        ):
            self._close(stack, item.start)
            if item.key not in self.by_key:
                stack.append(_Open(self._add(item, stack[-1].scope), item.end or stack[-1].end))
                self._mark(item.start, stack[-1].scope)
        self._close(stack, size)

    def at(self, byte: int) -> int:
        """The scope in which a name at this position is looked up."""
        return self._innermost[bisect_right(self._starts, byte) - 1]

    def declaring(self, byte: int) -> int:
        """The scope that takes a declaration at this position."""
        return self._owners[self.at(byte)]

    def around(self, scope: int | None, kinds: Collection[ScopeKind]) -> int | None:
        """The scope itself or the nearest one around it that has one of these kinds."""
        while scope is not None and self.scopes[scope].kind not in kinds:
            scope = self.scopes[scope].parent
        return scope

    def insert_above(self, scope: int, new: Scope) -> int:
        self.scopes[scope].parent = len(self.scopes)
        self.scopes.append(new)
        return len(self.scopes) - 1

    def _add(self, item: Range, outer: int) -> int:
        scope = len(self.scopes)
        self.by_key[item.key] = scope
        if item.looks_outside:
            self.scopes.append(Scope(item.kind, self.scopes[outer].parent or FILE_SCOPE))
            self._owners.append(self._owners[outer])
        else:
            self.scopes.append(Scope(item.kind, outer))
            self._owners.append(scope)
        return scope

    def _close(self, stack: list[_Open], byte: int) -> None:
        while stack[-1].end <= byte:
            closed = stack.pop()
            self._mark(closed.end, stack[-1].scope)

    def _mark(self, byte: int, scope: int) -> None:
        self._starts.append(max(byte, self._starts[-1]))
        self._innermost.append(scope)
