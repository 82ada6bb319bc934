"""`mc impact`: the symbols that a change touches, the code that uses them, and the tests that reach them."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from posixpath import basename

from indexer import api
from indexer.common.file_types import detect_role
from indexer.graph import reach
from indexer.graph.change import Change, ChangedFile
from indexer.graph.declarations import Declaration
from indexer.graph.graph import Graph, current_graph
from indexer.graph.reach import Step
from indexer.graph.references import ReferenceWriter, gaps
from indexer.index import Index

_TEST_DEPTH = 5  # Calls between a test and a change.
_DOUBTFUL_TEST_DEPTH = 2  # Where one of the calls is not certain.
# A function that is named as a test, or a method of a class that is.
_TEST_FUNCTION = re.compile(
    r"(?i)(^|\.)(test|benchmark|fuzz|example)[^.]*$|tests?\.(?!_|setup|teardown)[^.]+$"
)
_INLINE_TESTS = re.compile(r"(^|\.)tests?\.")  # Rust keeps tests in a module of the file that they test.
_TEST_MARK = re.compile(r"^test_|([._-](tests?|spec|unittest|test-d)|Tests?|Spec)$")
_TEST_SUPPORT = re.compile(r"(?i)conftest|__init__|fixture|testdata|mock|support|helper|util|setup|config")


def find_impact(index: Index, request: api.FindImpact) -> api.Impact:
    graph = current_graph(index)
    index.facts.plan_backlog(graph.sources.has_facts)
    change = Change(index, graph, request.base)
    present = [symbol for file in change.files for symbol, kind in file.symbols if kind != "removed"]
    first = [*graph.references(present), *change.uses_of_removed(change.removed)]
    found = reach.spread(graph, first, present, _TEST_DEPTH, graph.references)
    writer = ReferenceWriter(index)
    steps = writer.in_order(found.steps)
    tests = [
        *(writer.place(symbol) for symbol in present if _is_test(symbol)),
        *_reached_tests(graph, writer, steps),
        *_namesakes(graph, {file.path for file in change.files}),
    ]
    impact = api.Impact(
        symbols=[row for file in change.files for row in _rows(file, writer)],
        callers=[writer.reference(step) for step in steps if step.depth == 1],
        tests=_unique(tests),
    )
    if notices := gaps(graph, found):
        impact["notice"] = " ".join(notices)
    return impact


def find_impact_by_file(index: Index, request: api.FindImpactByFile) -> api.ImpactByFile:
    graph = current_graph(index)
    index.facts.plan_backlog(graph.sources.has_facts)
    change = Change(index, graph, request.base)
    writer = ReferenceWriter(index)
    files = [_touched_file(graph, change, file, writer) for file in change.files if file.symbols]
    impact = api.ImpactByFile(files=files)
    if notices := gaps(graph, reach.Reach([], complete=True)):
        impact["notice"] = " ".join(notices)
    return impact


def _touched_file(
    graph: Graph, change: Change, file: ChangedFile, writer: ReferenceWriter
) -> api.TouchedFile:
    symbols = []
    first = []
    for symbol, kind in file.symbols:
        uses = list(change.uses_of_removed([symbol])) if kind == "removed" else graph.references([symbol])
        first += uses
        _, name, _, start, end = symbol.definition
        callers = [writer.reference(step) for step in writer.in_order(Step(use, depth=1) for use in uses)]
        symbols.append(
            api.TouchedSymbol(symbol=name, change=kind, start_line=start, end_line=end, callers=callers)
        )
    present = [symbol for symbol, kind in file.symbols if kind != "removed"]
    steps = writer.in_order(reach.spread(graph, first, present, _TEST_DEPTH, graph.references).steps)
    tests = _unique([*_reached_tests(graph, writer, steps), *_namesakes(graph, {file.path})])
    return api.TouchedFile(path=file.path, symbols=symbols, tests=tests)


def covering_tests(index: Index, graph: Graph, steps: list[Step], path: str) -> list[api.Place]:
    """The tests among the callers of something in a file, then the test files that are named after it."""
    return _unique([*_reached_tests(graph, ReferenceWriter(index), steps), *_namesakes(graph, {path})])


def _rows(file: ChangedFile, writer: ReferenceWriter) -> Iterator[api.ChangedSymbol]:
    """A row for each changed symbol, or else one for the file."""
    for symbol, kind in file.symbols:
        if kind == "removed":
            name = symbol.definition.qualified
            yield {"path": file.path, "line": symbol.binding.line, "symbol": name, "change": kind}
        else:
            yield {**writer.place(symbol), "change": kind}
    if not file.symbols:
        yield _whole_file(file)


def _whole_file(file: ChangedFile) -> api.ChangedSymbol:
    path, old, new, _ = file
    if not (old.lines and new.lines):
        return {"path": path, "line": 1, "symbol": "", "change": "added" if new.lines else "removed"}
    pairs = enumerate(zip_longest(old.lines, new.lines), 1)
    line = next((number for number, (before, after) in pairs if before != after), 1)
    return {"path": path, "line": min(line, len(new.lines)), "symbol": "", "change": "modified"}


def _reached_tests(graph: Graph, writer: ReferenceWriter, steps: list[Step]) -> Iterator[api.Place]:
    """The tests that lead to the change, nearest first."""
    for (path, line, _, _, certain), depth in steps:
        if not certain and depth > _DOUBTFUL_TEST_DEPTH:
            continue
        tests = [symbol for symbol in graph.symbols_around(path, line) if _is_test(symbol)]
        if tests:
            yield writer.place(tests[0])
        elif _holds_tests(graph, path):  # The test may have no name of its own, as in `it("...")`.
            yield {"path": path, "line": line, "symbol": ""}


def _namesakes(graph: Graph, changed: set[str]) -> Iterator[api.Place]:
    """The changed test files, and those that are named after a changed file."""
    stems = {_stem(path) for path in changed if detect_role(path) == "source"}
    for path in sorted(graph.sources.paths):
        if (path in changed or _TEST_MARK.sub("", _stem(path)) in stems) and _holds_tests(graph, path):
            yield {"path": path, "line": 1, "symbol": ""}


def _is_test(symbol: Declaration) -> bool:
    pattern = _TEST_FUNCTION if detect_role(symbol.path) == "test" else _INLINE_TESTS
    return symbol.is_function and pattern.search(symbol.definition.qualified) is not None


def _holds_tests(graph: Graph, path: str) -> bool:
    """Whether a test runner would take the file, which it would not one that only supports tests."""
    if detect_role(path) != "test" or not graph.sources.has_facts(path):
        return False
    return bool(_TEST_MARK.search(_stem(path))) or not _TEST_SUPPORT.search(path)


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
