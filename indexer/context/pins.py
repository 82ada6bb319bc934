"""Files and selections that the user put in the context. They need not be indexed."""

from collections.abc import Sequence
from typing import NamedTuple

from indexer.api import Pin
from indexer.common.errors import McError, UsageError
from indexer.common.passages import SELECTED, Outline, render_outline
from indexer.common.paths import MAX_FILE_BYTES
from indexer.common.text import split_lines
from indexer.context.overview import repository_map
from indexer.context.packing import Candidate, Packer
from indexer.index import Index
from indexer.search.document import Excerpt, Page
from indexer.search.query import Query
from indexer.search.ranking import rank_chunks
from indexer.search.retriever import Evidence
from indexer.store.records import Chunk, ParsedSection

_PINNED = "pinned by the user"
_MOST_EXCERPTS = 100  # Of one pin that does not fit whole.
_LARGEST_FOLDER_OUTLINE = 6000  # Characters.


class _Pinned(NamedTuple):
    """The pinned lines of one file or cell."""

    page: Page
    lines: Excerpt
    chunks: list[Chunk]


def pack_pins(index: Index, query: Query, pins: Sequence[Pin], packer: Packer) -> list[Outline]:
    """Pack each pin whole if it fits, selections first. The others share the rest, as outlines and chunks."""
    folders = [pin for pin in dict.fromkeys(pins) if (index.root / pin.path).is_dir()]
    files = [pin for pin in dict.fromkeys(pins) if pin not in folders]
    too_long = []
    for pin in sorted(files, key=lambda pin: not pin.start):
        for section in _sections(index, pin):
            pinned = _open(pin, section)
            if pinned.page.lines and not packer.add(pinned.page, pinned.lines):
                too_long.append(pinned)
    outlines = _pack_folders(index, [pin.path for pin in folders], packer)
    for position, pinned in enumerate(too_long):
        # A third of a share stays free, for the code that the question needs from other files.
        share = packer.room * 3 // (3 * (len(too_long) - position) + 1)
        keep_free = packer.room - share
        outline = _outline(pinned, share // 3)
        if outline["text"]:
            outlines.append(outline)
            packer.room -= len(render_outline(outline)) + 1
        _pack_parts(query, pinned.page, _by_relevance(index, query, pinned), packer, keep_free)
    return outlines


def require_pinnable(index: Index, path: str, start: int) -> None:
    """Raise what packing a pin would, or that there is nothing to outline in a folder."""
    if not (index.root / path).is_dir():
        pin = Pin(path, start, start)
        for section in _sections(index, pin):
            _require_line(pin, split_lines(section.text))
    elif path != "." and not any(file.startswith(f"{path}/") for file in index.catalog.files):
        raise McError("No file in it is indexed.")


def _require_line(pin: Pin, lines: list[str]) -> None:
    if pin.start > len(lines):
        raise UsageError(f"{pin.path} has {len(lines):,} lines, so line {pin.start:,} is past its end.")


def _pack_folders(index: Index, folders: list[str], packer: Packer) -> list[Outline]:
    outlines = []
    for folder in folders:
        outline = Outline(path=f"{folder}/", text="")
        size = min(packer.room // (len(folders) + 1), _LARGEST_FOLDER_OUTLINE) - len(render_outline(outline))
        outline["text"] = repository_map(index, size, top="" if folder == "." else folder)
        if outline["text"]:
            outlines.append(outline)
            packer.room -= len(render_outline(outline)) + 1
    return outlines


def _sections(index: Index, pin: Pin) -> list[ParsedSection]:
    (parsed,) = index.workers.parse(index.job._replace(max_size=MAX_FILE_BYTES), {pin.path: ""})
    if parsed.skipped:
        raise McError(f"{pin.path} cannot be pinned: {parsed.skipped}.")
    if pin.start and parsed.sections and parsed.sections[0].cell:
        raise UsageError(f"{pin.path} is a notebook, whose lines count by cell. Pin it with no range.")
    return list(parsed.sections)


def _open(pin: Pin, section: ParsedSection) -> _Pinned:
    lines = split_lines(section.text)
    _require_line(pin, lines)
    page = Page(pin.path, section.cell, section.language, lines, section.definitions)
    reason = SELECTED if pin.start else _PINNED
    excerpt = Excerpt(pin.start or 1, min(pin.end or len(lines), len(lines)), reason=reason)
    return _Pinned(page, excerpt, section.chunks)


def _pack_parts(query: Query, page: Page, excerpts: list[Excerpt], packer: Packer, keep_free: int) -> None:
    """Pack the excerpts that fit. Rather than show nothing of a page, cut one down."""
    for excerpt in excerpts:
        if not packer.add(page, excerpt, keep_free) and not packer.shows(page):
            packer.add_part(Candidate(page, excerpt), query, keep_free)


def _by_relevance(index: Index, query: Query, pinned: _Pinned) -> list[Excerpt]:
    """The pinned lines as chunks, best first."""
    page, lines, chunks = pinned
    file = index.catalog.files.get(page.path)
    ranked = rank_chunks(Evidence(index, query, {file.id}), [file.id])[file.id] if file else []
    own = [entry for entry in ranked if entry.item.cell == page.cell]
    excerpts = []
    for chunk in chunks:
        start = max(chunk.start, lines.start)
        end = min(chunk.end, lines.end)
        if start <= end:
            shared = len(query.terms.keys() & chunk.text_terms.split())  # All there is for an unindexed file.
            inside = (entry.score for entry in own if chunk.start <= entry.item.start <= chunk.end)
            score = max(inside, default=0.0) if own else shared
            excerpts.append(Excerpt(start, end, chunk.symbol, score, _PINNED))
    return sorted(excerpts, key=lambda excerpt: -excerpt.score)[:_MOST_EXCERPTS]


def _outline(pinned: _Pinned, size: int) -> Outline:
    """Every definition's first line. Where that is too long, the largest definitions' alone."""
    page, lines, _ = pinned
    size -= len(render_outline(Outline(path=page.path, text=""))) + 1
    inside = [item for item in page.definitions if lines.start <= item.start <= lines.end]
    rows = {}
    for item in sorted(inside, key=lambda item: item.end - item.start, reverse=True):
        row = f"{item.start}-{item.end} {page.signature(item)}"
        if len(row) < size:
            rows[item.start] = row
            size -= len(row) + 1
    return Outline(path=page.path, text="\n".join(rows[start] for start in sorted(rows)))
