"""Fits chosen lines into a budget of characters, as few passages as possible."""

from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from indexer.api import LineRange
from indexer.common.passages import SELECTED, Passage, render_passages
from indexer.search.document import Excerpt, Page
from indexer.search.query import Query
from indexer.search.retriever import Evidence
from indexer.store.catalog import ChunkRow

_GAP = 80  # Characters between two passages that cost no more than marking the gap.
_SMALLEST_PART = 200  # Of a candidate that does not fit whole.
_SHORTEST_COPY = 200  # Shorter text, such as one call, is news wherever it stands.


class Candidate(NamedTuple):
    """Lines that may go in a context. The excerpt's score is the chance that they are needed."""

    page: Page
    excerpt: Excerpt

    @classmethod
    def of(cls, evidence: Evidence, chunk: ChunkRow, chance: float, reason: str) -> "Candidate":
        excerpt = Excerpt(chunk.start, chunk.end, chunk.symbol, chance, reason)
        return cls(evidence.page(chunk.file, chunk.cell), excerpt)

    @property
    def size(self) -> int:
        return len(self.page.text(self.excerpt.start, self.excerpt.end))


class Packer:
    """The excerpts of one context, and the characters that are left for more."""

    def __init__(self, characters: int, held: Sequence[LineRange] = ()) -> None:
        self.room = characters
        self._held = held
        self._chosen: dict[Page, list[Excerpt]] = {}
        self._sizes: Counter[Page] = Counter()
        self._texts: set[str] = set()

    def add(self, page: Page, excerpt: Excerpt, keep_free: int = 0) -> bool:
        """Add an excerpt if it fits, and return whether it did."""
        cost = self.cost(page, excerpt)
        if cost > self.room - keep_free:
            return False
        self.room -= cost
        self._sizes[page] += cost
        self._chosen.setdefault(page, []).append(excerpt)
        text = page.text(excerpt.start, excerpt.end)
        if len(text) >= _SHORTEST_COPY:
            self._texts.add(text)
        return True

    def offer(self, candidate: Candidate, keep_free: int = 0) -> bool:
        """Add a candidate unless the model will have it anyway. False if it does not fit."""
        if self.holds(candidate):
            return True
        may_fit = candidate.size <= self.room - keep_free or self.shows(candidate.page)
        return may_fit and self.add(*candidate, keep_free)

    def add_part(self, candidate: Candidate, query: Query, keep_free: int = 0) -> bool:
        """Add the lines of a candidate that hold the most of the query, if enough of them fit."""
        page, excerpt = candidate
        size = self.room - keep_free
        while size >= _SMALLEST_PART and (part := page.densest(excerpt, query, size)):
            if self.add(page, part, keep_free):
                return True
            size -= max(self.cost(page, part) - (self.room - keep_free), size // 10)  # Its heading and marks.
        return False

    def cost(self, page: Page, excerpt: Excerpt) -> int:
        return _size(page, [*self._chosen.get(page, []), excerpt]) - self._sizes[page]

    def holds(self, candidate: Candidate) -> bool:
        """Whether the lines are in this context or in the model's window already, or a copy of them is."""
        page, excerpt = candidate
        shown = _merged(page, [*self._chosen.get(page, []), *self._held_of(page)], gap=0)
        covered = any(lines.start <= excerpt.start and excerpt.end <= lines.end for lines in shown)
        return covered or page.text(excerpt.start, excerpt.end) in self._texts

    def shows(self, page: Page) -> bool:
        return page in self._chosen

    def passages(self) -> list[Passage]:
        """The passages by page, in the order of arrival."""
        return [passage for page, excerpts in self._chosen.items() for passage in _passages(page, excerpts)]

    def _held_of(self, page: Page) -> list[Excerpt]:
        own = [lines for lines in self._held if lines.path == page.path and lines.cell == page.cell]
        return [Excerpt(lines.start, lines.end) for lines in own]


def _size(page: Page, excerpts: list[Excerpt]) -> int:
    return sum(len(block) + 1 for block in render_passages(_passages(page, excerpts)))


def _passages(page: Page, excerpts: list[Excerpt]) -> list[Passage]:
    """Selections as they were given, then the rest, merged and cut around them. The first to arrive leads."""
    selections = [excerpt for excerpt in excerpts if excerpt.reason == SELECTED]
    others = _merged(page, [excerpt for excerpt in excerpts if excerpt.reason != SELECTED], _GAP)
    for selection in selections:
        others = [part for excerpt in others for part in _outside(page, excerpt, selection)]
    others.sort(key=lambda excerpt: not excerpt.start <= excerpts[0].start <= excerpt.end)
    return [page.passage(excerpt) for excerpt in selections + others]


def _merged(page: Page, excerpts: list[Excerpt], gap: int) -> list[Excerpt]:
    """Neighbours as one excerpt, which has the symbol, score and reason of the best of them."""
    merged: list[Excerpt] = []
    for excerpt in sorted(excerpts):
        if merged and len(page.text(merged[-1].end + 1, excerpt.start - 1).strip("\n")) <= gap:
            last = merged.pop()
            best = max(last, excerpt, key=attrgetter("score"))
            merged.append(best._replace(start=last.start, end=max(last.end, excerpt.end)))
        else:
            merged.append(excerpt)
    return merged


def _outside(page: Page, excerpt: Excerpt, hole: Excerpt) -> list[Excerpt]:
    """The parts of an excerpt above and below a hole, where they have any text."""
    above = excerpt._replace(end=min(excerpt.end, hole.start - 1))
    below = excerpt._replace(start=max(excerpt.start, hole.end + 1))
    return [part for part in (above, below) if page.text(part.start, part.end).strip()]
