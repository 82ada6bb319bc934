"""`mc impact`: the symbols that a change touches, the code that uses them, and the tests that reach them."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from posixpath import basename

from indexer import api
from indexer.base.paths import is_closed
from indexer.chunking.references.cache import Source
from indexer.files.changes import base_commit, changed_paths, content_at
from indexer.graph import reach
from indexer.graph.changed import ChangedSymbol, Version, changed_symbols, source_of
from indexer.graph.graph import Graph
from indexer.graph.languages import RULES
from indexer.graph.reach import Step
from indexer.graph.values import Declared
from indexer.index import Index
from indexer.retrieval.references import ReferenceWriter, gaps
from indexer.retrieval.roles import role_of
from indexer.store.facts import decode_facts

_TEST_DEPTH = 5  # Calls between a test and a change.
_TEST_FUNCTION = re.compile(r"(?i)(^|\.)(test|benchmark|fuzz|example|should|it_)[^.]*$|tests?\.[^.]+$")
_INLINE_TESTS = re.compile(r"(^|\.)tests?\.")  # Rust keeps tests in a module of the file that they test.
_TEST_MARK = re.compile(r"^test_|([._-](tests?|spec|unittest)|Tests?|Spec)$")


def find_impact(index: Index, request: api.FindImpact) -> api.Impact:
    graph = Graph(index)
    index.facts.plan_backlog(graph.sources.has_facts)
    change = _Change(index, graph, request.base)
    present = [symbol for symbol, kind in change.symbols if kind != "removed"]
    first = graph.references(present)
    for name, family in sorted(change.removed_names):
        first += graph.dangling(name, family)
    found = reach.spread(graph, first, present, _TEST_DEPTH, graph.references)
    writer = ReferenceWriter(index)
    steps = writer.in_order(found.steps)
    impact = api.Impact(
        symbols=list(change.rows(writer)),
        callers=[writer.reference(step) for step in steps if step.depth == 1],
        tests=_unique(
            [*_changed_tests(present), *_reached_tests(graph, steps), *_namesakes(graph, change.paths)]
        ),
    )
    if notices := gaps(graph, found):
        impact["notice"] = " ".join(notices)
    return impact


class _Change:
    """The working tree against a commit."""

    def __init__(self, index: Index, graph: Graph, base: str) -> None:
        self._index = index
        self._graph = graph
        self._commit = base_commit(index.tree.root, base)
        self.paths: list[str] = []
        self.symbols: list[ChangedSymbol] = []
        self.removed_names: set[tuple[str, str]] = set()  # Each with its language family.
        self._plain: list[api.ChangedSymbol] = []  # The changed files in which no symbol changed.
        candidates = sorted(changed_paths(index.tree.root, self._commit))
        graph.sources.load(filter(graph.sources.has_facts, candidates))
        for path in candidates:
            self._compare(path)

    def rows(self, writer: ReferenceWriter) -> Iterator[api.ChangedSymbol]:
        for symbol, kind in self.symbols:
            place = _place(symbol) if kind == "removed" else writer.place(symbol)
            yield {**place, "change": kind}
        yield from self._plain

    def _compare(self, path: str) -> None:
        file = self._index.catalog.files.get(path)
        is_gone = not (self._index.tree.root / path).exists()
        if is_closed(path) or not (is_gone or (file and not file.skipped)):
            return
        old = self._committed(path)
        new = self._index.facts.source(file.id) if file else None
        if old == new:
            return
        self.paths.append(path)
        before = self._version(old)
        after = self._version(new, path)
        changed = changed_symbols(path, before, after)
        self.symbols += changed
        if old and old.language in RULES:
            family = RULES[old.language].family
            self.removed_names.update((symbol.name, family) for symbol, kind in changed if kind == "removed")
        if not changed:
            self._plain.append(_whole_file(path, old, new))

    def _committed(self, path: str) -> Source | None:
        data = content_at(self._index.tree.root, self._commit, path)
        return None if data is None else source_of(path, data, self._index.job)

    def _version(self, source: Source | None, indexed_path: str = "") -> Version:
        if source is None or source.language not in RULES:
            return Version([], decode_facts(b""))
        if indexed_path:
            return Version(source.text.split("\n"), self._graph.sources.facts(indexed_path))
        return Version(source.text.split("\n"), decode_facts(self._index.facts.of_source(source)))


def _whole_file(path: str, old: Source | None, new: Source | None) -> api.ChangedSymbol:
    if old is None or new is None:
        return {"path": path, "line": 1, "symbol": "", "change": "added" if new else "removed"}
    new_lines = new.text.split("\n")
    pairs = enumerate(zip_longest(old.text.split("\n"), new_lines), 1)
    line = next((number for number, (before, after) in pairs if before != after), 1)
    return {"path": path, "line": min(line, len(new_lines)), "symbol": "", "change": "modified"}


def covering_tests(graph: Graph, steps: list[Step], path: str) -> list[api.Place]:
    """The tests among the callers of something in a file, then the test files that are named after it."""
    return _unique([*_reached_tests(graph, steps), *_namesakes(graph, [path])])


def _changed_tests(symbols: list[Declared]) -> Iterator[api.Place]:
    for symbol in symbols:
        if _is_test(symbol):
            yield _place(symbol)


def _reached_tests(graph: Graph, steps: list[Step]) -> Iterator[api.Place]:
    """The tests that lead to the change, nearest first. A doubtful path counts only if it is short."""
    for (path, line, _, _, certain), depth in steps:
        if not certain and depth > 2:
            continue
        symbol = graph.symbol_at(path, line)
        if symbol and _is_test(symbol):
            yield _place(symbol)
        elif role_of(path) == "test":  # A helper, or a test without a name of its own, as in `it("...")`.
            yield {"path": path, "line": line, "symbol": ""}


def _namesakes(graph: Graph, changed: list[str]) -> Iterator[api.Place]:
    """The changed test files, and those that are named after a changed file."""
    stems = {_stem(path) for path in changed if role_of(path) == "source"}
    for path in sorted(graph.sources.paths):
        stem = _stem(path)
        if _TEST_MARK.search(stem) and (path in changed or _TEST_MARK.sub("", stem) in stems):
            yield {"path": path, "line": 1, "symbol": ""}


def _place(symbol: Declared) -> api.Place:
    return {"path": symbol.path, "line": symbol.binding.line, "symbol": symbol.definition.qualified}


def _is_test(symbol: Declared) -> bool:
    name = symbol.definition.qualified
    if role_of(symbol.path) == "test":
        return symbol.is_function and _TEST_FUNCTION.search(name) is not None
    return symbol.is_function and _INLINE_TESTS.search(name) is not None


def _stem(path: str) -> str:
    stem, _, _ = basename(path).rpartition(".")
    return stem


def _unique(tests: list[api.Place]) -> list[api.Place]:
    """Each test once. A whole file is listed only if none of its tests is."""
    named = {test["path"] for test in tests if test["symbol"]}
    unique: dict[tuple[str, str], api.Place] = {}
    for test in tests:
        if test["symbol"] or test["path"] not in named:
            unique.setdefault((test["path"], test["symbol"]), test)
    return list(unique.values())
