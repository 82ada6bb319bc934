"""Answer a question about the whole repository with a map of it and the start of its README."""

import os
import re
from collections import defaultdict
from typing import NamedTuple

from indexer.common.file_types import detect_role
from indexer.common.paths import parents
from indexer.common.text import pluralize
from indexer.search.document import Snippet
from indexer.search.query import Query
from indexer.search.retriever import Retriever
from indexer.storage.catalog import FileRow
from indexer.storage.snapshot import IndexSnapshot
from indexer.storage.terms import terms

_PROJECT_TERMS = set(
    terms(
        "project repo repository codebase app application library program system architecture overview layout"
    ).split()
)
_GENERIC_TERMS = set(
    terms(
        "about all big brief briefly code components describe design explain folders general give here high "
        "key laid level main modules organised organized out overall overview parts picture please purpose "
        "s show start structure summarise summarize summary tell through tour walk whole work "
        "what is does do this"
    ).split()
)
_README = re.compile(r"(\.github/|docs/)?readme(\.[^/]*)?", re.I)
_CHARS_PER_FOLDER = 160
_NAMES_PER_FILE = 3
_README_CHUNKS = 3


class _MapEntry(NamedTuple):
    order: float  # The lowest is listed first.
    folder: str
    file: FileRow


def is_overview_request(index: IndexSnapshot, query: Query, is_follow_up: bool) -> bool:
    """Return whether the query is about the whole repository, or about nothing specific."""
    project_terms = _PROJECT_TERMS | set(terms(index.root.name).split())
    title_terms = query.title.terms.keys()
    if not title_terms <= project_terms | _GENERIC_TERMS:
        return False
    if query.kind == "report" or is_follow_up:  # `Explain this` refers to the lines after or before it.
        return query.is_short and not _PROJECT_TERMS.isdisjoint(title_terms)
    return query.kind == "question" or query.text == "overview"


def readme_snippets(retriever: Retriever) -> list[Snippet]:
    """Return the start of the README that the repository's web page would show, following a symlink."""
    root, files = retriever.index.root, retriever.catalog.files
    for path in sorted(filter(_README.fullmatch, files), key=lambda path: ("/" in path, len(path), path)):
        readme = files.get(os.path.relpath(os.path.realpath(root / path), root))
        if readme and readme.size:
            chunks = sorted(retriever.catalog.chunks_in([readme.id]))[:_README_CHUNKS]
            return [retriever.snippet(chunk, 1.0, "introduces the project") for chunk in chunks]
    return []


def repository_map(index: IndexSnapshot, max_chars: int, top: str = "") -> str:
    """List the folders with their file counts, then the largest source files with their main definitions.

    The map of one folder, `top`, lists other files too, because it may have only tests or docs.
    """
    files = [file for file in index.catalog.files.values() if file.size and top in parents(file.path)]
    if not files:
        return ""
    remaining = max_chars
    lines: dict[str, list[str]] = {}
    entries = []
    for folder, group in _group_by_folder(files, top, max(max_chars // _CHARS_PER_FOLDER, 1)).items():
        heading = f"{folder or '.'}/ ({pluralize(len(group), 'file')})"
        if len(heading) >= remaining:
            continue
        lines[folder] = [heading]
        remaining -= len(heading) + 1
        listed = [file for file in group if top or detect_role(file.path) == "source"]
        listed.sort(key=lambda file: (detect_role(file.path) != "source", -file.size))
        # Dividing by the rank keeps one folder of large files from filling the map.
        entries += [_MapEntry(-(file.size**0.5) / rank, folder, file) for rank, file in enumerate(listed, 1)]
    for _, folder, file in sorted(entries):
        line = f"  {file.path.removeprefix(f'{folder}/')}: {_main_names(index, file)}".removesuffix(": ")
        if len(line) >= remaining:
            break
        lines[folder].append(line)
        remaining -= len(line) + 1
    return "\n".join(line for folder in sorted(lines) for line in lines[folder])


def _group_by_folder(files: list[FileRow], top: str, max_groups: int) -> dict[str, list[FileRow]]:
    """Split `top` into its subfolders, and then the folders with the most source, up to `max_groups`."""
    groups = {top: files}
    visited: set[str] = set()
    while groups.keys() - visited:
        folder = max(sorted(groups.keys() - visited), key=lambda name: _source_size(groups[name]))
        visited.add(folder)
        subgroups = defaultdict(list)
        for file in groups[folder]:
            end = file.path.find("/", len(folder) + 1)
            subgroups[file.path[:end] if end > 0 else folder].append(file)
        if folder == top or (_source_size(groups[folder]) and len(groups) + len(subgroups) - 1 <= max_groups):
            del groups[folder]
            groups |= subgroups
    return groups


def _source_size(files: list[FileRow]) -> int:
    return sum(file.size for file in files if detect_role(file.path) == "source")


def _main_names(index: IndexSnapshot, file: FileRow) -> str:
    """List the names of a file's largest public types and functions."""
    definitions = [row.definition for row in index.catalog.definitions_in([file.id])]
    public = [
        item for item in definitions if item.kind in ("type", "function") and not item.name.startswith("_")
    ]
    public.sort(key=lambda item: item.end - item.start, reverse=True)
    return ", ".join(list(dict.fromkeys(item.name for item in public))[:_NAMES_PER_FILE])
