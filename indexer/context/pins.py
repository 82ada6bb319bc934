"""Pack the files, selections and folders that the user attached. The files need not be indexed."""

from collections.abc import Sequence
from typing import NamedTuple

from indexer.common.errors import McError, UsageError
from indexer.context.overview import repository_map
from indexer.context.packing import Packer, Snippet
from indexer.passages import SELECTION_REASON, render_outline
from indexer.protocol import Outline, Pin
from indexer.search.definitions import parse_from_disk, to_document
from indexer.search.document import Excerpt
from indexer.search.query import Query
from indexer.search.ranking import rank_chunks_for_search
from indexer.search.retriever import Retriever
from indexer.storage.records import Chunk
from indexer.storage.snapshot import IndexSnapshot

_PINNED_REASON = "pinned by the user"
_MAX_CHUNKS_PER_PIN = 100
_MAX_FOLDER_OUTLINE_CHARS = 6000


class _PinnedSection(NamedTuple):
    """The pinned lines of one file or notebook cell, and all of that file's or cell's chunks."""

    snippet: Snippet
    chunks: list[Chunk]


def pack_pins(index: IndexSnapshot, query: Query, pins: Sequence[Pin], packer: Packer) -> list[Outline]:
    """Pack each pin whole if it fits, selections first. Return outlines of the others and of folders."""
    folders = [pin for pin in dict.fromkeys(pins) if (index.root / pin.path).is_dir()]
    files = [pin for pin in dict.fromkeys(pins) if pin not in folders]
    too_long = []
    for pin in sorted(files, key=lambda pin: not pin.start):
        for section in _load_pin(index, pin):
            if section.snippet.document.lines and not packer.add(section.snippet):
                too_long.append(section)
    outlines = _outline_folders(index, [pin.path for pin in folders], packer)
    for position, section in enumerate(too_long):
        # Each gets an equal share. A third of a share stays free for code from other files.
        share = packer.remaining * 3 // (3 * (len(too_long) - position) + 1)
        reserve = packer.remaining - share
        outline = _outline_file(section.snippet, share // 3)
        if outline["text"]:
            outlines.append(outline)
            packer.charge(render_outline(outline))
        for snippet in _rank_pinned_chunks(index, query, section):
            if not packer.add(snippet, reserve) and not packer.has_document(snippet.document):
                packer.add_truncated(snippet, query, reserve)
    return outlines


def validate_pin(index: IndexSnapshot, pin: Pin) -> None:
    """Raise `McError` for a file that cannot be pinned, or for a folder with no indexed file."""
    if not (index.root / pin.path).is_dir():
        _load_pin(index, pin)
    elif pin.path != "." and not any(path.startswith(f"{pin.path}/") for path in index.catalog.files):
        raise McError("No file in it is indexed.")


def _load_pin(index: IndexSnapshot, pin: Pin) -> list[_PinnedSection]:
    parsed = parse_from_disk(index, pin.path)
    if parsed.skipped:
        raise McError(f"{pin.path} cannot be pinned: {parsed.skipped}.")
    sections = []
    for section in parsed.sections:
        if pin.start and section.cell:
            raise UsageError(f"{pin.path} is a notebook, whose lines count by cell. Pin it with no range.")
        document = to_document(pin.path, section)
        line_count = len(document.lines)
        if pin.start > line_count:
            raise UsageError(f"{pin.path} has {line_count:,} lines, so line {pin.start:,} is past its end.")
        reason = SELECTION_REASON if pin.start else _PINNED_REASON
        excerpt = Excerpt(pin.start or 1, min(pin.end or line_count, line_count), reason=reason)
        sections.append(_PinnedSection(Snippet(document, excerpt), section.chunks))
    return sections


def _rank_pinned_chunks(index: IndexSnapshot, query: Query, section: _PinnedSection) -> list[Snippet]:
    """Return the pinned lines as chunks, best first. An unindexed file is ranked by its query terms alone."""
    document, pinned = section.snippet
    file = index.catalog.files.get(document.path)
    ranked = rank_chunks_for_search(Retriever(index, query, {file.id}), [file.id])[file.id] if file else []
    ranked = [entry for entry in ranked if entry.item.cell == document.cell]
    excerpts = []
    for chunk in section.chunks:
        start = max(chunk.start, pinned.start)
        end = min(chunk.end, pinned.end)
        if start <= end:
            term_count = len(query.terms.keys() & chunk.text_terms.split())
            scores = (entry.score for entry in ranked if chunk.start <= entry.item.start <= chunk.end)
            score = max(scores, default=0.0) if ranked else term_count
            excerpts.append(Excerpt(start, end, chunk.symbol, score, _PINNED_REASON))
    excerpts.sort(key=lambda excerpt: -excerpt.score)
    return [Snippet(document, excerpt) for excerpt in excerpts[:_MAX_CHUNKS_PER_PIN]]


def _outline_file(snippet: Snippet, max_chars: int) -> Outline:
    """List the signatures in a snippet. If they do not all fit, the largest definitions win."""
    document, excerpt = snippet
    remaining = max_chars - len(render_outline(Outline(path=document.path, text=""))) - 1
    definitions = [item for item in document.definitions if excerpt.start <= item.start <= excerpt.end]
    rows = {}
    for definition in sorted(definitions, key=lambda item: item.end - item.start, reverse=True):
        row = f"{definition.start}-{definition.end} {document.signature(definition)}"
        if len(row) < remaining:
            rows[definition.start] = row
            remaining -= len(row) + 1
    return Outline(path=document.path, text="\n".join(rows[start] for start in sorted(rows)))


def _outline_folders(index: IndexSnapshot, folders: list[str], packer: Packer) -> list[Outline]:
    outlines = []
    for folder in folders:
        outline = Outline(path=f"{folder}/", text="")
        share = min(packer.remaining // (len(folders) + 1), _MAX_FOLDER_OUTLINE_CHARS)
        max_chars = share - len(render_outline(outline))
        outline["text"] = repository_map(index, max_chars, top="" if folder == "." else folder)
        if outline["text"]:
            outlines.append(outline)
            packer.charge(render_outline(outline))
    return outlines
