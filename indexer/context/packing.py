"""Fit snippets into a budget of characters, merged into as few passages as possible."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import inf
from operator import attrgetter
from typing import NamedTuple

from indexer.passages import SELECTION_REASON, render_passages, render_pointers
from indexer.protocol import LineRange, Passage, Pointer
from indexer.search.document import Document, Excerpt, is_within
from indexer.search.query import Query
from indexer.search.retriever import Retriever
from indexer.storage.catalog import ChunkRow

_MAX_MERGED_GAP_CHARS = 250  # Showing a gap this small costs little more than marking it.
_MIN_TRUNCATED_CHARS = 200
_MIN_DUPLICATE_CHARS = 200  # Shorter text, such as one call, is informative wherever it occurs.


class Snippet(NamedTuple):
    """Lines that may go in a context. The excerpt's score is the probability that they are needed."""

    document: Document
    excerpt: Excerpt

    @classmethod
    def from_chunk(cls, retriever: Retriever, chunk: ChunkRow, probability: float, reason: str) -> "Snippet":
        excerpt = Excerpt(chunk.start, chunk.end, chunk.symbol, probability, reason)
        return cls(retriever.document(chunk.file, chunk.cell), excerpt)

    @property
    def text(self) -> str:
        return self.document.text(self.excerpt.start, self.excerpt.end)


class Packer:
    """Collects the excerpts and pointers of one context. A `reserve` is a number of characters that must stay free."""

    def __init__(
        self, max_chars: int, already_shown: Sequence[LineRange] = (), max_passages: float = inf
    ) -> None:
        self.remaining = max_chars
        self.pointers: list[Pointer] = []
        self.max_passages = max_passages
        self._already_shown = already_shown
        self._excerpts: dict[Document, list[Excerpt]] = {}
        self._rendered_sizes: Counter[Document] = Counter()
        self._texts: dict[Document, str] = {}

    def add(self, snippet: Snippet, reserve: int = 0) -> bool:
        """Add a snippet if it fits, and return whether it did."""
        cost = self.cost(snippet)
        if cost > self.remaining - reserve or self._has_too_many_passages(snippet):
            return False
        self.remaining -= cost
        document, excerpt = snippet
        self._rendered_sizes[document] += cost
        self._excerpts.setdefault(document, []).append(excerpt)
        merged = _merge(document, self._excerpts[document], max_gap=0)
        self._texts[document] = "\n".join(document.text(lines.start, lines.end) for lines in merged)
        return True

    def add_if_new(self, snippet: Snippet, reserve: int = 0) -> bool:
        """Add a snippet unless it is covered. Return False only if it does not fit."""
        if self.covers(snippet):
            return True
        may_fit = len(snippet.text) <= self.remaining - reserve or self.has_document(snippet.document)
        return may_fit and self.add(snippet, reserve)

    def add_truncated(self, snippet: Snippet, query: Query, reserve: int = 0) -> None:
        """Add the lines of a snippet that match the query best, if enough of them fit."""
        document, excerpt = snippet
        available = self.remaining - reserve
        max_chars = available
        while max_chars >= _MIN_TRUNCATED_CHARS and (
            window := document.best_window(excerpt, query, max_chars)
        ):
            part = Snippet(document, window)
            if self.add(part, reserve):
                return
            max_chars -= max(self.cost(part) - available, max_chars // 10)  # For its heading and gap marks.

    def add_pointers(self, pointers: Iterable[Pointer], limit: int, reserve: int = 0) -> list[Pointer]:
        """Add up to `limit` pointers to different lines while they fit, and return those."""
        added: list[Pointer] = []
        for pointer in pointers:
            cost = _pointers_size([*self.pointers, pointer]) - _pointers_size(self.pointers)
            if len(added) == limit or cost > self.remaining - reserve:
                break
            if not any(is_within(pointer, other) for other in self.pointers):
                self.remaining -= cost
                self.pointers.append(pointer)
                added.append(pointer)
        return added

    def reserve_all_but(self, chars: int) -> int:
        return max(self.remaining - chars, 0)

    def charge(self, text: str) -> None:
        """Deduct text that is not a passage from the budget, with the newline that follows it."""
        self.remaining -= len(text) + 1

    def cost(self, snippet: Snippet) -> int:
        """Return how many characters the snippet would add to the rendered context."""
        document, excerpt = snippet
        passages = _to_passages(document, [*self._excerpts.get(document, []), excerpt])
        return sum(len(block) + 1 for block in render_passages(passages)) - self._rendered_sizes[document]

    def covers(self, snippet: Snippet) -> bool:
        """Return whether the model has the lines or a copy of them, from this context or an earlier one."""
        document, excerpt = snippet
        shown = _merge(document, self._excerpts.get(document, []) + self.shown_earlier(document), max_gap=0)
        text = snippet.text
        is_copy = len(text) >= _MIN_DUPLICATE_CHARS and any(text in other for other in self._texts.values())
        return is_copy or any(lines.contains(excerpt) for lines in shown)

    def shown_earlier(self, document: Document) -> list[Excerpt]:
        return [
            Excerpt(lines.start, lines.end)
            for lines in self._already_shown
            if lines.path == document.path and lines.cell == document.cell
        ]

    def has_document(self, document: Document) -> bool:
        return document in self._excerpts

    def passages(self) -> list[Passage]:
        """Return the passages grouped by document, in the order in which the documents were added."""
        return [
            passage
            for document, excerpts in self._excerpts.items()
            for passage in _to_passages(document, excerpts)
        ]

    def _has_too_many_passages(self, snippet: Snippet) -> bool:
        document, excerpt = snippet
        excerpts = self._excerpts | {document: [*self._excerpts.get(document, []), excerpt]}
        counts = (len(_merge(*item, _MAX_MERGED_GAP_CHARS)) for item in excerpts.items())
        return self.max_passages < inf and sum(counts) > self.max_passages


def _pointers_size(pointers: list[Pointer]) -> int:
    return sum(len(block) + 1 for block in render_pointers(pointers))


def _to_passages(document: Document, excerpts: list[Excerpt]) -> list[Passage]:
    """Return the user's selections unchanged, then the other lines merged, the earliest added first."""
    selections = [excerpt for excerpt in excerpts if excerpt.reason == SELECTION_REASON]
    others = [excerpt for excerpt in excerpts if excerpt.reason != SELECTION_REASON]
    others = _merge(document, others, _MAX_MERGED_GAP_CHARS)
    for selection in selections:
        others = [part for excerpt in others for part in _subtract(document, excerpt, selection)]
    others.sort(key=lambda excerpt: not excerpt.start <= excerpts[0].start <= excerpt.end)
    return [document.passage(excerpt) for excerpt in selections + others]


def _merge(document: Document, excerpts: list[Excerpt], max_gap: int) -> list[Excerpt]:
    """Merge neighbouring excerpts. The best one gives its symbol, score and reason."""
    merged: list[Excerpt] = []
    for excerpt in sorted(excerpts):
        if merged and len(document.text(merged[-1].end + 1, excerpt.start - 1).strip("\n")) <= max_gap:
            last = merged.pop()
            best = max(last, excerpt, key=attrgetter("score"))
            merged.append(best._replace(start=last.start, end=max(last.end, excerpt.end)))
        else:
            merged.append(excerpt)
    return merged


def _subtract(document: Document, excerpt: Excerpt, hole: Excerpt) -> list[Excerpt]:
    """Return the parts of an excerpt above and below a hole, unless they are blank."""
    above = excerpt._replace(end=min(excerpt.end, hole.start - 1))
    below = excerpt._replace(start=max(excerpt.start, hole.end + 1))
    return [part for part in (above, below) if document.text(part.start, part.end).strip()]
