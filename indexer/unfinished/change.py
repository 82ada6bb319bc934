"""Some edits, with the graph as it was before them and as it is now."""

import re
from functools import cache
from typing import NamedTuple

from indexer.api import FindingKind
from indexer.common.text import replace_surrogates
from indexer.graph.declarations import Declaration
from indexer.graph.differences import ChangeKind, changed_symbols, source_of
from indexer.graph.earlier import EarlierSources, Version
from indexer.graph.facts import decode_facts
from indexer.graph.graph import Graph
from indexer.graph.usages import Reference
from indexer.index import Index
from indexer.store.fact_cache import Source

_RECEIVER = re.compile(r"[\w$.:>-]*$")
_SEVERAL_WORDS = re.compile(r"[^\W_]_[^\W_]|[a-z\d][A-Z]")
_LONGEST_RECEIVER = 200  # Bytes.


class Leftover(NamedTuple):
    """A definition, and the lines that its change leaves to be mended."""

    kind: FindingKind
    symbol: Declaration  # As it was, unless it is new.
    detail: str
    references: list[Reference]


class Change:
    def __init__(self, index: Index, before: dict[str, str]) -> None:
        self.index = index
        self.now = Graph(index)
        self.source = cache(self._source)
        self.lines = cache(self._lines)
        self.old_sources: dict[str, Source] = {}
        for path in sorted(filter(self.now.sources.has_facts, before)):
            old = source_of(path, replace_surrogates(before[path]).encode(), index.job)
            if old and not index.catalog.files[path].skipped and old.text != self.source(path).text:
                self.old_sources[path] = self.source(path)._replace(text=old.text)
        versions = {
            path: Version(old.language, old.text.split("\n"), decode_facts(index.facts.of_source(old)))
            for path, old in self.old_sources.items()
        }
        self.earlier = Graph(index, EarlierSources(index, versions))
        self.old_lines = cache(self._old_lines)
        self.now.sources.load(self.old_sources)
        self._symbols = [
            changed
            for path, old in versions.items()
            if path not in self.now.sources.unparsed
            for changed in changed_symbols(
                path,
                old,
                Version(old.language, self.lines(path), self.now.sources.facts(path)),
            )
        ]

    def symbols(self, kind: ChangeKind) -> list[Declaration]:
        """The symbols that were added, modified or removed. A removed one is as it was."""
        return [changed.symbol for changed in self._symbols if changed.kind == kind]

    def _source(self, path: str) -> Source:
        return self.index.facts.source(self.index.catalog.files[path].id)

    def _lines(self, path: str) -> list[str]:
        return self.source(path).text.split("\n")

    def _old_lines(self, path: str) -> list[str]:
        return self.old_sources[path].text.split("\n") if path in self.old_sources else self.lines(path)


def namesakes(graph: Graph, symbol: Declaration) -> list[Declaration]:
    """A symbol and its overloads, in either version of their file."""
    name = symbol.definition.qualified
    return [other for other in graph.symbols_in(symbol.path) if other.definition.qualified == name]


def body_of(symbol: Declaration, lines: list[str]) -> str:
    return "\n".join(lines[symbol.definition.start - 1 : symbol.definition.end])


def receiver_of(reference: Reference, lines: list[str]) -> str:
    """What is written before a name, such as `self.cart.` or `Cart::`."""
    before = lines[reference.line - 1].encode()[: reference.column - 1][-_LONGEST_RECEIVER:]
    found = _RECEIVER.search(before.decode(errors="ignore"))
    return found[0] if found else ""


def is_distinctive(name: str) -> bool:
    """Whether a library is unlikely to have the name too, unlike `get` or `close`."""
    return _SEVERAL_WORDS.search(name) is not None
