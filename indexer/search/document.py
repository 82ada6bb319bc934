"""The text of one file or notebook cell, and how to cut readable excerpts from it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from indexer.common.compat import cached_property
from indexer.parsing.names import MAX_SIGNATURE_LENGTH, join_signature
from indexer.protocol import Passage, Pointer
from indexer.search.query import Query
from indexer.storage.records import Definition
from indexer.storage.terms import terms

_MAX_SIGNATURE_LINES = 12  # Annotations may precede a definition's name, and parameters follow it.

# A definition's preamble is the doc comment, decorators and attributes above it.
_PREAMBLE_LINE = re.compile(
    r"@\w|//|/\*|--|;;|\{-|\(\*|%|template\s*<|sig\b|\[[A-Z].*[\](,]$"
    r"|#(?!!|(include|define|undef|if|ifdef|ifndef|else|elif|endif|pragma|import|region|endregion)\b)"
)
_MULTILINE_DECORATOR_END = re.compile(r"[)\]}>]|end$")
_BLOCK_COMMENT_OPENERS = {"*/": "/*", "-}": "{-", "*)": "(*", '"""': "@doc"}  # By closer.

# Comments and docstrings of the common languages, roughly. Each alternative starts with a newline or a
# quote, which the regex engine can skip to quickly.
_COMMENT = re.compile(
    r'"""(?<!\'""")(?s:.*?)"""'
    r"|'''(?<!\"''')(?s:.*?)'''"
    r"|\n[ \t]*+(?:/\*(?s:.*?)(?:\*/|\Z)|(?://|#(?![\[!a-z])|--).*)"  # `#include` and `#[derive]` are code.
)


class Excerpt(NamedTuple):
    """An inclusive range of lines, counted from 1."""

    start: int
    end: int
    symbol: str = ""
    score: float = 0.0
    reason: str = ""

    def contains(self, other: "Excerpt") -> bool:
        return self.start <= other.start and other.end <= self.end


@dataclass(frozen=True)
class Document:
    """Documents are equal if they have the same path and cell."""

    path: str
    cell: int
    language: str = field(compare=False)
    lines: list[str] = field(compare=False)
    definitions: Sequence[Definition] = field(compare=False)  # In source order.

    def text(self, start: int, end: int) -> str:
        return "\n".join(self.lines[start - 1 : end])

    def code_length(self, start: int, end: int) -> int:
        """Count the characters outside comments."""
        return sum(self._code_lengths[start - 1 : end])

    @cached_property
    def _code_lengths(self) -> list[int]:
        return code_lengths("\n".join(self.lines))

    def enclosing(self, line: int) -> list[Definition]:
        """Return the definitions that contain a line, outermost first."""
        return [item for item in self.definitions if item.start <= line <= item.end]

    def overlapping(self, excerpt: Excerpt) -> list[Definition]:
        return [item for item in self.definitions if item.start <= excerpt.end and excerpt.start <= item.end]

    def excerpt_of(self, definition: Definition, score: float = 0.0, reason: str = "") -> Excerpt:
        """Return a definition's lines, with its preamble."""
        start = preamble_start(self.lines, definition.start)
        return Excerpt(start, definition.end, definition.qualified, score, reason)

    def expand_to_functions(self, excerpt: Excerpt, max_chars: int) -> Excerpt:
        """Grow an excerpt to cover each short function that it overlaps."""
        for definition in self.overlapping(excerpt):
            if (
                definition.kind == "function"
                and len(self.text(definition.start, definition.end)) <= max_chars
            ):
                start, end, *_ = self.excerpt_of(definition)
                excerpt = excerpt._replace(start=min(excerpt.start, start), end=max(excerpt.end, end))
        return excerpt

    def best_window(self, excerpt: Excerpt, query: Query, max_chars: int) -> Excerpt | None:
        """Return the consecutive lines with the most query terms that fit `max_chars`, with line numbers."""
        lines = self.lines[excerpt.start - 1 : excerpt.end]
        hits_per_line = [len(query.terms.keys() & terms(line).split()) for line in lines]
        line_overhead = len(f"{excerpt.end}\t\n")
        best = None
        best_hits = -1
        start = 0
        length = 0
        for end, line in enumerate(lines):
            length += len(line) + line_overhead
            while length > max_chars:
                length -= len(lines[start]) + line_overhead
                start += 1
            if start > end:
                continue
            window = excerpt._replace(start=excerpt.start + start, end=excerpt.start + end)
            hits = sum(hits_per_line[start : end + 1])
            extends_best = best is not None and best.start == window.start
            if hits > best_hits or extends_best:
                best = window
                best_hits = hits
        return best

    def signature(self, definition: Definition) -> str:
        """Return the line that names a definition, joined with the rest of its parameter list."""
        head = self.lines[definition.start - 1 : definition.end][:_MAX_SIGNATURE_LINES]
        first = next((row for row, line in enumerate(head) if definition.name in line), None)
        return definition.name if first is None else join_signature(head[first:])[:MAX_SIGNATURE_LENGTH]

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
        above = [item for item in self.enclosing(start) if item.start < start]
        below = [item for item in self.enclosing(end) if item.end > end]
        if above:
            passage["signature"] = self.signature(above[-1])
        if above or below:
            passage["enclosing"] = [above[-1].start if above else start, below[-1].end if below else end]
        return passage

    def pointer(self, excerpt: Excerpt, reason: str) -> Pointer:
        """Point to an excerpt, with the signature of the definition that gives it its symbol."""
        pointer = pointer_to(
            self.path, self.cell, Definition("", excerpt.symbol, "", excerpt.start, excerpt.end)
        )
        named = (item for item in self.overlapping(excerpt) if item.qualified == excerpt.symbol)
        return {**pointer, "signature": next(map(self.signature, named), ""), "reason": reason}


def pointer_to(path: str, cell: int, definition: Definition) -> Pointer:
    pointer = Pointer(
        path=path, start_line=definition.start, end_line=definition.end, symbol=definition.qualified
    )
    if cell:
        pointer["cell"] = cell
    return pointer


def is_within(inner: Pointer, outer: Pointer) -> bool:
    if outer["path"] != inner["path"] or outer.get("cell") != inner.get("cell"):
        return False
    return outer["start_line"] <= inner["start_line"] <= inner["end_line"] <= outer["end_line"]


def preamble_start(lines: Sequence[str], start: int, stop_line: int = 0) -> int:
    """Return the first line of the preamble of the definition at `start`, looking only below `stop_line`."""
    depth = _indentation(lines[start - 1])
    opener = ""  # Set while walking up through a block comment.
    for number in range(start - 1, stop_line, -1):
        line = lines[number - 1]
        text = line.strip()
        openers = (opener for closer, opener in _BLOCK_COMMENT_OPENERS.items() if text.endswith(closer))
        opener = opener or next(openers, "")
        if opener and opener not in text:
            continue
        opener = ""
        if _indentation(line) == depth and _PREAMBLE_LINE.match(text):
            start = number
        elif not text or not (_indentation(line) > depth or _MULTILINE_DECORATOR_END.match(text)):
            break
    return start


def code_lengths(text: str) -> list[int]:
    """Count each line's characters outside comments."""
    code = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), f"\n{text}")
    return [len(line) for line in code.split("\n")[1:]]


def comment_ratio(text: str) -> float:
    """Return the fraction of the characters that are in comments."""
    return 1 - len(_COMMENT.sub("", f"\n{text}")) / (len(text) + 1)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
