"""`mc impact`: the symbols that a change touches, the code that uses them, and the tests that reach them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain, zip_longest
from posixpath import basename

from indexer import protocol
from indexer.common.file_types import detect_role
from indexer.graph.declarations import Declaration
from indexer.graph.diff import CodeDiff, DiffedFile, SymbolChange, diff_since_commit
from indexer.graph.graph import MAX_TRAVERSED_SYMBOLS, Graph, Hop, start_prefetch_and_get_graph
from indexer.graph.reference_finder import ReferenceSite
from indexer.graph.references import ResultBuilder, gap_notices
from indexer.storage.gaps import add_notices, list_files
from indexer.storage.snapshot import IndexSnapshot

INLINE_TEST = re.compile(r"(^|\.)tests?\.")  # Rust keeps tests in a module of the file that they test.

_MAX_UNCERTAIN_TEST_DEPTH = 2  # Hops between a change and a test.
# A function that is named like a test, or a method of a class that is.
_TEST_FUNCTION = re.compile(
    r"(?i)(^|\.)(test|benchmark|fuzz|example)[^.]*$|tests?\.(?!_|setup|teardown)[^.]+$"
)
_TEST_FILE_AFFIX = re.compile(r"^test_|([._-](tests?|spec|unittest|test-d)|Tests?|Spec)$")
_TEST_SUPPORT = re.compile(r"(?i)conftest|__init__|fixture|testdata|mock|support|helper|util|setup|config")


def find_impact(index: IndexSnapshot, request: protocol.FindImpact) -> protocol.Impact:
    graph = start_prefetch_and_get_graph(index)
    diff, left_out = diff_since_commit(index, graph, request.base)
    rows = ResultBuilder(index)
    surviving = diff.symbols("added", "modified")
    references = [*graph.references(surviving), *diff.uses_of_removed(diff.symbols("removed"))]
    tests, is_complete = _trace_tests(diff, diff.files.values(), references, rows)
    impact = protocol.Impact(
        symbols=[row for file in diff.files.values() for row in _change_rows(file, rows)],
        callers=rows.references(references),
        tests=_deduplicate([*map(rows.location, filter(_is_test, surviving)), *tests]),
    )
    entries = [f"{path}, as {reason}" for path, reason in left_out.items()]
    add_notices(impact, list_files("{} changed, but could not be compared", entries))
    if diff.files:
        add_notices(impact, *gap_notices(index, graph, diff.files, is_complete))
    return impact


def find_impact_by_file(index: IndexSnapshot, request: protocol.FindImpactByFile) -> protocol.ImpactByFile:
    graph = start_prefetch_and_get_graph(index)
    diff, _ = diff_since_commit(index, graph, request.base)  # A review names those files itself.
    rows = ResultBuilder(index)
    impact = protocol.ImpactByFile(files=[])
    is_complete = True
    for file in diff.files.values():
        callers = {change: _callers(diff, change) for change in file.changes}
        tests, is_traced = _trace_tests(diff, [file], list(chain(*callers.values())), rows)
        is_complete &= is_traced
        if callers or tests:
            symbols = [_symbol_impact(change, rows.references(sites)) for change, sites in callers.items()]
            impact["files"].append(protocol.FileImpact(path=file.path, symbols=symbols, tests=tests))
    if impact["files"]:
        add_notices(impact, *gap_notices(index, graph, diff.files, is_complete))
    return impact


def find_tests(
    graph: Graph, rows: ResultBuilder, callers: list[Hop], paths: Collection[str]
) -> list[protocol.SymbolLocation]:
    """Return the tests among the callers, then the test files that belong to the changed paths."""
    return _deduplicate([*_tests_among(graph, rows, callers), *_test_files_for(rows.index, graph, paths)])


def _trace_tests(
    diff: CodeDiff, files: Collection[DiffedFile], references: list[ReferenceSite], rows: ResultBuilder
) -> tuple[list[protocol.SymbolLocation], bool]:
    """Return the tests that reach the files' changes, and whether every caller was followed."""
    graph = diff.new_graph
    changed = [symbol for file in files for symbol, kind in file.changes if kind != "removed"]
    dependents = [symbol for file in files for symbol in diff.top_level_dependents(file)]
    sites = [*references, *graph.references(dependents), *chain(*map(diff.uses_of_reexports, files))]
    traversal = graph.trace_callers(changed + dependents, MAX_TRAVERSED_SYMBOLS, sites)
    hops = rows.sort_and_dedupe(traversal.hops)
    return find_tests(graph, rows, hops, {file.path for file in files}), traversal.complete


def _callers(diff: CodeDiff, change: SymbolChange) -> list[ReferenceSite]:
    """Return the uses of a changed symbol, except those inside it, as in a recursive function."""
    symbol, kind = change
    if kind == "removed":
        return list(diff.uses_of_removed([symbol]))
    return [site for site in diff.new_graph.references([symbol]) if not symbol.contains(site.path, site.line)]


def _symbol_impact(change: SymbolChange, callers: list[protocol.ReferenceMatch]) -> protocol.SymbolImpact:
    _, name, _, start, end = change.symbol.definition
    return {"symbol": name, "change": change.kind, "start_line": start, "end_line": end, "callers": callers}


def _change_rows(file: DiffedFile, rows: ResultBuilder) -> Iterator[protocol.ChangedSymbol]:
    """Yield a row for each changed symbol, or else one for the whole file."""
    for symbol, kind in file.changes:
        if kind == "removed":
            name = symbol.definition.qualified
            yield {"path": file.path, "line": symbol.binding.line, "symbol": name, "change": kind}
        else:
            yield {**rows.location(symbol), "change": kind}
    if not file.changes:
        yield _whole_file_row(file)


def _whole_file_row(file: DiffedFile) -> protocol.ChangedSymbol:
    path, old, new, _ = file
    if not (old.lines and new.lines):
        return {"path": path, "line": 1, "symbol": "", "change": "added" if new.lines else "removed"}
    pairs = enumerate(zip_longest(old.lines, new.lines), 1)
    line = next((number for number, (before, after) in pairs if before != after), 1)
    return {"path": path, "line": min(line, len(new.lines)), "symbol": "", "change": "modified"}


def _tests_among(graph: Graph, rows: ResultBuilder, callers: list[Hop]) -> Iterator[protocol.SymbolLocation]:
    for site, depth in callers:
        if not site.certain and depth > _MAX_UNCERTAIN_TEST_DEPTH:
            continue
        if tests := list(filter(_is_test, graph.enclosing_symbols(site.path, site.line))):
            yield rows.location(tests[0])
        elif _is_test_file(graph, site.path):  # The test may be anonymous, as in `it("...")`.
            yield {"path": site.path, "line": site.line, "symbol": ""}


def _test_files_for(
    index: IndexSnapshot, graph: Graph, changed: Collection[str]
) -> list[protocol.SymbolLocation]:
    """Return the changed test files, and those that are named after a changed file."""
    by_stem = index.cached(_test_files_by_stem)
    stems = [_stem(path) for path in changed if detect_role(path) == "source"]
    namesakes = [test for stem in stems for test in by_stem.get(stem, [])]
    paths = sorted({*changed, *namesakes})
    return [{"path": path, "line": 1, "symbol": ""} for path in paths if _is_test_file(graph, path)]


def _test_files_by_stem(index: IndexSnapshot) -> dict[str, list[str]]:
    paths = defaultdict(list)
    for path in index.catalog.files:
        if detect_role(path) == "test":
            paths[_TEST_FILE_AFFIX.sub("", _stem(path))].append(path)
    return paths


def _is_test(symbol: Declaration) -> bool:
    pattern = _TEST_FUNCTION if detect_role(symbol.path) == "test" else INLINE_TEST
    return symbol.is_function and pattern.search(symbol.definition.qualified) is not None


def _is_test_file(graph: Graph, path: str) -> bool:
    """Return whether a test runner would collect the file, unlike a file of fixtures or helpers."""
    if detect_role(path) != "test" or not graph.store.is_supported(path):
        return False
    return bool(_TEST_FILE_AFFIX.search(_stem(path))) or not _TEST_SUPPORT.search(path)


def _stem(path: str) -> str:
    return basename(path).rpartition(".")[0]


def _deduplicate(tests: list[protocol.SymbolLocation]) -> list[protocol.SymbolLocation]:
    """List each test once, and a whole file only if none of its tests is listed."""
    with_named_tests = {test["path"] for test in tests if test["symbol"]}
    unique: dict[tuple[str, str], protocol.SymbolLocation] = {}
    for test in tests:
        if test["symbol"] or test["path"] not in with_named_tests:
            unique.setdefault((test["path"], test["symbol"]), test)
    return list(unique.values())
