"""The symbols in which two versions of a file differ."""

from collections import defaultdict
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from indexer.common.errors import SkippedFileError
from indexer.common.text import split_lines
from indexer.files.content import decode_sections
from indexer.graph.declarations import Declaration
from indexer.graph.earlier import Version
from indexer.graph.sources import symbols_of
from indexer.store.fact_cache import Source
from indexer.store.records import ParseJob

ChangeKind = Literal["added", "modified", "removed"]
_OUTSIDE = ""  # Stands for the lines that no definition holds.
_DECORATORS = ("@", "#[")


class ChangedSymbol(NamedTuple):
    symbol: Declaration  # A removed one is the old version's.
    kind: ChangeKind


def source_of(path: str, data: bytes, job: ParseJob) -> Source | None:
    """A version of a file as the index would hold it, or None if the index would leave it out."""
    if len(data) > job.max_size:
        return None
    try:
        sections = decode_sections(path, data, job.masker)
    except SkippedFileError:
        return None
    language = next((section.language for section in sections if section.language != "markdown"), "markdown")
    lines = [
        line for section in sections if section.language == language for line in split_lines(section.text)
    ]
    return Source(language, "\n".join(lines))


def changed_symbols(path: str, old: Version, new: Version) -> list[ChangedSymbol]:
    """A symbol has changed if its own lines have. It has not if it moved, or if only a member of it changed."""
    old_symbols = symbols_of(path, old.facts)
    new_symbols = symbols_of(path, new.facts)
    before = _own_lines(old.lines, old_symbols)
    after = _own_lines(new.lines, new_symbols)
    changed = []
    for symbol in new_symbols:
        name = symbol.definition.qualified
        if before.get(name) != after[name]:
            changed.append(ChangedSymbol(symbol, "modified" if name in before else "added"))
    removed = [symbol for symbol in old_symbols if symbol.definition.qualified not in after]
    return changed + [ChangedSymbol(symbol, "removed") for symbol in removed]


def kept_lines(old: Version, new: Version) -> dict[int, int]:
    """The new number of each line that the change left alone, by its old one."""
    blocks = SequenceMatcher(a=old.lines, b=new.lines).get_matching_blocks()
    return {block.a + step: block.b + step for block in blocks for step in range(1, block.size + 1)}


def _own_lines(lines: list[str], symbols: list[Declaration]) -> dict[str, list[str]]:
    """The lines of each qualified name, less blank ones and those that only its members have."""
    owners = [_OUTSIDE] * len(lines)
    own: dict[str, list[str]] = defaultdict(list)
    for symbol in symbols:
        _, name, _, start, end = symbol.definition
        first = start - 1
        while first > 0 and lines[first - 1].lstrip().startswith(_DECORATORS):
            first -= 1
        for row in range(first, min(end, len(lines))):
            owners[row] = name
        own[name].append(lines[symbol.binding.line - 1].rstrip())  # A member may share this line.
    for line, name in zip(lines, owners, strict=True):
        if line.strip():
            own[name].append(line.rstrip())
    return dict(own)
