"""What is known at a cursor: the expression being typed, the code around it, and similar calls nearby."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from heapq import nsmallest
from os.path import commonprefix
from typing import NamedTuple

from indexer.common.workers import WorkerDied
from indexer.graph.fact_store import CodeVersion, FactStore, OverlayFactStore
from indexer.graph.facts import (
    FILE_SCOPE,
    Call,
    Element,
    Expression,
    FileFacts,
    Instance,
    Member,
    Name,
    SelfRef,
    Super,
    Use,
    decode_facts,
)
from indexer.graph.graph import current_graph
from indexer.protocol import FindLikelyCalls
from indexer.storage.snapshot import IndexSnapshot

_PLACEHOLDER = "zqCursor"  # Inserted at the cursor, so that the name yet to be typed appears as a use.
_MAX_NEIGHBORS = 16
_CACHED_FILES = 2000


class Cursor(NamedTuple):
    path: str
    buffer: CodeVersion
    line: int
    expression: Name | Member  # The name that is being typed, with its receiver or its scope.
    prefix: str  # The letters of it that are already typed.

    @property
    def facts(self) -> FileFacts:
        return self.buffer.facts


def read_cursor(index: IndexSnapshot, request: FindLikelyCalls, language: str) -> Cursor:
    encoded = b""
    with suppress(WorkerDied):
        encoded = index.workers.buffer_parsers.call(
            "facts_at_cursor", language, request.before, _PLACEHOLDER, request.after
        )
    facts = decode_facts(encoded)
    name = next((name for name in facts.uses if _PLACEHOLDER in name), "")
    # In a comment or a string, the placeholder is not a use.
    expression = facts.uses.pop(name)[0].expression if name else Name(_PLACEHOLDER, FILE_SCOPE)
    buffer = CodeVersion(language, (request.before + request.after).split("\n"), facts)
    line = request.before.count("\n") + 1
    return Cursor(request.path, buffer, line, expression, prefix=name.partition(_PLACEHOLDER)[0])


class BufferFactStore(OverlayFactStore):
    """The indexed files with the buffer in place of its file. `saved` caches other files between keystrokes."""

    def __init__(self, saved: FactStore, cursor: Cursor) -> None:
        super().__init__(saved, {cursor.path: cursor.buffer})
        self._path = cursor.path

    def load(self, paths: Iterable[str]) -> None:
        missing = [path for path in paths if path not in self._facts]
        self._saved.load(missing)
        self._facts |= {path: self._saved.facts(path) for path in missing}

    def files_with_member(self, owner: str, name: str) -> list[str]:
        others = [path for path in self._saved.files_with_member(owner, name) if path != self._path]
        return [*others, self._path]


class NearbyCalls:
    """The calls on a receiver of the same name as the cursor's, in the buffer and in nearby files."""

    def __init__(self, index: IndexSnapshot, cursor: Cursor, family: str) -> None:
        saved = index.cached(_SavedCalls)
        self.receiver = _receiver_name(cursor.expression)
        self.in_buffer = _group_calls(cursor.facts).get(self.receiver, {})  # By called name.
        self.in_neighbors: dict[str, dict[str, Use]] = defaultdict(dict)  # By called name, then by path.
        self.on_any_receiver: Counter[str] = Counter()  # How many neighbors call each name.
        for path in saved.neighbors(cursor.path, self.receiver, family):
            calls = saved.calls(path)
            self.on_any_receiver.update({name for names in calls.values() for name in names})
            for name, uses in calls.get(self.receiver, {}).items():
                self.in_neighbors[name][path] = uses[0]


class _SavedCalls:
    """The calls in saved files, cached between keystrokes."""

    def __init__(self, index: IndexSnapshot) -> None:
        self._index = index
        self._paths = cache(self._find_paths)
        self.calls = lru_cache(_CACHED_FILES)(
            lambda path: _group_calls(current_graph(index).store.facts(path))
        )

    def neighbors(self, own: str, receiver: str, family: str) -> list[str]:
        """Return the files with the closest paths that mention the receiver, other than the buffer's own."""
        paths = self._paths(receiver if receiver.strip("$").isidentifier() else "", family)
        position = bisect(paths, own)
        around = paths[max(position - _MAX_NEIGHBORS - 1, 0) : position + _MAX_NEIGHBORS]
        others = (path for path in around if path != own)
        nearest = nsmallest(_MAX_NEIGHBORS, others, key=lambda path: -len(commonprefix([path, own])))
        current_graph(self._index).store.load(nearest)
        return nearest

    def _find_paths(self, word: str, family: str) -> list[str]:
        store = current_graph(self._index).store
        if word:
            return store.files_containing(word, family)
        return sorted(path for path in store.paths if store.is_in_family(path, family))


def _group_calls(facts: FileFacts) -> dict[str, dict[str, list[Use]]]:
    """Group a file's calls by receiver, then by name."""
    calls: dict[str, dict[str, list[Use]]] = defaultdict(dict)
    for name, uses in facts.uses.items():
        for use in uses:
            if use.kind == "call":
                calls[_receiver_name(use.expression)].setdefault(name, []).append(use)
    return calls


def _receiver_name(called: Name | Member) -> str:
    """Return `cart` for `self.cart.total`, and "" for a bare name."""
    return _last_word(called.receiver) if isinstance(called, Member) else ""


def _last_word(expression: Expression) -> str:
    match expression:
        case Name(text) | Member(_, text):
            return text
        case Call(inner) | Instance(inner) | Element(inner):
            return _last_word(inner)
        case SelfRef() | Super():
            return "(self)"
    return "(other)"
