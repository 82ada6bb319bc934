"""The graph's queries: a symbol's references and callees, and traversals over several levels of either."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from indexer.graph.declarations import Declaration, Unresolved, only_declarations, only_symbols, symbol_keys
from indexer.graph.fact_store import FactStore
from indexer.graph.facts import Name, Use
from indexer.graph.hierarchy import TypeHierarchy
from indexer.graph.reference_finder import ReferenceFinder, ReferenceSite
from indexer.graph.resolver import Resolver
from indexer.storage.snapshot import IndexSnapshot

MAX_TRAVERSED_SYMBOLS = 200  # Most of a repository is within a few hops of a central symbol.

_MAX_GUESSES = 3  # An unresolved name with more definitions than this is not guessed at.
_MAX_CACHED_BYTES = 8_000_000  # Of encoded facts, which take several times as much in memory.


class Resolution(NamedTuple):
    """A symbol that a use may refer to."""

    symbol: Declaration
    certain: bool


class Hop(NamedTuple):
    site: ReferenceSite  # It is certain only if every hop that led to it is.
    depth: int = 1


class Traversal(NamedTuple):
    hops: list[Hop]
    complete: bool  # False if it stopped at `MAX_TRAVERSED_SYMBOLS`.


class Graph:
    """The reference graph of one index snapshot. It caches what it resolves.

    A query about a file reads that file and its imports. A query for a symbol's references reads every file
    that contains the symbol's name.
    """

    def __init__(self, index: IndexSnapshot, store: FactStore | None = None) -> None:
        self.store = store or FactStore(index)
        self.resolver = Resolver(self.store)
        self.hierarchy = TypeHierarchy(self.store, self.resolver)
        self.symbols_in = cache(self.store.symbols_in)
        self._symbols_by_line = cache(self._group_symbols_by_line)
        self._references_of_group = cache(self._find_references_of_group)

    def symbol_at(self, path: str, line: int) -> Declaration | None:
        """Return the innermost symbol that contains a line."""
        enclosing = self.enclosing_symbols(path, line)
        return enclosing[-1] if enclosing else None

    def enclosing_symbols(self, path: str, line: int) -> list[Declaration]:
        """Return the symbols that contain a line, outermost first."""
        return self._symbols_by_line(path).get(line, [])

    def overloads(self, symbol: Declaration) -> list[Declaration]:
        """Return the symbols of the same qualified name in the same file. `symbol` may be another graph's."""
        if not self.store.is_supported(symbol.path):
            return []
        named = only_symbols(self.store.declarations(symbol.path, symbol.name))
        same = [other for other in named if other.definition.qualified == symbol.definition.qualified]
        return sorted(same, key=lambda other: other.position)

    def references(self, targets: Collection[Declaration]) -> list[ReferenceSite]:
        """Return every use of the symbols and every method that overrides one, by path and line."""
        groups = defaultdict(list)
        for target in targets:
            groups[target.name, self.store.rules(target.path).family].append(target)
        sites = [site for group in groups.values() for site in self._references_of_group(tuple(group))]
        sites.sort(key=lambda site: (site.path, site.line, site.column, site.certain))
        return list({(site.path, site.line, site.column): site for site in sites}.values())

    def callees(self, path: str, start: int = 1, end: int | None = None) -> list[Resolution]:
        """Return the symbols that these lines of a file call, in the order of the calls."""
        certainty: dict[Declaration, bool] = {}
        for use in self.uses_in(path, start, end):
            if use.kind == "call":
                for symbol, certain in self.resolve(path, use):
                    certainty[symbol] = certain or certainty.get(symbol, False)
        return [Resolution(symbol, certain) for symbol, certain in certainty.items()]

    def uses_in(self, path: str, start: int = 1, end: int | None = None) -> list[Use]:
        if not self.store.is_supported(path):
            return []
        uses = [use for named in self.store.facts(path).uses.values() for use in named]
        inside = [use for use in uses if use.line >= start and (end is None or use.line <= end)]
        return sorted(inside, key=lambda use: (use.line, use.column))

    def resolve(self, path: str, use: Use) -> list[Resolution]:
        """Return the symbols that a use may refer to. If it does not resolve, guess by its name."""
        referents = self.resolver.resolve_use(path, use)
        if resolved := only_symbols(referents):
            return [Resolution(symbol, certain=len(symbol_keys(resolved)) == 1) for symbol in resolved]
        name = use.expression.text
        if Unresolved.UNKNOWN not in referents or len(self.store.definitions_named(name)) > _MAX_GUESSES:
            return []
        guesses = self.store.symbols_named(name, self.store.rules(path).family)
        return [Resolution(symbol, certain=False) for symbol in guesses]

    def unresolved_uses(
        self, name: str, family: str, among: Collection[str] | None = None, or_external: bool = False
    ) -> Iterator[ReferenceSite]:
        """Yield the uses of a name that refer to nothing, as they do once its definition is deleted."""
        mentioning = self.store.files_containing(name, family)
        paths = [path for path in mentioning if among is None or path in among]
        self.store.load(paths)
        for path in paths:
            facts = self.store.facts(path)
            for use in facts.uses.get(name, []):
                referents = self.resolver.resolve_use(path, use)
                is_unbound = isinstance(use.expression, Name) and name not in facts.bindings
                is_external = Unresolved.EXTERNAL in referents or Unresolved.EXTERNAL_OBJECT in referents
                if not only_declarations(referents) and (is_unbound or or_external or not is_external):
                    yield ReferenceSite(path, use.line, use.column, use.kind, certain=False)

    def trace_callers(
        self, symbols: list[Declaration], depth: int, direct: Iterable[ReferenceSite] | None = None
    ) -> Traversal:
        """Follow references up to `depth` hops. If given, `direct` replaces the symbols' own references."""
        first = self.references(symbols) if direct is None else list(direct)
        return self._traverse(symbols, first, self.references, depth)

    def trace_callees(self, symbols: list[Declaration], depth: int) -> Traversal:
        """Follow calls up to `depth` hops. The site of each hop is the definition of a callee."""
        return self._traverse(symbols, self._callee_sites(symbols), self._callee_sites, depth)

    def _traverse(
        self,
        origins: list[Declaration],
        sites: list[ReferenceSite],
        edges: Callable[[list[Declaration]], list[ReferenceSite]],
        max_depth: int,
    ) -> Traversal:
        """Search breadth first: take the sites, then the edges of the symbols that contain them, and so on."""
        hops: dict[tuple[str, int, int], Hop] = {}
        visited = symbol_keys(origins)
        remaining = MAX_TRAVERSED_SYMBOLS
        complete = True
        for depth in range(1, max_depth + 1):
            frontier: dict[Declaration, bool] = {}  # Whether each symbol was reached with certainty.
            for site in sorted(sites, key=lambda site: not site.certain):
                hops.setdefault((site.path, site.line, site.column), Hop(site, depth))
                symbol = self.symbol_at(site.path, site.line) if depth < max_depth else None
                if symbol and symbol.key not in visited and site.kind != "import":
                    if len(frontier) == remaining:
                        complete = False
                        continue
                    visited.add(symbol.key)
                    frontier[symbol] = site.certain
            if not frontier:
                break
            remaining -= len(frontier)
            sites = edges([symbol for symbol, certain in frontier.items() if certain])
            uncertain = edges([symbol for symbol, certain in frontier.items() if not certain])
            sites += [site._replace(certain=False) for site in uncertain]
        return Traversal(list(hops.values()), complete)

    def _group_symbols_by_line(self, path: str) -> dict[int, list[Declaration]]:
        symbols = defaultdict(list)
        for symbol in self.symbols_in(path):
            for line in range(symbol.definition.start, symbol.definition.end + 1):
                symbols[line].append(symbol)
        return symbols

    def _callee_sites(self, symbols: list[Declaration]) -> list[ReferenceSite]:
        return [
            ReferenceSite(callee.path, *callee.position, "call", certain)
            for symbol in symbols
            for callee, certain in self.callees(symbol.path, symbol.definition.start, symbol.definition.end)
        ]

    def _find_references_of_group(self, group: tuple[Declaration, ...]) -> list[ReferenceSite]:
        sites = list(ReferenceFinder(self.store, self.resolver, self.hierarchy, group).run())
        sites += map(ReferenceSite.at_definition, self.hierarchy.overriding_methods_of(group))
        types = [symbol for method in group for symbol in self.hierarchy.types_of_constructor(method)]
        return sites + [site for site in self.references(types) if site.kind == "call"]


def current_graph(index: IndexSnapshot) -> Graph:
    """Return the snapshot's cached graph, or a new one if that has grown too large."""
    if index.cached(Graph).store.loaded_bytes > _MAX_CACHED_BYTES:
        del index.cache[Graph]
    return index.cached(Graph)


def start_prefetch_and_get_graph(index: IndexSnapshot) -> Graph:
    """Return the current graph, and have the facts of all files extracted when the service is idle."""
    graph = current_graph(index)
    index.facts.start_prefetch(graph.store.is_supported)
    return graph
