"""What the index adds to a diff: the callers that were not changed, and the tests that reach the change."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from agent.conversation.inputs import QuotedText
from agent.conversation.quotes import Quote
from agent.review.parts import Excerpt, Part
from agent.sizes import byte_size
from agent.workspace.files import Files
from indexer import api
from indexer.common.file_types import is_notebook
from indexer.common.passages import MATCH_WIDTH, fenced, numbered

Place = Mapping[str, Any]  # A caller or a test: `path`, `line`, `symbol`, and perhaps `cell`.

_TESTS_SHARE = 0.3
_MOST_CALLERS = 8  # Of one definition. More of them seldom differ.
_MOST_CALLEES = 3  # Of one line. A call through a base may mean any override.
_MOST_TESTS = 10  # Of one file.
_LINES_BEFORE = 2
_LINES_AFTER = 4  # The rest of a call's arguments, and what is done with its result.
_CALLERS = "Callers that the change leaves as they were:"
_TESTS = "Tests that may reach the change:"
_NOTE_SIZE = 40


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
        self._paths = {
            (symbol["symbol"], symbol["change"]): path
            for path, file in self._touched.items()
            for symbol in file["symbols"]
        }

    def around(self, part: Part, limit: int) -> QuotedText:
        """As much as fits `limit` bytes. Each definition gets a caller before any gets a second."""
        tests = self._tests(part, int(limit * _TESTS_SHARE))
        callers = self._callers(part, limit - byte_size(tests.text))
        return QuotedText(
            "\n\n".join(filter(None, [callers.text, tests.text])), callers.quotes + tests.quotes
        )

    def _callers(self, part: Part, limit: int) -> QuotedText:
        groups = []
        callees = defaultdict(list)
        for symbol in (symbol for excerpt in part for symbol in self._symbols_in(excerpt)):
            groups.append(self._callers_of(symbol))
            for reference in groups[-1]:
                callees[_place(reference)].append(f"{symbol['symbol']} ({self._fate(symbol)})")
        headed = []
        for caller in _by_turns(groups, _MOST_CALLERS):
            verb = "uses" if caller["certain"] else "may use"
            names = ", ".join(list(dict.fromkeys(callees[_place(caller)]))[:_MOST_CALLEES])
            headed.append((caller, f"{_label(caller)} {verb} {names}"))
        rows = [self._with_neighbours(*entry) for entry in headed]
        if len(_first_that_fit(rows, limit - byte_size(_CALLERS))) < len(rows):
            rows = [self._one_line(*entry) for entry in headed]
        return _listing(_CALLERS, rows, len(callees), limit)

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

    def _callers_of(self, symbol: api.TouchedSymbol) -> list[api.Reference]:
        unchanged = [caller for caller in symbol["callers"] if _place(caller) not in self._added_lines]
        # The import of a name that still exists cannot have broken.
        return [
            caller for caller in unchanged if caller["kind"] != "import" or symbol["change"] != "modified"
        ]

    def _fate(self, symbol: api.TouchedSymbol) -> str:
        source = self._paths.get((symbol["symbol"], "removed"))
        target = self._paths.get((symbol["symbol"], "added"))
        if source and target and symbol["change"] != "modified":
            return f"removed from {source}, added to {target}"
        return symbol["change"]

    def _tests(self, part: Part, limit: int) -> QuotedText:
        groups = [file["tests"] for excerpt in part for file in self._touched_by(excerpt)]
        total = len({_place(test) for group in groups for test in group})
        if groups and not total:
            return QuotedText("The index found no test that reaches this code.", [])
        rows = []
        for test in _by_turns(groups, _MOST_TESTS):
            is_whole_file = test["line"] == 1 and not test["symbol"]
            rows.append(QuotedText(test["path"], []) if is_whole_file else self._one_line(test, _label(test)))
        return _listing(_TESTS, rows, total, limit)

    def _with_neighbours(self, place: Place, heading: str) -> QuotedText:
        quote = self._quote(place, _LINES_BEFORE, _LINES_AFTER)
        return QuotedText(
            f"{heading}\n{fenced(numbered(map(_shortened, quote.lines), quote.start))}", [quote]
        )

    def _one_line(self, place: Place, heading: str) -> QuotedText:
        quote = self._quote(place, 0, 0)
        return QuotedText(f"{heading}: {_shortened(''.join(quote.lines).strip())}", [quote])

    def _quote(self, place: Place, before: int, after: int) -> Quote:
        """The lines are read here, as the agent knows more secrets than the index does."""
        path, cell, line = _place(place)
        start = max(line - before, 1)
        lines = (self._files.lines(path, cell) or [])[start - 1 : line + after]
        return Quote(path, start, lines, cell, cut=any(len(text) > MATCH_WIDTH for text in lines))


def _place(place: Place) -> tuple[str, int, int]:
    return place["path"], place.get("cell", 0), place["line"]


def _label(place: Place) -> str:
    cell = f" (cell {place['cell']})" if "cell" in place else ""
    return f"{place['path']}:{place['line']}{cell} {place['symbol']}".rstrip()


def _shortened(line: str) -> str:
    return line if len(line) <= MATCH_WIDTH else f"{line[:MATCH_WIDTH]} [cut]"


def _by_turns(groups: Iterable[Sequence[Place]], most: int) -> list[Place]:
    """The first of each group, then the second of each, and so on. Each line comes once."""
    turns = zip_longest(*(group[:most] for group in groups))
    return list({_place(place): place for turn in turns for place in turn if place}.values())


def _first_that_fit(rows: list[QuotedText], limit: int) -> list[QuotedText]:
    limit -= _NOTE_SIZE
    for count, row in enumerate(rows):
        limit -= byte_size(row.text) + 1
        if limit < 0:
            return rows[:count]
    return rows


def _listing(title: str, rows: list[QuotedText], total: int, limit: int) -> QuotedText:
    if not total:
        return QuotedText("", [])
    rows = _first_that_fit(rows, limit - byte_size(title))
    left_out = [f"[{total - len(rows):,} more not shown]"] if total > len(rows) else []
    text = "\n".join([title, *(row.text for row in rows), *left_out])
    return QuotedText(text, [quote for row in rows for quote in row.quotes])
