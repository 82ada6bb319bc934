"""What a result leaves out: files that are not indexed, and files whose text may have been misread."""

from collections import Counter
from collections.abc import Callable
from typing import NotRequired, TypedDict

from indexer.common.file_types import detect_language
from indexer.common.text import pluralize
from indexer.files.content import skip_reason_for_name
from indexer.files.listing import unreadable_folders
from indexer.protocol import Scope, SkippedFile
from indexer.storage.catalog import FileRow
from indexer.storage.scope import filter_paths, paths_in_scope
from indexer.storage.snapshot import IndexSnapshot

_MAX_LISTED_FILES = 3


class _ResultWithNotice(TypedDict):
    notice: NotRequired[str]


def add_notices(result: _ResultWithNotice, *notices: str) -> None:
    """Append the non-empty notices to a result's own."""
    if text := " ".join(filter(None, [result.get("notice"), *notices])):
        result["notice"] = text


def skipped_files(index: IndexSnapshot, scope: Scope) -> list[SkippedFile]:
    """List the files in scope that are not indexed. The rarest reasons come first, as the least expected."""
    skipped = _in_scope(index, scope, [file for file in index.cached(_files_with_gaps) if file.skipped])
    reason_counts = Counter(file.skipped for file in skipped)

    def order(file: FileRow) -> tuple[int, int, str]:
        size, *_ = file.stamp
        return reason_counts[file.skipped], -size, file.path

    folders = [
        SkippedFile(path=f"{name}/", reason="it cannot be read", kind="other")
        for name in _unreadable_folders(index, scope)
    ]
    skipped.sort(key=order)
    return folders + [
        SkippedFile(path=file.path, reason=file.skipped, kind=file.skip_kind) for file in skipped
    ]


def skipped_code(index: IndexSnapshot, scope: Scope, is_wanted: Callable[[str], bool]) -> list[SkippedFile]:
    """List the skipped files in a wanted language, except links to other files and those that a name rules out."""
    return [
        file
        for file in skipped_files(index, scope)
        if (is_wanted(detect_language(file["path"])) or file["path"].endswith("/"))
        and not (file["kind"] == "internal_link" or skip_reason_for_name(file["path"]))
    ]


def skipped_notice(skipped: list[SkippedFile]) -> str:
    return list_files("Skipped {}", [f"{file['path']}, as {file['reason']}" for file in skipped])


def encoding_notice(index: IndexSnapshot, scope: Scope) -> str:
    """Name the files in scope that are not valid UTF-8. A wrong guess hides matches for non-ASCII text."""
    guessed = [file for file in index.cached(_files_with_gaps) if file.guessed_encoding]
    entries = sorted(f"{file.path}, as {file.guessed_encoding}" for file in _in_scope(index, scope, guessed))
    return list_files("Read {} in a guessed encoding, which can hide non-ASCII matches", entries)


def list_files(heading: str, entries: list[str]) -> str:
    """Return a sentence with the first few entries, or "" for none. `{}` in the heading is their count."""
    listed = entries[:_MAX_LISTED_FILES]
    if len(entries) > len(listed):
        listed.append(f"and {len(entries) - len(listed):,} more")
    return f"{heading.format(pluralize(len(entries), 'file'))}: {'; '.join(listed)}." if entries else ""


def _files_with_gaps(index: IndexSnapshot) -> list[FileRow]:
    return [file for file in index.catalog.files.values() if file.skipped or file.guessed_encoding]


def _unreadable_folders(index: IndexSnapshot, scope: Scope) -> list[str]:
    unreadable = unreadable_folders(index.root, set(index.folders) - index.cached(_folders_with_files))
    return sorted(filter_paths(unreadable, index.root, scope)) if unreadable else []


def _folders_with_files(index: IndexSnapshot) -> set[str]:
    return {path.rpartition("/")[0] for path in index.catalog.files}


def _in_scope(index: IndexSnapshot, scope: Scope, files: list[FileRow]) -> list[FileRow]:
    if not files or not (scope.paths or scope.excludes or scope.within):
        return files
    paths = paths_in_scope(index, scope)
    return [file for file in files if file.path in paths]
