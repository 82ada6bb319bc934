"""Files and selections that the user put in the context. They need not be indexed."""

from indexer.api import Pin
from indexer.base.errors import McError, UsageError
from indexer.base.passages import Outline, render_outline
from indexer.base.paths import LARGEST_FILE
from indexer.base.text import split_lines
from indexer.index import Index
from indexer.retrieval.evidence import Evidence
from indexer.retrieval.packing import Excerpt, Packer, Page
from indexer.retrieval.query import Query
from indexer.retrieval.ranking import rank_chunks
from indexer.store.records import ParsedSection


def pack_pins(
    index: Index, query: Query, pins: list[Pin], packer: Packer, pages: dict[tuple[str, int], Page]
) -> list[Outline]:
    """Each pin whole if it fits, selections first. The others share the rest, as outlines and chunks."""
    too_long = []
    for pin in sorted(dict.fromkeys(pins), key=lambda pin: not pin.start):
        for section in _sections(index, pin):
            lines = split_lines(section.text)
            blank = Page(pin.path, section.cell, section.language, lines, section.definitions)
            page = pages.setdefault((pin.path, section.cell), blank)
            if pin.start > len(lines):
                raise UsageError(
                    f"{pin.path} has {len(lines):,} lines, so line {pin.start:,} is past its end."
                )
            whole = Excerpt(pin.start or 1, min(pin.end or len(lines), len(lines)))
            page.selections += [whole] * bool(pin.start)
            if lines and not packer.add(page, whole):
                too_long.append((page, whole, section))
    outlines = []
    for position, (page, whole, section) in enumerate(too_long):
        # One share of what is left stays free, for the code that the question needs from other files.
        share = packer.room * 3 // (3 * (len(too_long) - position) + 1)
        keep_free = packer.room - share
        outline = _outline(page, whole, share // 3)
        if outline["text"]:
            outlines.append(outline)
            packer.room -= len(render_outline(outline)) + 1
        for excerpt in _by_relevance(index, query, page, whole, section):
            if not packer.add(page, excerpt, keep_free) and not page.excerpts:
                part = page.densest(excerpt, query, packer.room - keep_free - len(page.path) - 160)
                if part:
                    packer.add(page, part, keep_free)
    return outlines


def _sections(index: Index, pin: Pin) -> list[ParsedSection]:
    (parsed,) = index.pool.parse(index.job._replace(max_size=LARGEST_FILE), {pin.path: ""})
    if parsed.skipped:
        raise McError(f"{pin.path} cannot be pinned: {parsed.skipped}.")
    if pin.start and parsed.sections and parsed.sections[0].cell:
        raise UsageError(f"{pin.path} is a notebook, whose lines count by cell. Pin it with no range.")
    return list(parsed.sections)


def _by_relevance(
    index: Index, query: Query, page: Page, whole: Excerpt, section: ParsedSection
) -> list[Excerpt]:
    file = index.catalog.files.get(page.path)
    ranked = rank_chunks(Evidence(index, query, {file.id}), [file.id])[file.id] if file else []
    scores = {entry.item.start: entry.score for entry in ranked if entry.item.cell == page.cell}
    excerpts = []
    for chunk in section.chunks:
        if chunk.start <= whole.end and whole.start <= chunk.end:
            shared = len(query.terms.keys() & chunk.text_terms.split())  # All there is for an unindexed file.
            score = scores.get(chunk.start, 0.0) if scores else shared
            excerpts.append(
                Excerpt(max(chunk.start, whole.start), min(chunk.end, whole.end), chunk.symbol, score)
            )
    return sorted(excerpts, key=lambda excerpt: -excerpt.score)[:100]


def _outline(page: Page, whole: Excerpt, size: int) -> Outline:
    """Every definition's first line. Where that is too long, the largest definitions' alone."""
    size -= len(render_outline(Outline(path=page.path, text=""))) + 1
    inside = [item for item in page.definitions if whole.start <= item.start <= whole.end]
    rows = {}
    for item in sorted(inside, key=lambda item: item.start - item.end):
        row = f"{item.start}-{item.end} {page.signature(item)}"
        if len(row) < size:
            rows[item.start] = row
            size -= len(row) + 1
    return Outline(path=page.path, text="\n".join(rows[start] for start in sorted(rows)))
