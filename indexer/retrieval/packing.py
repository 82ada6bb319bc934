"""Fits chosen lines into a budget of characters, as few passages as possible."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from indexer.base.passages import Passage, render_passage
from indexer.retrieval.query import Query
from indexer.store.records import Definition
from indexer.store.terms import terms

_GAP = 80  # Characters between two passages that cost less than a second heading.
_HEADING = 160  # Characters that a passage may take beyond its path and its text.
_SIGNATURE_LINES = 6  # Annotations may come before a definition's name.
_LONGEST_SIGNATURE = 120


class Excerpt(NamedTuple):
    start: int
    end: int
    symbol: str = ""
    score: float = 0.0


@dataclass
class Page:
    """One file or notebook cell, and the excerpts chosen from it."""

    path: str
    cell: int
    language: str
    lines: list[str]
    definitions: Sequence[Definition]
    excerpts: list[Excerpt] = field(default_factory=list)
    selections: list[Excerpt] = field(default_factory=list)  # Lines that the user pointed at.

    def text(self, start: int, end: int) -> str:
        return "\n".join(self.lines[start - 1 : end])

    def passages(self, excerpts: list[Excerpt]) -> list[Passage]:
        """Selections as they were given, then the rest, merged, and cut around the selections."""
        selected = [excerpt for excerpt in excerpts if excerpt in self.selections]
        others = self._merged([excerpt for excerpt in excerpts if excerpt not in self.selections])
        for selection in selected:
            others = [part for excerpt in others for part in self._outside(excerpt, selection)]
        return [self._passage(excerpt) for excerpt in selected + others]

    def densest(self, excerpt: Excerpt, query: Query, size: int) -> Excerpt | None:
        """The run of at most `size` characters that holds the most of the query."""
        lines = self.lines[excerpt.start - 1 : excerpt.end]
        hits = [len(query.terms.keys() & terms(line).split()) for line in lines]
        best = None
        best_hits = -1
        start = 0
        length = 0
        for end, line in enumerate(lines):
            length += len(line) + 1
            while length > size:
                length -= len(lines[start]) + 1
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

    def _merged(self, excerpts: list[Excerpt]) -> list[Excerpt]:
        """Neighbours as one excerpt, which has the symbol and score of the best of them."""
        merged: list[Excerpt] = []
        for excerpt in sorted(excerpts):
            if merged and len(self.text(merged[-1].end + 1, excerpt.start - 1)) <= _GAP:
                last = merged.pop()
                best = max(last, excerpt, key=attrgetter("score"))
                merged.append(best._replace(start=last.start, end=max(last.end, excerpt.end)))
            else:
                merged.append(excerpt)
        return merged

    def _outside(self, excerpt: Excerpt, hole: Excerpt) -> list[Excerpt]:
        """The parts of an excerpt above and below a hole, where they have any text."""
        above = excerpt._replace(end=min(excerpt.end, hole.start - 1))
        below = excerpt._replace(start=max(excerpt.start, hole.end + 1))
        return [part for part in (above, below) if self.text(part.start, part.end).strip()]

    def _passage(self, excerpt: Excerpt) -> Passage:
        passage = Passage(
            path=self.path,
            start_line=excerpt.start,
            end_line=excerpt.end,
            symbol=excerpt.symbol,
            language=self.language,
            score=round(excerpt.score, 4),
            text=self.text(excerpt.start, excerpt.end),
        )
        if self.cell:
            passage["cell"] = self.cell
        around = [item for item in self.definitions if item.start < excerpt.start <= item.end]
        if around:
            passage["signature"] = self.signature(around[-1])
        return passage

    def signature(self, definition: Definition) -> str:
        """The line that names a definition."""
        first = definition.start - 1
        opening = self.lines[first : first + _SIGNATURE_LINES]
        named = next((line for line in opening if definition.name in line), definition.name)
        return named.strip()[:_LONGEST_SIGNATURE]


class Packer:
    """The pages of one context, and the characters that are left for more."""

    def __init__(self, characters: int) -> None:
        self.room = characters
        self.pages: dict[tuple[str, int], Page] = {}  # By path and cell.
        self._filled: list[Page] = []
        self._texts: set[str] = set()

    def add(self, page: Page, excerpt: Excerpt, keep_free: int = 0) -> bool:
        """Add an excerpt if it fits, and return whether it did."""
        cost = _size(page, [*page.excerpts, excerpt]) - _size(page, page.excerpts)
        if cost > self.room - keep_free:
            return False
        self.room -= cost
        if not page.excerpts:
            self._filled.append(page)
        page.excerpts.append(excerpt)
        self._texts.add(page.text(excerpt.start, excerpt.end))
        return True

    def text_room(self, page: Page, keep_free: int) -> int:
        """The characters of text that one more passage of a page may have."""
        return self.room - keep_free - len(page.path) - _HEADING

    def holds(self, page: Page, excerpt: Excerpt) -> bool:
        """Whether the excerpt's lines are in already, or a copy of them is."""
        covered = any(held.start <= excerpt.start and excerpt.end <= held.end for held in page.excerpts)
        return covered or page.text(excerpt.start, excerpt.end) in self._texts

    def passages(self) -> list[Passage]:
        """The passages by page, in the order of arrival. A page's first excerpt leads its others."""
        ordered = []
        for page in self._filled:
            first = page.excerpts[0].start
            passages = page.passages(page.excerpts)
            leading = [item for item in passages if item["start_line"] <= first <= item["end_line"]]
            ordered += leading + [item for item in passages if item not in leading]
        return ordered


def _size(page: Page, excerpts: list[Excerpt]) -> int:
    return sum(len(render_passage(passage)) + 1 for passage in page.passages(excerpts))
