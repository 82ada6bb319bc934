"""The text of one file or notebook cell, and the ways to cut a readable passage from it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from indexer.common.passages import Passage, Pointer
from indexer.search.query import Query
from indexer.store.records import Definition
from indexer.store.terms import terms

_BELONGS = re.compile(
    r"@\w|//|/\*|--|;;|\{-|\(\*|%|template\s*<|sig\b|\[[A-Z].*[\](,]$"
    r"|#(?!!|(include|define|undef|if|ifdef|ifndef|else|elif|endif|pragma|import|region|endregion)\b)"
)
_CONTINUES = re.compile(r"[)\]}>]|end$")  # The last line of a decorator that has several.
# How a comment of several lines ends, and how it starts.
_BLOCKS = {"*/": "/*", "-}": "{-", "*)": "(*", '"""': "@doc"}


def preamble_start(lines: Sequence[str], start: int, floor: int = 0) -> int:
    """The first line of the definition that opens at `start`. `floor` is the last that belongs to another."""
    depth = _indentation(lines[start - 1])
    opener = ""
    for number in range(start - 1, floor, -1):
        line = lines[number - 1]
        text = line.strip()
        opener = opener or next((_BLOCKS[closer] for closer in _BLOCKS if text.endswith(closer)), "")
        if opener and opener not in text:
            continue
        opener = ""
        if _indentation(line) == depth and _BELONGS.match(text):
            start = number
        elif not text or not (_indentation(line) > depth or _CONTINUES.match(text)):
            break
    return start


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


_SIGNATURE_LINES = 12  # Annotations may come before a definition's name, and parameters after it.
_LONGEST_SIGNATURE = 200


class Excerpt(NamedTuple):
    start: int
    end: int
    symbol: str = ""
    score: float = 0.0
    reason: str = ""


@dataclass(frozen=True)
class Page:
    """Pages are equal if they have the same path and cell."""

    path: str
    cell: int
    language: str = field(compare=False)
    lines: list[str] = field(compare=False)
    definitions: Sequence[Definition] = field(compare=False)  # In source order.

    def text(self, start: int, end: int) -> str:
        return "\n".join(self.lines[start - 1 : end])

    def around(self, line: int) -> list[Definition]:
        """The definitions that hold a line, from the outermost to the innermost."""
        return [item for item in self.definitions if item.start <= line <= item.end]

    def overlapping(self, excerpt: Excerpt) -> list[Definition]:
        return [item for item in self.definitions if item.start <= excerpt.end and excerpt.start <= item.end]

    def whole(self, definition: Definition, score: float = 0.0, reason: str = "") -> Excerpt:
        """A definition with the decorators and comments above it."""
        start = preamble_start(self.lines, definition.start)
        return Excerpt(start, definition.end, definition.qualified, score, reason)

    def widened(self, excerpt: Excerpt, names: Collection[str]) -> Excerpt:
        """The excerpt with all of each function that it cuts and that has one of the names."""
        for definition in self.overlapping(excerpt):
            if definition.kind == "function" and definition.name in names:
                whole = self.whole(definition)
                excerpt = excerpt._replace(
                    start=min(excerpt.start, whole.start), end=max(excerpt.end, whole.end)
                )
        return excerpt

    def densest(self, excerpt: Excerpt, query: Query, size: int) -> Excerpt | None:
        """The run of at most `size` characters, numbers included, that holds the most of the query."""
        lines = self.lines[excerpt.start - 1 : excerpt.end]
        hits = [len(query.terms.keys() & terms(line).split()) for line in lines]
        numbering = len(f"{excerpt.end}\t\n")
        best = None
        best_hits = -1
        start = 0
        length = 0
        for end, line in enumerate(lines):
            length += len(line) + numbering
            while length > size:
                length -= len(lines[start]) + numbering
                start += 1
            if start > end:
                continue
            run = excerpt._replace(start=excerpt.start + start, end=excerpt.start + end)
            found = sum(hits[start : end + 1])
            extends_best = best is not None and best.start == run.start
            if found > best_hits or extends_best:
                best = run
                best_hits = found
        return best

    def signature(self, definition: Definition) -> str:
        """The line that names a definition, joined with those that its parameters run on to."""
        opening = self.lines[definition.start - 1 : definition.end][:_SIGNATURE_LINES]
        first = next((row for row, line in enumerate(opening) if definition.name in line), None)
        if first is None:
            return definition.name
        signature = ""
        for line in opening[first:]:
            signature += f" {line.strip()}"
            if signature.count("(") <= signature.count(")"):
                break
        return signature.replace("( ", "(").replace(", )", ")").strip()[:_LONGEST_SIGNATURE]

    def passage(self, excerpt: Excerpt) -> Passage:
        start, end, symbol, score, reason = excerpt
        passage = Passage(
            path=self.path,
            start_line=start,
            end_line=end,
            symbol=symbol,
            language=self.language,
            score=round(score, 4),
            text=self.text(start, end),
        )
        if self.cell:
            passage["cell"] = self.cell
        if reason:
            passage["reason"] = reason
        above = [item for item in self.around(start) if item.start < start]
        below = [item for item in self.around(end) if item.end > end]
        if above:
            passage["signature"] = self.signature(above[-1])
        if above or below:
            passage["enclosing"] = [above[-1].start if above else start, below[-1].end if below else end]
        return passage

    def pointer(self, definition: Definition, reason: str) -> Pointer:
        pointer = Pointer(
            path=self.path,
            start_line=definition.start,
            end_line=definition.end,
            symbol=definition.qualified,
            signature=self.signature(definition),
            reason=reason,
        )
        if self.cell:
            pointer["cell"] = self.cell
        return pointer
