"""One file in, everything that the index keeps about it out. This runs in worker processes."""

from indexer.base.errors import Skipped
from indexer.base.sections import Section, sections_of
from indexer.base.text import digest, split_lines
from indexer.base.worker import cpu_limit
from indexer.chunking.cards import make_card
from indexer.chunking.definitions import find_definitions, parse
from indexer.chunking.markdown import find_headings
from indexer.chunking.spans import Span, Splitter
from indexer.chunking.terms import terms
from indexer.files.rules import is_minified, read_allowed
from indexer.store.records import Chunk, Definition, ParsedFile, ParsedSection, ParseJob

PARSE_SECONDS = 2  # Of processor time for each file, and five more for each megabyte.


def parse_files(job: ParseJob, known: dict[str, str], use_syntax: bool = True) -> list[ParsedFile]:
    """Parse each path, unless its content still has the digest that `known` gives it."""
    parsed = []
    for path, known_digest in known.items():
        try:
            data = read_allowed(job.root, path, job.max_size)
            if digest(data) == known_digest:
                parsed.append(ParsedFile(path, known_digest, unchanged=True))
                continue
            sections = sections_of(path, data, job.masker)
            if any(is_minified(path, section.text) for section in sections):
                raise Skipped("it is minified")
        except Skipped as reason:
            parsed.append(ParsedFile(path, skipped=str(reason)))
            continue
        with cpu_limit(PARSE_SECONDS + 5 * len(data) / 1e6):
            chunked = [chunk_section(path, section, use_syntax) for section in sections]
        parsed.append(ParsedFile(path, digest(data), sections=chunked))
    return parsed


def chunk_section(path: str, section: Section, use_syntax: bool = True) -> ParsedSection:
    lines = split_lines(section.text)
    splitter = Splitter(lines)
    root = parse(section.language, section.text + "\n") if use_syntax and lines else None
    if root is None:
        definitions, spans = [], splitter.by_lines(0, len(lines))
    elif section.language == "markdown":
        definitions = find_headings(root, len(lines))
        spans = [span for part in _by_heading(definitions, lines) for span in splitter.by_lines(*part)]
    else:
        definitions = find_definitions(section.language, root)
        spans = splitter.by_syntax(root, 0, len(lines))

    chunks: list[Chunk] = []
    upcoming, enclosing = definitions[::-1], list[Definition]()
    for start, end in splitter.trim(spans):
        defined = []
        while upcoming and upcoming[-1].start <= end:
            defined.append(upcoming.pop())
        enclosing = [definition for definition in enclosing if definition.end > start]
        names = [definition.qualified for definition in enclosing[-1:] or defined[:1]]
        names += [definition.name for definition in defined[not enclosing :]]
        text = "\n".join(lines[start:end])
        card = make_card(path, names, text, opens_file=len(chunks) < 2 and not enclosing)
        symbol = _main_symbol(enclosing, defined)
        chunks.append(Chunk(start + 1, end, symbol, card, terms(text), terms(" ".join(names))))
        enclosing += defined
    return ParsedSection(section.cell, section.language, section.text, chunks, definitions)


def _by_heading(headings: list[Definition], lines: list[str]) -> list[Span]:
    """A heading with nothing under it stays with the next."""
    cuts = [0]
    for heading in headings:
        if sum(1 for line in lines[cuts[-1] : heading.start - 1] if line.strip()) > 1:
            cuts.append(heading.start - 1)
    return list(zip(cuts, [*cuts[1:], len(lines)], strict=True))


def _main_symbol(enclosing: list[Definition], defined: list[Definition]) -> str:
    """The function that the chunk continues, else the largest thing that starts in it."""
    if enclosing and (enclosing[-1].kind == "function" or not defined):
        return enclosing[-1].qualified
    largest = max(defined, key=lambda item: (item.kind != "module", item.end - item.start), default=None)
    return largest.qualified if largest else ""
