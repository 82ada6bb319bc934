"""The questions that the graph answers: who uses a definition, what it calls, and what overrides it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from indexer.graph.declarations import Declaration, Opaque, declarations, identities, symbols
from indexer.graph.facts import Name, Use
from indexer.graph.hierarchy import Hierarchy
from indexer.graph.resolver import Resolver
from indexer.graph.sources import Sources
from indexer.graph.usages import Reference, UsageSearch
from indexer.index import Index

_MOST_GUESSES = 3  # A call that does not resolve, to a name with more definitions, says nothing.
_LARGEST_KEPT = 8_000_000  # Bytes of encoded facts. They take several times as much in memory.


class Callee(NamedTuple):
    symbol: Declaration
    certain: bool


class Graph:
    """A view of the index as it is now. It remembers what it has resolved, so any change outdates it.

    A symbol is a `Declared` whose binding has a definition. A question about one file reads that file and
    what it imports. A question about a symbol's users reads every file that has its name.
    """

    def __init__(self, index: Index, sources: Sources | None = None) -> None:
        self.sources = sources or Sources(index)
        self._resolver = Resolver(self.sources)
        self.hierarchy = Hierarchy(self.sources, self._resolver)
        self.symbols_in = cache(self.sources.symbols_in)
        self._references = cache(self._find_references)

    def symbol_at(self, path: str, line: int) -> Declaration | None:
        """The innermost definition that holds a line."""
        around = self.symbols_around(path, line)
        return around[-1] if around else None

    def symbols_around(self, path: str, line: int) -> list[Declaration]:
        """The definitions that hold a line, outermost first."""
        in_file = self.symbols_in(path)
        return [symbol for symbol in in_file if symbol.definition.start <= line <= symbol.definition.end]

    def references(self, targets: Collection[Declaration]) -> list[Reference]:
        """Every use of the symbols, and every method that overrides one, by path and line."""
        groups = defaultdict(list)
        for target in targets:
            groups[target.name, self.sources.rules(target.path).family].append(target)
        found = [reference for group in groups.values() for reference in self._references(tuple(group))]
        found.sort(
            key=lambda reference: (reference.path, reference.line, reference.column, reference.certain)
        )
        return list(
            {(reference.path, reference.line, reference.column): reference for reference in found}.values()
        )

    def callees(self, path: str, start: int = 1, end: int | None = None) -> list[Callee]:
        """The definitions that are called in these lines of a file, in the order of the calls."""
        certainty: dict[Declaration, bool] = {}
        for use in self.uses_in(path, start, end):
            if use.kind == "call":
                for symbol, certain in self.targets(path, use):
                    certainty[symbol] = certain or certainty.get(symbol, False)
        return [Callee(symbol, certain) for symbol, certain in certainty.items()]

    def uses_in(self, path: str, start: int = 1, end: int | None = None) -> list[Use]:
        if not self.sources.has_facts(path):
            return []
        uses = [use for named in self.sources.facts(path).uses.values() for use in named]
        inside = [use for use in uses if use.line >= start and (end is None or use.line <= end)]
        return sorted(inside, key=lambda use: (use.line, use.column))

    def targets(self, path: str, use: Use) -> list[Callee]:
        """The definitions that one use may stand for."""
        meanings = self._resolver.meanings_of(path, use)
        if resolved := symbols(meanings):
            return [Callee(symbol, certain=len(identities(resolved)) == 1) for symbol in resolved]
        name = use.expression.text
        if Opaque.UNKNOWN not in meanings or len(self.sources.definitions_named(name)) > _MOST_GUESSES:
            return []
        guesses = self.sources.symbols_named(name, self.sources.rules(path).family)
        return [Callee(symbol, certain=False) for symbol in guesses]

    def dangling(self, name: str, family: str, among: Collection[str] | None = None) -> Iterator[Reference]:
        """The uses of a name that lead to nothing, as when its definition was deleted."""
        paths = [path for path in self.sources.mentioning(name, family) if among is None or path in among]
        self.sources.load(paths)
        for path in paths:
            facts = self.sources.facts(path)
            for use in facts.uses.get(name, []):
                meanings = self._resolver.meanings_of(path, use)
                is_unbound = isinstance(use.expression, Name) and name not in facts.bindings
                is_external = Opaque.EXTERNAL in meanings or Opaque.EXTERNAL_OBJECT in meanings
                if not declarations(meanings) and (is_unbound or not is_external):
                    yield Reference(path, use.line, use.column, use.kind, certain=False)

    def _find_references(self, group: tuple[Declaration, ...]) -> list[Reference]:
        found = list(UsageSearch(self.sources, self._resolver, self.hierarchy, group).references())
        found += [reference_to(override, certain=True) for override in self.hierarchy.overrides(group)]
        types = [symbol for method in group for symbol in self.hierarchy.constructed_types(method)]
        return found + [reference for reference in self.references(types) if reference.kind == "call"]


def current_graph(index: Index) -> Graph:
    """The graph that the last request used, unless the index has changed or that graph has grown large."""
    if index.derive(Graph).sources.size > _LARGEST_KEPT:
        del index.derived[Graph]
    return index.derive(Graph)


def reference_to(method: Declaration, certain: bool) -> Reference:
    """The line of a method that overrides another, or is overridden."""
    return Reference(method.path, method.binding.line, method.binding.column, "inherit", certain)
