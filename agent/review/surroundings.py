"""What the index adds to a diff: the callers that were not changed, and the tests that reach the change."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from agent.context.briefing import Exhibit
from agent.conversation.quotes import Quote
from agent.review.parts import Excerpt, Part
from agent.sizes import size_of
from agent.workspace.files import Files
from indexer import api
from indexer.base.passages import MATCH_WIDTH, fenced, numbered
from indexer.base.paths import is_notebook

Item = TypeVar("Item")

_TESTS_SHARE = 0.3
_MOST_CALLERS = 8  # Of one definition. More of them seldom differ.
_MOST_TESTS = 10  # Of one file.
_LINES_BEFORE = 2
_LINES_AFTER = 4  # The rest of a call's arguments, and what is done with its result.
_CALLERS = "Callers that the change leaves as they were:"
_TESTS = "Tests that reach the change:"
_NOTE_SIZE = 40


class _Caller(NamedTuple):
    reference: api.Reference
    callee: str  # With what became of it, as in "tax (modified)".


class Surroundings:
    def __init__(self, impact: api.ImpactByFile | None, diff: list[Excerpt], files: Files) -> None:
        """`diff` is the whole change. `impact` is None where the index could not be asked."""
        self._touched = {file["path"]: file for file in impact["files"]} if impact else {}
        self._files = files
        self._added_lines = {
            (excerpt.file.path, row.cell, row.line)
            for excerpt in diff
            for row in excerpt.rows
            if row.mark == "+"
        }
        self._added_symbols = {
            symbol["symbol"]: path
            for path, file in self._touched.items()
            for symbol in file["symbols"]
            if symbol["change"] == "added"
        }

    def around(self, part: Part, limit: int) -> Exhibit:
        """As much as fits `limit` bytes. Each definition gets a caller before any gets a second."""
        tests = self._tests(part, int(limit * _TESTS_SHARE))
        callers = self._callers(part, limit - size_of(tests))
        return Exhibit("\n\n".join(filter(None, [callers.text, tests])), callers.quotes)

    def _callers(self, part: Part, limit: int) -> Exhibit:
        groups = [self._callers_of(symbol) for excerpt in part for symbol in self._symbols_in(excerpt)]
        by_place = {_place(caller.reference): caller for group in groups for caller in group}
        chosen = list(
            {_place(caller.reference): caller for caller in _by_turns(groups, _MOST_CALLERS)}.values()
        )
        limit -= size_of(_CALLERS) + _NOTE_SIZE
        shown = [self._show(caller, _LINES_BEFORE, _LINES_AFTER) for caller in chosen]
        if sum(size_of(exhibit.text) + 1 for exhibit in shown) > limit:
            shown = [self._show(caller, 0, 0) for caller in chosen]
        texts = _first_that_fit([exhibit.text for exhibit in shown], limit)
        if not by_place or limit < 0:
            return Exhibit("", [])
        quotes = [quote for exhibit in shown[: len(texts)] for quote in exhibit.quotes]
        return Exhibit(_listing(_CALLERS, texts, len(by_place)), quotes)

    def _symbols_in(self, excerpt: Excerpt) -> Iterator[api.TouchedSymbol]:
        file = excerpt.file
        for touched in self._touched_by(excerpt):
            for symbol in touched["symbols"]:
                is_removed = symbol["change"] == "removed"
                lines = (row.line for row in excerpt.rows if (row.mark == "-") == is_removed)
                is_inside = any(symbol["start_line"] <= line <= symbol["end_line"] for line in lines)
                if excerpt.is_whole or is_inside or is_notebook(file.path):
                    yield symbol

    def _touched_by(self, excerpt: Excerpt) -> list[api.TouchedFile]:
        paths = (excerpt.file.renamed_from, excerpt.file.path)
        return [self._touched[path] for path in paths if path in self._touched]

    def _callers_of(self, symbol: api.TouchedSymbol) -> list[_Caller]:
        name = symbol["symbol"]
        fate: str = symbol["change"]
        if fate == "removed" and name in self._added_symbols:
            fate = f"moved to {self._added_symbols[name]}"
        unchanged = [caller for caller in symbol["callers"] if _place(caller) not in self._added_lines]
        # The import of a name that still exists cannot have broken.
        telling = [caller for caller in unchanged if caller["kind"] != "import" or fate != "modified"]
        return [_Caller(caller, f"{name} ({fate})") for caller in telling]

    def _show(self, caller: _Caller, before: int, after: int) -> Exhibit:
        """The lines are read here, as the agent knows more secrets than the index does."""
        path, cell, line = _place(caller.reference)
        start = max(line - before, 1)
        lines = (self._files.lines(path, cell) or [])[start - 1 : line + after]
        verb = "uses" if caller.reference["certain"] else "may use"
        heading = f"{_label(caller.reference)} {verb} {caller.callee}"
        shortened = [text if len(text) <= MATCH_WIDTH else f"{text[:MATCH_WIDTH]} [cut]" for text in lines]
        if before or after:
            text = f"{heading}\n{fenced(numbered(shortened, start))}"
        else:
            text = f"{heading}: {''.join(shortened).strip()}"
        return Exhibit(text, [Quote(path, start, lines, cell, cut=shortened != lines)])

    def _tests(self, part: Part, limit: int) -> str:
        touched = [file for excerpt in part for file in self._touched_by(excerpt)]
        if not touched:
            return ""
        groups = [list(map(_label, file["tests"])) for file in touched]
        total = len({test for group in groups for test in group})
        if not total:
            return "The index found no test that reaches this code."
        chosen = list(dict.fromkeys(_by_turns(groups, _MOST_TESTS)))
        return _listing(_TESTS, _first_that_fit(chosen, limit - size_of(_TESTS) - _NOTE_SIZE), total)


def _place(reference: api.Reference) -> tuple[str, int, int]:
    return reference["path"], reference.get("cell", 0), reference["line"]


def _label(place: Mapping[str, object]) -> str:
    cell = f" (cell {place['cell']})" if "cell" in place else ""
    return f"{place['path']}:{place['line']}{cell} {place['symbol']}".rstrip()


def _by_turns(groups: Iterable[list[Item]], most: int) -> Iterator[Item]:
    for turn in zip_longest(*(group[:most] for group in groups)):
        yield from (item for item in turn if item is not None)


def _first_that_fit(texts: list[str], limit: int) -> list[str]:
    for count, text in enumerate(texts):
        limit -= size_of(text) + 1
        if limit < 0:
            return texts[:count]
    return texts


def _listing(title: str, rows: list[str], total: int) -> str:
    left_out = [f"[{total - len(rows):,} more not shown]"] if total > len(rows) else []
    return "\n".join([title, *rows, *left_out])
