"""The worker that reads files and returns their chunks and definitions."""

from collections import deque
from itertools import pairwise

from indexer.common.errors import SkippedFileError
from indexer.common.text import digest, split_lines
from indexer.common.workers import cpu_limit
from indexer.files.content import Section, decode_sections, guessed_encoding, is_minified, read_indexable
from indexer.parsing.cards import make_card
from indexer.parsing.definitions import find_definitions, find_headings, find_sql_definitions
from indexer.parsing.grammars import parse_with_injections
from indexer.parsing.splitter import RowRange, Splitter
from indexer.storage.records import Chunk, Definition, ParsedFile, ParsedSection, ParseOptions
from indexer.storage.terms import raw_tokens, terms

_CPU_SECONDS_PER_FILE = 2
_CPU_SECONDS_PER_MEGABYTE = 5
_HEADER_CHUNKS = 2  # A file's first chunks, which may hold a license and imports.


def parse_files(
    options: ParseOptions, known_digests: dict[str, str], use_syntax: bool = True
) -> list[ParsedFile]:
    """Parse each path of `known_digests`, unless its content still has that digest."""
    return [_parse_file(options, path, known, use_syntax) for path, known in known_digests.items()]


def _parse_file(options: ParseOptions, path: str, known_digest: str, use_syntax: bool) -> ParsedFile:
    try:
        data = read_indexable(options.root, path, options.max_size)
        content_digest = digest(data)
        if content_digest == known_digest:
            return ParsedFile(path, content_digest, unchanged=True)
        sections = decode_sections(path, data, options.masker)
        if any(is_minified(path, section.text) for section in sections):
            raise SkippedFileError("it is minified")
    except SkippedFileError as reason:
        return ParsedFile(path, skipped=str(reason), skip_kind=reason.kind)
    with cpu_limit(_CPU_SECONDS_PER_FILE + _CPU_SECONDS_PER_MEGABYTE * len(data) / 1e6):
        chunked = [chunk_section(path, section, use_syntax) for section in sections]
    tokens = raw_tokens("\n".join(section.text for section in sections))
    return ParsedFile(
        path, content_digest, sections=chunked, raw_tokens=tokens, guessed_encoding=guessed_encoding(data)
    )


def chunk_section(path: str, section: Section, use_syntax: bool = True) -> ParsedSection:
    """Find a section's definitions and cut it into chunks. Without a syntax tree, cut it by lines."""
    lines = split_lines(section.text)
    tree = parse_with_injections(section.language, section.text) if use_syntax and lines else None
    splitter = Splitter(lines, tree.injections if tree else ())
    whole = RowRange(0, len(lines))
    if tree is None:
        definitions = []
        ranges = splitter.split_by_lines(whole)
    elif section.language == "markdown":
        definitions = find_headings(tree.root, len(lines))
        parts = _split_at_headings(definitions, lines)
        ranges = [rows for part in parts for rows in splitter.split_by_lines(part)]
    elif section.language == "sql":
        definitions = find_sql_definitions(section.text)
        ranges = splitter.split_by_syntax(tree.root, whole)
    else:
        definitions = [definition for definition, _ in find_definitions(tree)]
        ranges = splitter.split_by_syntax(tree.root, whole)
    chunks = _make_chunks(path, lines, splitter.trim_blank_lines(ranges), definitions)
    return ParsedSection(section.cell, section.language, section.text, chunks, definitions)


def _split_at_headings(headings: list[Definition], lines: list[str]) -> list[RowRange]:
    """Cut before each heading. A heading with no text of its own stays with the next one."""
    cuts = [0]
    for heading in headings:
        row = heading.start - 1
        non_blank = [line for line in lines[cuts[-1] : row] if line.strip()]
        if len(non_blank) > 1:
            cuts.append(row)
    return [RowRange(start, end) for start, end in pairwise([*cuts, len(lines)])]


def _make_chunks(
    path: str, lines: list[str], ranges: list[RowRange], definitions: list[Definition]
) -> list[Chunk]:
    chunks: list[Chunk] = []
    upcoming = deque(definitions)
    enclosing: list[Definition] = []
    for start, end in ranges:
        defined = []
        while upcoming and upcoming[0].start <= end:
            defined.append(upcoming.popleft())
        enclosing = [definition for definition in enclosing if definition.end > start]
        names = _chunk_names(enclosing, defined)
        text = "\n".join(lines[start:end])
        card = make_card(path, names, text, is_file_header=len(chunks) < _HEADER_CHUNKS and not enclosing)
        symbol = _main_symbol(enclosing, defined)
        chunks.append(Chunk(start + 1, end, symbol, card, terms(text), terms(" ".join(names))))
        enclosing += defined
    return chunks


def _chunk_names(enclosing: list[Definition], defined: list[Definition]) -> list[str]:
    """Return one qualified name that locates the chunk, then the plain names of its other definitions."""
    if not enclosing and not defined:
        return []
    first, *others = enclosing[-1:] + defined
    return [first.qualified, *(definition.name for definition in others)]


def _main_symbol(enclosing: list[Definition], defined: list[Definition]) -> str:
    """Return the function that the chunk continues, or else the largest definition that starts in it."""
    if enclosing and (enclosing[-1].kind == "function" or not defined):
        return enclosing[-1].qualified
    largest = max(defined, key=lambda item: (item.kind != "module", item.end - item.start), default=None)
    return largest.qualified if largest else ""
