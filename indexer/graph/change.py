"""The working tree against a commit: the files and symbols that differ, and what used the removed ones."""

from collections.abc import Iterator
from functools import cache
from os.path import lexists
from typing import NamedTuple

from indexer.common.compat import cached_property
from indexer.common.git.objects import read_files_at
from indexer.common.git.status import base_commit, changed_paths
from indexer.common.secrets.credential_files import is_credential_file
from indexer.graph.declarations import Declaration
from indexer.graph.differences import ChangedSymbol, changed_symbols, kept_lines, source_of
from indexer.graph.earlier import EarlierSources, Version
from indexer.graph.facts import decode_facts
from indexer.graph.graph import Graph
from indexer.graph.languages import RULES
from indexer.graph.usages import Reference
from indexer.index import Index
from indexer.store.fact_cache import Source

_NO_FACTS = decode_facts(b"")


class ChangedFile(NamedTuple):
    path: str
    old: Version
    new: Version
    symbols: list[ChangedSymbol]


class Change:
    """Only files that are indexed, or would have been, are compared."""

    def __init__(self, index: Index, graph: Graph, base: str) -> None:
        self._index = index
        self._graph = graph
        root = index.root
        commit = base_commit(root, base)
        paths = sorted(filter(self._is_comparable, changed_paths(root, commit)))
        contents = read_files_at(root, commit, paths)
        committed = {path: source_of(path, data, index.job) for path, data in contents.items()}
        sources = {path: (committed.get(path), self._indexed(path)) for path in paths}
        differing = {path: (old, new) for path, (old, new) in sources.items() if old != new}
        graph.sources.load(filter(graph.sources.has_facts, differing))
        self.files = [self._compare(path, old, new) for path, (old, new) in differing.items()]
        self._code = {file.path: file for file in self.files if file.old.language in RULES}
        self._kept_in = cache(lambda path: kept_lines(self._code[path].old, self._code[path].new))

    @property
    def removed(self) -> list[Declaration]:
        return [symbol for file in self.files for symbol, kind in file.symbols if kind == "removed"]

    def uses_of_removed(self, removed: list[Declaration]) -> Iterator[Reference]:
        """The lines that used a removed symbol and are still there, and new lines that use its name in vain."""
        if not removed:
            return
        for reference in self._earlier.references(removed):
            if reference.path not in self._code:
                yield reference
            elif line := self._kept_in(reference.path).get(reference.line):
                yield reference._replace(line=line)
        rules = self._earlier.sources.rules
        for name, family in sorted({(symbol.name, rules(symbol.path).family) for symbol in removed}):
            yield from self._graph.dangling(name, family, among=self._code)

    @cached_property
    def _earlier(self) -> Graph:
        versions = {path: file.old for path, file in self._code.items()}
        return Graph(self._index, EarlierSources(self._index, versions))

    def _is_comparable(self, path: str) -> bool:
        file = self._index.catalog.files.get(path)
        if file:
            return not file.skipped
        return not is_credential_file(path) and not lexists(self._index.root / path)

    def _indexed(self, path: str) -> Source | None:
        file = self._index.catalog.files.get(path)
        return self._index.facts.source(file.id) if file else None

    def _compare(self, path: str, old: Source | None, new: Source | None) -> ChangedFile:
        either = old or new
        assert either
        before = after = Version(either.language, [], _NO_FACTS)
        if old:
            encoded = self._index.facts.of_source(old) if old.language in RULES else b""
            before = Version(old.language, old.text.split("\n"), decode_facts(encoded))
        if new:
            facts = self._graph.sources.facts(path) if new.language in RULES else _NO_FACTS
            after = Version(new.language, new.text.split("\n"), facts)
        return ChangedFile(path, before, after, changed_symbols(path, before, after))
