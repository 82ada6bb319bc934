"""Fit the parts of a context into a budget of characters, with snippets merged into as few passages as possible."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import ceil, inf
from operator import attrgetter

from indexer.passages import (
    CHARACTERS_PER_TOKEN,
    empty_context,
    render_context,
    render_outline,
    render_passages,
    render_pointers,
)
from indexer.protocol import CodeContext, LineRange, Outline, Passage, Pointer
from indexer.search.document import Document, Snippet, is_within
from indexer.search.query import Query
from indexer.storage.terms import terms

_MAX_MERGED_GAP_CHARS = 250  # Showing a gap this small costs little more than marking it.
_MIN_TRUNCATED_CHARS = 200
_MIN_DUPLICATE_CHARS = 200  # Shorter text, such as one call, is informative wherever it occurs.


class Packer:
    """Collects one context. A `reserve` is a number of characters that must stay free."""

    def __init__(
        self, tokens: int, already_shown: Sequence[LineRange] = (), max_passages: float = inf
    ) -> None:
        self.remaining = tokens * CHARACTERS_PER_TOKEN
        self.max_passages = max_passages
        self._already_shown = already_shown
        self._context = empty_context()
        self._snippets: dict[Document, list[Snippet]] = {}
        self._rendered_sizes: Counter[Document] = Counter()
        self._texts: dict[Document, str] = {}

    def finish(self) -> CodeContext:
        """Return the context. Its passages are grouped by document, in the order of their first snippets."""
        context = self._context
        context["passages"] = [
            item for snippets in self._snippets.values() for item in _to_passages(snippets)
        ]
        context["tokens"] = ceil(len(render_context(context)) / CHARACTERS_PER_TOKEN)
        return context

    def add(self, snippet: Snippet, reserve: int = 0) -> bool:
        """Add a snippet if it fits, and return whether it did."""
        cost = self.cost(snippet)
        if cost > self.remaining - reserve or self._has_too_many_passages(snippet):
            return False
        document = snippet.document
        self.remaining -= cost
        self._rendered_sizes[document] += cost
        self._snippets[document] = self._with(snippet)
        self._texts[document] = "\n".join(lines.text for lines in _merge(self._snippets[document], max_gap=0))
        return True

    def add_if_new(self, snippet: Snippet, reserve: int = 0) -> bool:
        """Add a snippet unless it is covered. Return False only if it does not fit."""
        if self.covers(snippet):
            return True
        may_fit = len(snippet.text) <= self.remaining - reserve or self.has_document(snippet.document)
        return may_fit and self.add(snippet, reserve)

    def add_truncated(self, snippet: Snippet, query: Query, reserve: int = 0) -> None:
        """Add the lines of a snippet that match the query best, if enough of them fit."""
        available = self.remaining - reserve
        max_chars = available
        while max_chars >= _MIN_TRUNCATED_CHARS and (part := _best_window(snippet, query, max_chars)):
            if self.add(part, reserve):
                return
            max_chars -= max(self.cost(part) - available, max_chars // 10)  # For its heading and gap marks.

    def add_pointers(self, pointers: Iterable[Pointer], limit: int, reserve: int = 0) -> list[Pointer]:
        """Add up to `limit` pointers to different lines while they fit, and return those."""
        packed = self._context["pointers"]
        start = len(packed)
        for pointer in pointers:
            cost = _size(render_pointers([*packed, pointer])) - _size(render_pointers(packed))
            if len(packed) == start + limit or cost > self.remaining - reserve:
                break
            if not any(is_within(pointer, other) for other in packed):
                self.remaining -= cost
                packed.append(pointer)
        return packed[start:]

    def add_outline(self, outline: Outline) -> None:
        if outline["text"]:
            self.remaining -= _size([render_outline(outline)])
            self._context["outlines"].append(outline)

    def add_map(self, text: str) -> None:
        self.remaining -= _size([render_context({**empty_context(), "map": text})])
        self._context["map"] = text

    def add_notice(self, notice: str) -> None:
        """Add a line to the notice, if it fits."""
        if notice and len(notice) < self.remaining:
            self.remaining -= _size([notice])
            self._context["notice"] = f"{self._context.get('notice', '')}\n{notice}".lstrip()

    def reserve_all_but(self, chars: int) -> int:
        return max(self.remaining - chars, 0)

    def cost(self, snippet: Snippet) -> int:
        """Return how many characters the snippet would add to the rendered context."""
        return (
            _size(render_passages(_to_passages(self._with(snippet)))) - self._rendered_sizes[snippet.document]
        )

    def covers(self, snippet: Snippet) -> bool:
        """Return whether the model has the lines or a copy of them, from this context or an earlier one."""
        document = snippet.document
        shown = _merge(self._snippets.get(document, []) + self.shown_earlier(document), max_gap=0)
        text = snippet.text
        is_copy = len(text) >= _MIN_DUPLICATE_CHARS and any(text in other for other in self._texts.values())
        return is_copy or any(lines.start <= snippet.start and snippet.end <= lines.end for lines in shown)

    def shown_earlier(self, document: Document) -> list[Snippet]:
        return [
            Snippet(document, lines.start, lines.end)
            for lines in self._already_shown
            if lines.path == document.path and lines.cell == document.cell
        ]

    def has_document(self, document: Document) -> bool:
        return document in self._snippets

    def _with(self, snippet: Snippet) -> list[Snippet]:
        """Return the packed snippets of a snippet's document, followed by it."""
        return [*self._snippets.get(snippet.document, []), snippet]

    def _has_too_many_passages(self, snippet: Snippet) -> bool:
        groups = self._snippets | {snippet.document: self._with(snippet)}
        counts = (len(_merge(snippets, _MAX_MERGED_GAP_CHARS)) for snippets in groups.values())
        return self.max_passages < inf and sum(counts) > self.max_passages


def _size(blocks: list[str]) -> int:
    return sum(len(block) + 1 for block in blocks)  # Each is followed by a newline.


def _to_passages(snippets: list[Snippet]) -> list[Passage]:
    """Return one document's selections unchanged, then its other lines merged, the earliest added first."""
    selections = [snippet for snippet in snippets if snippet.is_selection]
    others = _merge([snippet for snippet in snippets if not snippet.is_selection], _MAX_MERGED_GAP_CHARS)
    for selection in selections:
        others = [part for snippet in others for part in _subtract(snippet, selection)]
    others.sort(key=lambda snippet: not snippet.start <= snippets[0].start <= snippet.end)
    return list(map(_to_passage, selections + others))


def _to_passage(snippet: Snippet) -> Passage:
    """Say why a snippet is shown, and which definitions it shows only part of."""
    document, start, end, *_ = snippet
    passage = snippet.passage()
    passage["reason"] = snippet.reason
    if snippet.is_selection:
        passage["selected"] = True
    above = [item for item in document.enclosing(start) if item.start < start]
    below = [item for item in document.enclosing(end) if item.end > end]
    if above:
        passage["signature"] = document.signature(above[-1])
    if above or below:
        passage["enclosing"] = [above[-1].start if above else start, below[-1].end if below else end]
    return passage


def _merge(snippets: list[Snippet], max_gap: int) -> list[Snippet]:
    """Merge neighbouring snippets of one document. The best one gives its symbol, score and reason."""
    merged: list[Snippet] = []
    for snippet in sorted(snippets):
        if (
            merged
            and len(snippet.document.text(merged[-1].end + 1, snippet.start - 1).strip("\n")) <= max_gap
        ):
            last = merged.pop()
            snippet = max(last, snippet, key=attrgetter("score")).extended_to(last).extended_to(snippet)
        merged.append(snippet)
    return merged


def _subtract(snippet: Snippet, hole: Snippet) -> list[Snippet]:
    """Return the parts of a snippet above and below a hole, unless they are blank."""
    above = snippet._replace(end=min(snippet.end, hole.start - 1))
    below = snippet._replace(start=max(snippet.start, hole.end + 1))
    return [part for part in (above, below) if part.text.strip()]


def _best_window(snippet: Snippet, query: Query, max_chars: int) -> Snippet | None:
    """Return the consecutive lines with the most query terms that fit `max_chars`, with line numbers."""
    lines = snippet.text.split("\n")
    hits_per_line = [len(query.terms.keys() & terms(line).split()) for line in lines]
    sizes = [len(f"{snippet.end}\t{line}\n") for line in lines]
    best = None
    best_hits = -1
    start = 0
    for end in range(len(lines)):
        while sum(sizes[start : end + 1]) > max_chars:
            start += 1
        hits = sum(hits_per_line[start : end + 1])
        extends_best = best is not None and best.start == snippet.start + start
        if start <= end and (hits > best_hits or extends_best):
            best = snippet._replace(start=snippet.start + start, end=snippet.start + end)
            best_hits = hits
    return best
