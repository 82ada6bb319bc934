"""Adds to a failed command's result the code that its output names, which saves the model a read."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from agent.conversation.quotes import Quote
from agent.sizes import byte_size, truncate_middle
from agent.tools.base import Result
from agent.tools.locations import Location, named_locations
from agent.workspace.workspace import Workspace
from indexer.api import LineRange
from indexer.base.passages import numbered
from indexer.base.paths import folder_within

_HEADING = "[mc] The code at the places that this output names:"
_SHARE = 0.35  # Of the result's bytes, unless the output leaves more.
_LARGEST = 3000  # Bytes.
_MOST_PLACES = 4
_MOST_TRIED = 30
_LEAST_BEFORE = 3  # Lines.
_MOST_BEFORE = 12
_MOST_AFTER = 4
_CLOSES_BLOCK = re.compile(r"[)\]};,]+|end")


def with_named_lines(result: Result, workspace: Workspace, held: Sequence[LineRange], limit: int) -> Result:
    """The result within `limit` bytes. Its text is masked already. `held` is what the model has."""
    room = min(max(int(limit * _SHARE), limit - byte_size(result.text)), _LARGEST)
    excerpts = _Excerpts(truncate_middle(result.text, limit - room), held, room - byte_size(_HEADING) - 2)
    folder = folder_within(workspace.root, result.failed_in or workspace.root)
    locations = named_locations(result.text, folder, workspace.files, workspace.tree.files)
    for location in islice(locations, _MOST_TRIED):
        excerpts.add(location, workspace.files.lines(location.path) or [])
    code = _render(excerpts.shown)
    appendix = f"\n\n{_HEADING}\n{code}" if code else ""
    text = truncate_middle(result.text, limit - byte_size(appendix)) + appendix
    return replace(result, text=text, quotes=[*excerpts.shown, *excerpts.printed])


class _Excerpts:
    def __init__(self, output: str, held: Sequence[LineRange], room: int) -> None:
        self.shown: list[Quote] = []
        self.printed: list[Quote] = []  # Named lines that the output gives itself, and so may be cited.
        self._output = output
        self._held = held
        self._room = room

    def add(self, location: Location, lines: list[str]) -> None:
        path, named = location
        if not 0 < named <= len(lines) or len(self.shown) == _MOST_PLACES:
            return
        around = _around(lines, named)
        new = [number for number in around if lines[number - 1].strip() and not self._is_held(path, number)]
        unprinted = [number for number in new if lines[number - 1].strip() not in self._output]
        if named in new and named not in unprinted:
            self.printed.append(Quote(path, named, [lines[named - 1]], cut=True))
        if not unprinted or unprinted[0] > named:  # The model has all that leads up to the line.
            return
        if self._is_held(path, named) and self._is_held(path, max(named - 1, 1)):
            return
        for start, end in ((unprinted[0], max(new[-1], named)), (named, named)):
            merged = _merged(self.shown, Quote(path, start, lines[start - 1 : end]), lines)
            if byte_size(_render(merged)) <= self._room:
                self.shown = merged
                return

    def _is_held(self, path: str, number: int) -> bool:
        return any(item.path == path and item.start <= number <= item.end for item in self._held)


def _around(lines: list[str], named: int) -> range:
    """A few lines on each side, within the outermost block that opens nearby, most often a function."""
    window = range(max(named - _MOST_BEFORE, 1), named + 1)
    depths = {number: _depth(lines[number - 1]) for number in window if lines[number - 1].strip()}
    start = min(reversed(depths), key=depths.__getitem__, default=named)
    depth = depths.get(start, 0)
    if depth == depths.get(named, depth):  # No block opens nearby.
        return range(max(named - _LEAST_BEFORE, 1), min(named + _MOST_AFTER, len(lines)) + 1)
    end = named
    for line in lines[named : named + _MOST_AFTER]:
        is_outside = line.strip() and _depth(line) <= depth
        if not is_outside or _CLOSES_BLOCK.fullmatch(line.strip()):
            end += 1
        if is_outside:
            break
    return range(start, end + 1)


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _merged(quotes: list[Quote], new: Quote, lines: list[str]) -> list[Quote]:
    """The quotes and a new one, which takes in those that it touches."""
    touched = [
        old
        for old in quotes
        if old.path == new.path and old.start <= new.end + 1 and new.start <= old.end + 1
    ]
    start = min(quote.start for quote in (*touched, new))
    end = max(quote.end for quote in (*touched, new))
    merged = [quote for quote in quotes if quote not in touched]
    merged.insert(
        quotes.index(touched[0]) if touched else len(quotes), Quote(new.path, start, lines[start - 1 : end])
    )
    return merged


def _render(quotes: list[Quote]) -> str:
    return "\n".join(
        f"{quote.path}:{quote.start}-{quote.end}\n{numbered(quote.lines, quote.start)}" for quote in quotes
    )
