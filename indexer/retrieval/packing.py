"""Fits chosen lines into a budget of characters, as few passages as possible."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from indexer.base.passages import Passage, render_passage
from indexer.chunking.terms import terms
from indexer.retrieval.query import Query
from indexer.store.records import Definition

_GAP = 80  # Characters between two passages that cost less than a second heading.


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
        merged: list[Excerpt] = []
        for excerpt in sorted(item for item in excerpts if item not in self.selections):
            if merged and len(self.text(merged[-1].end + 1, excerpt.start - 1)) <= _GAP:
                best = max(merged[-1], excerpt, key=lambda item: item.score)
                merged[-1] = best._replace(start=merged[-1].start, end=max(merged[-1].end, excerpt.end))
            else:
                merged.append(excerpt)
        selected = [item for item in excerpts if item in self.selections]
        for hole in selected:
            halves = (
                (
                    item._replace(end=min(item.end, hole.start - 1)),
                    item._replace(start=max(item.start, hole.end + 1)),
                )
                for item in merged
            )
            merged = [
                half
                for pair in halves
                for half in pair
                if half.start <= half.end and self.text(half.start, half.end).strip()
            ]
        return [self._passage(excerpt) for excerpt in selected + merged]

    def densest(self, excerpt: Excerpt, query: Query, size: int) -> Excerpt | None:
        """The run of at most `size` characters that holds the most of the query."""
        lines = self.lines[excerpt.start - 1 : excerpt.end]
        hits = [len(query.terms.keys() & terms(line).split()) for line in lines]
        best, best_hits, start, length = None, -1, 0, 0
        for end, line in enumerate(lines):
            length += len(line) + 1
            while length > size:
                length, start = length - len(lines[start]) - 1, start + 1
            found = sum(hits[start : end + 1])
            if start <= end and (found > best_hits or (best and best.start == excerpt.start + start)):
                best, best_hits = (
                    excerpt._replace(start=excerpt.start + start, end=excerpt.start + end),
                    found,
                )
        return best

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
        opening = self.lines[definition.start - 1 : definition.start + 5]  # Annotations may come first.
        return next((line for line in opening if definition.name in line), definition.name).strip()[:120]


class Packer:
    def __init__(self, characters: int) -> None:
        self.room = characters
        self._pages: list[Page] = []
        self._texts: set[str] = set()

    def add(self, page: Page, excerpt: Excerpt, keep_free: int = 0) -> bool:
        """Whether it fitted."""
        cost = _size(page, [*page.excerpts, excerpt]) - _size(page, page.excerpts)
        if cost > self.room - keep_free:
            return False
        self.room -= cost
        if not page.excerpts:
            self._pages.append(page)
        page.excerpts.append(excerpt)
        self._texts.add(page.text(excerpt.start, excerpt.end))
        return True

    def holds(self, page: Page, excerpt: Excerpt) -> bool:
        """These lines are in already, or a copy of them is."""
        covered = any(held.start <= excerpt.start and excerpt.end <= held.end for held in page.excerpts)
        return covered or page.text(excerpt.start, excerpt.end) in self._texts

    def passages(self) -> list[Passage]:
        """By file in the order of arrival, and within a file starting from the first to arrive."""
        return [
            passage
            for page in self._pages
            for passage in sorted(
                page.passages(page.excerpts),
                key=lambda item: not item["start_line"] <= page.excerpts[0].start <= item["end_line"],
            )
        ]


def _size(page: Page, excerpts: list[Excerpt]) -> int:
    return sum(len(render_passage(passage)) + 1 for passage in page.passages(excerpts))
