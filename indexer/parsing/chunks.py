"""One file in, everything that the index keeps about it out. This runs in worker processes."""

from collections import deque
from itertools import pairwise

from indexer.common.errors import SkippedFileError
from indexer.common.text import digest, split_lines
from indexer.common.worker import cpu_limit
from indexer.files.content import Section, decode_sections, is_minified, read_indexable
from indexer.parsing.cards import make_card
from indexer.parsing.definitions import find_definitions, parse
from indexer.parsing.embedded import find_embedded
from indexer.parsing.macros import without_annotations
from indexer.parsing.markdown import find_headings
from indexer.parsing.splitter import Span, Splitter
from indexer.parsing.sql import find_created
from indexer.store.records import Chunk, Definition, ParsedFile, ParsedSection, ParseJob
from indexer.store.runs import distinct_runs
from indexer.store.terms import terms

# The processor time that one file may take.
_PARSE_SECONDS = 2
_PARSE_SECONDS_PER_MEGABYTE = 5
_OPENING_CHUNKS = 2  # The chunks in which a licence or imports are expected.


def parse_files(job: ParseJob, known_digests: dict[str, str], use_syntax: bool = True) -> list[ParsedFile]:
    """Parse each path, unless its content still has the known digest."""
    return [_parse_file(job, path, known, use_syntax) for path, known in known_digests.items()]


def _parse_file(job: ParseJob, path: str, known_digest: str, use_syntax: bool) -> ParsedFile:
    try:
        data = read_indexable(job.root, path, job.max_size)
        content_digest = digest(data)
        if content_digest == known_digest:
            return ParsedFile(path, content_digest, unchanged=True)
        sections = decode_sections(path, data, job.masker)
        if any(is_minified(path, section.text) for section in sections):
            raise SkippedFileError("it is minified")
    except SkippedFileError as reason:
        return ParsedFile(path, skipped=str(reason))
    with cpu_limit(_PARSE_SECONDS + _PARSE_SECONDS_PER_MEGABYTE * len(data) / 1e6):
        chunked = [chunk_section(path, section, use_syntax) for section in sections]
    runs = distinct_runs("\n".join(section.text for section in sections))
    return ParsedFile(path, content_digest, sections=chunked, runs=runs)


def chunk_section(path: str, section: Section, use_syntax: bool = True) -> ParsedSection:
    lines = split_lines(section.text)
    source = without_annotations(section.language, section.text + "\n") if use_syntax and lines else ""
    root = parse(section.language, source) if source else None
    embedded = find_embedded(section.language, root, source.encode()) if root else []
    splitter = Splitter(lines, embedded)
    whole = Span(0, len(lines))
    if root is None:
        definitions = []
        spans = splitter.by_lines(whole)
    elif section.language == "markdown":
        definitions = find_headings(root, len(lines))
        spans = [span for part in _by_heading(definitions, lines) for span in splitter.by_lines(part)]
    elif section.language == "sql":
        definitions = find_created(section.text)
        spans = splitter.by_syntax(root, whole)
    else:
        definitions = find_definitions(section.language, root, embedded)
        spans = splitter.by_syntax(root, whole)
    chunks = _make_chunks(path, lines, splitter.trim(spans), definitions)
    return ParsedSection(section.cell, section.language, section.text, chunks, definitions)


def _by_heading(headings: list[Definition], lines: list[str]) -> list[Span]:
    """Cut before each heading. A heading with nothing under it stays with the next."""
    cuts = [0]
    for heading in headings:
        row = heading.start - 1
        filled = [line for line in lines[cuts[-1] : row] if line.strip()]
        if len(filled) > 1:
            cuts.append(row)
    return [Span(start, end) for start, end in pairwise([*cuts, len(lines)])]


def _make_chunks(
    path: str, lines: list[str], spans: list[Span], definitions: list[Definition]
) -> list[Chunk]:
    chunks: list[Chunk] = []
    upcoming = deque(definitions)
    enclosing: list[Definition] = []
    for start, end in spans:
        defined = []
        while upcoming and upcoming[0].start <= end:
            defined.append(upcoming.popleft())
        enclosing = [definition for definition in enclosing if definition.end > start]
        names = _names(enclosing, defined)
        text = "\n".join(lines[start:end])
        card = make_card(path, names, text, opens_file=len(chunks) < _OPENING_CHUNKS and not enclosing)
        symbol = _main_symbol(enclosing, defined)
        chunks.append(Chunk(start + 1, end, symbol, card, terms(text), terms(" ".join(names))))
        enclosing += defined
    return chunks


def _names(enclosing: list[Definition], defined: list[Definition]) -> list[str]:
    """A chunk's names: one qualified name that places it, then the plain names of all else that it defines."""
    if not enclosing and not defined:
        return []
    first, *others = enclosing[-1:] + defined
    return [first.qualified, *(definition.name for definition in others)]


def _main_symbol(enclosing: list[Definition], defined: list[Definition]) -> str:
    """The function that the chunk continues, else the largest thing that starts in it."""
    if enclosing and (enclosing[-1].kind == "function" or not defined):
        return enclosing[-1].qualified
    largest = max(defined, key=lambda item: (item.kind != "module", item.end - item.start), default=None)
    return largest.qualified if largest else ""
