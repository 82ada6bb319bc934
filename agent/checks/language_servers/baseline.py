"""Separates the errors that edits caused from those that were there before, even if those have moved."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import NamedTuple

from indexer.common.line_diff import diff_hunks
from indexer.common.text import split_lines

# Identifies a line in both versions of a file: ("line", its old number) if unchanged, else ("hunk", number).
_Anchor = tuple[str, int]


class Diagnostic(NamedTuple):
    """An error that a language server found."""

    line: int  # 0-based, like the column.
    column: int
    code: str
    message: str


class CheckedText(NamedTuple):
    text: str
    diagnostics: list[Diagnostic]


class CheckedFile(NamedTuple):
    """One file's errors before and after the edits."""

    path: str
    before: CheckedText
    after: CheckedText


class AnchoredDiagnostic(NamedTuple):
    """A diagnostic, with what is needed to recognise it in another version of its file."""

    path: str
    diagnostic: Diagnostic
    source_line: str  # Stripped.
    anchor: _Anchor


def _by_anchor(error: AnchoredDiagnostic) -> Hashable:
    return error.path, error.anchor, error.diagnostic.message


def _by_source_line(error: AnchoredDiagnostic) -> Hashable:
    """Match an error in code that moved, even to another file."""
    return error.source_line, error.diagnostic.message


def _by_position(error: AnchoredDiagnostic) -> Hashable:
    """Match an error whose message changed, as it does when a type is renamed."""
    return error.path, error.anchor, error.source_line, error.diagnostic.column, error.diagnostic.code


class ErrorBaseline:
    """The errors that each file had when a turn first checked it."""

    def __init__(self) -> None:
        self._initial: dict[str, list[AnchoredDiagnostic]] = {}

    def new_errors(self, files: list[CheckedFile]) -> list[AnchoredDiagnostic]:
        """Return the errors that the edits caused. Each old error cancels at most one."""
        old: list[AnchoredDiagnostic] = []
        new: list[AnchoredDiagnostic] = []
        hidden: list[AnchoredDiagnostic] = []  # A syntax error can hide old errors until it is fixed.
        for file in files:
            before, after = _anchor_file(file)
            old += before
            new += after
            hidden += _subtract(self._initial.setdefault(file.path, before), before, _by_source_line)
        for key in (_by_anchor, _by_source_line, _by_position):
            old, new = _subtract(old, new, key), _subtract(new, old, key)
        return _subtract(new, hidden, _by_source_line)


def _subtract(
    errors: list[AnchoredDiagnostic],
    others: list[AnchoredDiagnostic],
    key: Callable[[AnchoredDiagnostic], Hashable],
) -> list[AnchoredDiagnostic]:
    """Return the multiset difference by `key`, in the original order."""
    available = Counter(map(key, others))
    unmatched = []
    for error in errors:
        if available[key(error)]:
            available[key(error)] -= 1
        else:
            unmatched.append(error)
    return unmatched


def _anchor_file(file: CheckedFile) -> tuple[list[AnchoredDiagnostic], list[AnchoredDiagnostic]]:
    old_lines = split_lines(file.before.text)
    new_lines = split_lines(file.after.text)
    old_anchors: list[_Anchor] = []
    new_anchors: list[_Anchor] = []
    for number, hunk in enumerate(diff_hunks(old_lines, new_lines)):
        if hunk.is_equal:
            unchanged = [("line", line) for line in range(hunk.old_start, hunk.old_end)]
            old_anchors += unchanged
            new_anchors += unchanged
        else:
            old_anchors += [("hunk", number)] * (hunk.old_end - hunk.old_start)
            new_anchors += [("hunk", number)] * (hunk.new_end - hunk.new_start)

    def anchor(version: CheckedText, lines: list[str], anchors: list[_Anchor]) -> list[AnchoredDiagnostic]:
        return [
            AnchoredDiagnostic(file.path, item, lines[item.line].strip(), anchors[item.line])
            if 0 <= item.line < len(lines)
            else AnchoredDiagnostic(file.path, item, "", ("end", 0))
            for item in sorted(set(version.diagnostics))
        ]

    return anchor(file.before, old_lines, old_anchors), anchor(file.after, new_lines, new_anchors)
