"""Tells the errors that edits have caused from those that were there before, wherever those have moved."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import NamedTuple

from agent.integrations.language_servers.messages import Problem
from agent.workspace.diff import diff_hunks
from indexer.common.text import split_lines


class Version(NamedTuple):
    text: str
    problems: list[Problem]


class Comparison(NamedTuple):
    """One file, without the edits and with them."""

    path: str
    before: Version
    after: Version


class Placed(NamedTuple):
    """An error, with what can identify it in another version."""

    path: str
    problem: Problem
    source: str  # Its line, stripped.
    place: tuple[str, int]  # The old number of a line that was kept, or else the number of its hunk.


Key = Callable[[Placed], Hashable]


def _same_place(error: Placed) -> Hashable:
    return error.path, error.place, error.problem.message


def _same_source(error: Placed) -> Hashable:
    """Code that moved, even to another file."""
    return error.source, error.problem.message


def _same_spot(error: Placed) -> Hashable:
    """The words of an old error change with the name of a type."""
    return error.path, error.place, error.source, error.problem.column, error.problem.code


class OldErrors:
    """The errors that each file had when a turn first looked at it."""

    def __init__(self) -> None:
        self._first: dict[str, list[Placed]] = {}

    def leave_out(self, comparisons: list[Comparison]) -> list[Placed]:
        """The errors that are new. Each old error accounts for one at most."""
        old: list[Placed] = []
        new: list[Placed] = []
        hidden: list[Placed] = []  # By a syntax error, say. They come back when that is mended.
        for comparison in comparisons:
            before, after = _placed(comparison)
            old += before
            new += after
            hidden += _unmatched(self._first.setdefault(comparison.path, before), before, _same_source)
        for key in (_same_place, _same_source, _same_spot):
            old, new = _unmatched(old, new, key), _unmatched(new, old, key)
        return _unmatched(new, hidden, _same_source)


def _unmatched(errors: list[Placed], others: list[Placed], key: Key) -> list[Placed]:
    available = Counter(map(key, others))
    left = []
    for error in errors:
        if available[key(error)]:
            available[key(error)] -= 1
        else:
            left.append(error)
    return left


def _placed(comparison: Comparison) -> tuple[list[Placed], list[Placed]]:
    old_lines = split_lines(comparison.before.text)
    new_lines = split_lines(comparison.after.text)
    old_places: list[tuple[str, int]] = []
    new_places: list[tuple[str, int]] = []
    for number, hunk in enumerate(diff_hunks(old_lines, new_lines)):
        if hunk.is_equal:
            kept = [("line", line) for line in range(hunk.old_start, hunk.old_end)]
            old_places += kept
            new_places += kept
        else:
            old_places += [("hunk", number)] * (hunk.old_end - hunk.old_start)
            new_places += [("hunk", number)] * (hunk.new_end - hunk.new_start)

    def place_all(problems: list[Problem], lines: list[str], places: list[tuple[str, int]]) -> list[Placed]:
        return [
            Placed(comparison.path, problem, lines[problem.line].strip(), places[problem.line])
            if 0 <= problem.line < len(lines)
            else Placed(comparison.path, problem, "", ("end", 0))
            for problem in sorted(set(problems))
        ]

    before = place_all(comparison.before.problems, old_lines, old_places)
    return before, place_all(comparison.after.problems, new_lines, new_places)
