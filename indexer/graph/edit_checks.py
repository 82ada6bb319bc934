"""Answers `FindUnfinished`."""

from indexer import api
from indexer.graph import reach
from indexer.graph.impact import covering_tests
from indexer.graph.reach import Step
from indexer.graph.references import ReferenceWriter
from indexer.index import Index
from indexer.unfinished.calls import find_misfits
from indexer.unfinished.change import Change, Leftover, namesakes
from indexer.unfinished.removals import find_removals
from indexer.unfinished.repeats import find_repeats

_MOST_LINES = 50
_MOST_TESTS = 20
_TEST_DEPTH = 2  # Calls between a test and the definition.


def find_unfinished(index: Index, request: api.FindUnfinished) -> api.Unfinished:
    change = Change(index, request.before)
    leftovers = [*find_removals(change), *find_misfits(change), *find_repeats(change)]
    # A syntax error can hide definitions that are still there.
    broken = [path for path in sorted({item.symbol.path for item in leftovers}) if _is_broken(change, path)]
    findings = [_finding(change, item) for item in leftovers if item.symbol.path not in broken]
    return api.Unfinished(findings=findings, broken=broken)


def _is_broken(change: Change, path: str) -> bool:
    before = change.old_sources[path].text
    return bool(change.index.workers.signatures.call("breaks_syntax", path, before, change.source(path).text))


def _finding(change: Change, leftover: Leftover) -> api.Finding:
    writer = ReferenceWriter(change.index)
    steps = writer.in_order(Step(reference, depth=1) for reference in leftover.references)
    references = [step.reference for step in steps]
    return api.Finding(
        kind=leftover.kind,
        path=leftover.symbol.path,
        symbol=leftover.symbol.definition.qualified,
        detail=leftover.detail,
        lines=[writer.match(item.path, item.line, item.column) for item in references[:_MOST_LINES]],
        total=len(references),
        certain=all(item.certain for item in references),
        tests=[] if leftover.kind == "repeat" else _tests(change, leftover)[:_MOST_TESTS],
    )


def _tests(change: Change, leftover: Leftover) -> list[api.Place]:
    """The tests that reached the definition before the edits."""
    graph = change.earlier
    callers = reach.callers(graph, namesakes(graph, leftover.symbol), _TEST_DEPTH)
    return covering_tests(change.index, graph, callers.steps, leftover.symbol.path)
