"""A map of the repository, for questions too broad for any passage to answer."""

import os
import re
from collections import defaultdict
from typing import NamedTuple

from indexer.common.file_types import detect_role
from indexer.common.paths import parents
from indexer.common.text import pluralize
from indexer.context.packing import Candidate
from indexer.index import Index
from indexer.search.query import Query
from indexer.search.retriever import Evidence
from indexer.store.catalog import FileRow
from indexer.store.terms import terms

_WHOLE = (
    "project repo repository codebase app application library program system architecture overview layout"
)
_VAGUE = (
    "about all big brief briefly code components describe design explain folders general give here high "
    "key laid level main modules organised organized out overall overview parts picture please purpose "
    "s show start structure summarise summarize summary tell through tour walk whole work"
)
_WHOLE_TERMS = set(terms(_WHOLE).split())
_VAGUE_TERMS = set(terms(f"{_VAGUE} what is does do this").split())
_README = re.compile(r"(\.github/|docs/)?readme(\.[^/]*)?", re.I)
_FOLDER_LINE = 160  # Characters, about.
_NAMES_PER_FILE = 3
_README_CHUNKS = 3


class _Entry(NamedTuple):
    """A source file that waits for a line in the map."""

    priority: float  # The lowest goes first.
    folder: str
    file: FileRow


def is_broad(index: Index, query: Query) -> bool:
    """Whether the query speaks of the whole repository, or of nothing in particular."""
    whole = _WHOLE_TERMS | set(terms(index.root.name).split())
    said = query.title.terms.keys()
    if not said <= whole | _VAGUE_TERMS:
        return False
    if query.kind == "report":  # `Explain this` is about the lines that follow it.
        return query.is_brief and not _WHOLE_TERMS.isdisjoint(said)
    return query.kind == "question" or query.text == "overview"


def introduction(evidence: Evidence) -> list[Candidate]:
    """The opening of the README."""
    file = _readme(evidence.index)
    if file is None:
        return []
    opening = sorted(evidence.index.catalog.chunks_in([file.id]))[:_README_CHUNKS]
    return [Candidate.of(evidence, chunk, 1.0, "introduces the project") for chunk in opening]


def _readme(index: Index) -> FileRow | None:
    """The README that a repository's web page would show. It may be a link to a package's."""
    files = index.catalog.files
    root = index.root
    found = [path for path in files if _README.fullmatch(path)]
    for path in sorted(found, key=lambda path: ("/" in path, len(path), path)):
        target = files.get(os.path.relpath(os.path.realpath(root / path), root))
        if target and target.size:
            return target
    return None


def repository_map(index: Index, size: int, top: str = "") -> str:
    """Each folder with its number of files, then the largest source files and what they define.

    The map of one folder, `top`, lists its other files too: it may hold only tests or docs.
    """
    files = [file for file in index.catalog.files.values() if file.size and top in parents(file.path)]
    if not files:
        return ""
    lines: dict[str, list[str]] = {}
    entries = []
    for folder, inside in _folders(files, top, max(size // _FOLDER_LINE, 1)).items():
        heading = f"{folder or '.'}/ ({pluralize(len(inside), 'file')})"
        if len(heading) >= size:
            continue
        lines[folder] = [heading]
        size -= len(heading) + 1
        own = [file for file in inside if top or detect_role(file.path) == "source"]
        own.sort(key=lambda file: (detect_role(file.path) != "source", -file.size))
        # Folders take turns, so that one with many large files does not crowd out the rest.
        entries += [_Entry(-(file.size**0.5) / turn, folder, file) for turn, file in enumerate(own, 1)]
    for _, folder, file in sorted(entries):
        line = f"  {file.path.removeprefix(f'{folder}/')}: {_main_names(index, file)}".removesuffix(": ")
        if len(line) >= size:
            break
        lines[folder].append(line)
        size -= len(line) + 1
    return "\n".join(line for folder in sorted(lines) for line in lines[folder])


def _folders(files: list[FileRow], top: str, most: int) -> dict[str, list[FileRow]]:
    """The files in about `most` groups. The folders with the most source are split first, `top` always."""
    groups = {top: files}
    tried: set[str] = set()
    while groups.keys() - tried:
        folder = max(sorted(groups.keys() - tried), key=lambda name: _source_size(groups[name]))
        tried.add(folder)
        parts = defaultdict(list)
        for file in groups[folder]:
            end = file.path.find("/", len(folder) + 1)
            parts[file.path[:end] if end > 0 else folder].append(file)
        if folder == top or (_source_size(groups[folder]) and len(groups) + len(parts) - 1 <= most):
            del groups[folder]
            groups |= parts
    return groups


def _source_size(files: list[FileRow]) -> int:
    return sum(file.size for file in files if detect_role(file.path) == "source")


def _main_names(index: Index, file: FileRow) -> str:
    """The names of a file's largest public types and functions."""
    definitions = [row.definition for row in index.catalog.definitions_in([file.id])]
    public = [
        item for item in definitions if item.kind in ("type", "function") and not item.name.startswith("_")
    ]
    public.sort(key=lambda item: item.end - item.start, reverse=True)
    return ", ".join(list(dict.fromkeys(item.name for item in public))[:_NAMES_PER_FILE])
