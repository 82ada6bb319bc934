"""A cursor in an unsaved buffer, and the repository as it is seen from there."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from indexer.api import FindLikelyCalls
from indexer.common.worker import WorkerDied
from indexer.completion.buffer_parser import CURSOR
from indexer.graph.earlier import EarlierSources, Version
from indexer.graph.facts import FILE_SCOPE, Facts, Member, Name, decode_facts
from indexer.graph.sources import Sources
from indexer.index import Index
from indexer.store.records import Definition


class Cursor(NamedTuple):
    path: str
    version: Version  # The buffer.
    line: int
    expression: Name | Member  # The name that is being typed, with its receiver or its scope.
    typed: str  # Its first letters.

    @property
    def facts(self) -> Facts:
        return self.version.facts


def read_cursor(index: Index, request: FindLikelyCalls, language: str) -> Cursor:
    encoded = b""
    with suppress(WorkerDied):
        encoded = index.workers.buffers.call("facts_at_cursor", language, request.before, request.after)
    facts = decode_facts(encoded)
    name = next((name for name in facts.uses if CURSOR in name), "")
    # In a comment or a string, there is no use.
    expression = facts.uses.pop(name)[0].expression if name else Name(CURSOR, FILE_SCOPE)
    version = Version(language, (request.before + request.after).split("\n"), facts)
    line = request.before.count("\n") + 1
    return Cursor(request.path, version, line, expression, typed=name.partition(CURSOR)[0])


class BufferSources(EarlierSources):
    """The index with the buffer in place of its file. Other files' facts outlast the keystroke, in `saved`."""

    def __init__(self, index: Index, saved: Sources, cursor: Cursor) -> None:
        super().__init__(index, {cursor.path: cursor.version})
        self._saved = saved
        self._path = cursor.path

    def load(self, paths: Iterable[str]) -> None:
        missing = [path for path in paths if path not in self._facts]
        self._saved.load(missing)
        self._facts |= {path: self._saved.facts(path) for path in missing}

    def files_with_member(self, owner: str, name: str) -> list[str]:
        others = [path for path in self._saved.files_with_member(owner, name) if path != self._path]
        return [*others, self._path]

    def _indexed_definitions(self, name: str) -> list[tuple[str, Definition]]:
        return self._saved.definitions_named(name)
