"""Pack the files, selections and folders that the user attached. The files need not be indexed."""

from collections.abc import Iterator, Sequence
from heapq import nlargest

from indexer.common.errors import McError, UsageError
from indexer.context.overview import repository_map
from indexer.context.packing import Packer
from indexer.passages import render_outline
from indexer.protocol import Outline, Pin
from indexer.search.document import Document, Snippet
from indexer.search.query import Query
from indexer.search.ranking import rank_chunks_for_search
from indexer.search.retriever import Retriever
from indexer.search.symbols import parse_from_disk
from indexer.storage.records import Chunk
from indexer.storage.snapshot import IndexSnapshot

_PINNED_REASON = "pinned by the user"
_MAX_CHUNKS_PER_PIN = 100
_MAX_FOLDER_OUTLINE_CHARS = 6000


def pack_pins(index: IndexSnapshot, query: Query, pins: Sequence[Pin], packer: Packer) -> None:
    """Pack each pin whole if it fits, selections first. The others, and folders, get outlines."""
    folders = [pin for pin in dict.fromkeys(pins) if (index.root / pin.path).is_dir()]
    files = [pin for pin in dict.fromkeys(pins) if pin not in folders]
    too_long = []
    for pin in sorted(files, key=lambda pin: not pin.start):
        for pinned, chunks in _load_pin(index, pin):
            if pinned.document.lines and not packer.add(pinned):
                too_long.append((pinned, chunks))
    for pin in folders:
        share = min(packer.remaining // (len(folders) + 1), _MAX_FOLDER_OUTLINE_CHARS)
        packer.add_outline(_outline_folder(index, pin.path, share))
    for position, (pinned, chunks) in enumerate(too_long):
        # Each gets an equal share. A third of a share stays free for code from other files.
        share = packer.remaining * 3 // (3 * (len(too_long) - position) + 1)
        reserve = packer.remaining - share
        packer.add_outline(_outline_file(pinned, share // 3))
        for snippet in _rank_pinned_chunks(index, query, pinned, chunks):
            if not packer.add(snippet, reserve) and not packer.has_document(snippet.document):
                packer.add_truncated(snippet, query, reserve)


def validate_pin(index: IndexSnapshot, pin: Pin) -> None:
    """Raise `McError` for a file that cannot be pinned, or for a folder with no indexed file."""
    if not (index.root / pin.path).is_dir():
        list(_load_pin(index, pin))
    elif pin.path != "." and not any(path.startswith(f"{pin.path}/") for path in index.catalog.files):
        raise McError("No file in it is indexed.")


def _load_pin(index: IndexSnapshot, pin: Pin) -> Iterator[tuple[Snippet, list[Chunk]]]:
    """Yield the pinned lines of a file or of each notebook cell, with all of that file's or cell's chunks."""
    parsed = parse_from_disk(index, pin.path)
    if parsed.skipped:
        raise McError(f"{pin.path} cannot be pinned: {parsed.skipped}.")
    for section in parsed.sections:
        if pin.start and section.cell:
            raise UsageError(f"{pin.path} is a notebook, whose lines count by cell. Pin it with no range.")
        document = Document.from_parsed(pin.path, section)
        line_count = len(document.lines)
        if pin.start > line_count:
            raise UsageError(f"{pin.path} has {line_count:,} lines, so line {pin.start:,} is past its end.")
        reason = "selected by the user" if pin.start else _PINNED_REASON
        end = min(pin.end or line_count, line_count)
        yield (
            Snippet(document, pin.start or 1, end, reason=reason, is_selection=bool(pin.start)),
            section.chunks,
        )


def _rank_pinned_chunks(
    index: IndexSnapshot, query: Query, pinned: Snippet, chunks: list[Chunk]
) -> list[Snippet]:
    """Return the pinned lines as chunks, best first. An unindexed file is ranked by its query terms alone."""
    document = pinned.document
    file = index.catalog.files.get(document.path)
    ranked = rank_chunks_for_search(Retriever(index, query, {file.id}), [file.id])[file.id] if file else []
    ranked = [entry for entry in ranked if entry.item.cell == document.cell]
    snippets = []
    for chunk in chunks:
        start = max(chunk.start, pinned.start)
        end = min(chunk.end, pinned.end)
        if start <= end:
            term_count = len(query.terms.keys() & chunk.text_terms.split())
            scores = (entry.score for entry in ranked if chunk.start <= entry.item.start <= chunk.end)
            score = max(scores, default=0.0) if ranked else term_count
            snippets.append(Snippet(document, start, end, chunk.symbol, score, _PINNED_REASON))
    return nlargest(_MAX_CHUNKS_PER_PIN, snippets, key=lambda snippet: snippet.score)


def _outline_file(snippet: Snippet, max_chars: int) -> Outline:
    """List the signatures in a snippet. If they do not all fit, the largest definitions win."""
    document = snippet.document
    remaining = max_chars - len(render_outline(Outline(path=document.path, text=""))) - 1
    definitions = [item for item in snippet.definitions if item.start >= snippet.start]
    rows = {}
    for definition in sorted(definitions, key=lambda item: item.end - item.start, reverse=True):
        row = f"{definition.start}-{definition.end} {document.signature(definition)}"
        if len(row) < remaining:
            rows[definition.start] = row
            remaining -= len(row) + 1
    return Outline(path=document.path, text="\n".join(rows[start] for start in sorted(rows)))


def _outline_folder(index: IndexSnapshot, folder: str, max_chars: int) -> Outline:
    max_chars -= len(render_outline(Outline(path=f"{folder}/", text="")))
    return Outline(
        path=f"{folder}/", text=repository_map(index, max_chars, top="" if folder == "." else folder)
    )
