"""Read each changed file as it is in a commit and on disk, leaving out those that nobody would review."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from posixpath import basename, dirname
from typing import NamedTuple

from indexer.common.errors import SkippedFileError
from indexer.common.git.objects import read_blobs, read_tree
from indexer.common.git.process import git, split_nul
from indexer.common.git.status import WorkTreeChange, base_commit, work_tree_changes
from indexer.common.paths import find_work_tree, is_within
from indexer.common.secrets.credential_files import has_secret_values, is_credential_file
from indexer.common.secrets.masking import parse_file_secrets
from indexer.common.text import decode, replace_surrogates
from indexer.files.content import (
    UnreadableFileError,
    check_name,
    check_size,
    is_binary_file,
    is_minified,
    read_indexable,
    skip_error,
    skip_reason_for_name,
)
from indexer.files.listing import list_tree, unreadable_folders
from indexer.files.mcignore import MCIGNORE, MCIGNORED_REASON, mcignored

MISSING_BLOB_REASON = "git lacks one of its versions. In a partial clone, fetch it with `git diff BASE...`"
OUTSIDE_ROOT_REASON = "it is outside the root; run mc at the top of the repository"

_HEADER_LINES = 5
_EXECUTABLE_BITS = 0o111
_GENERATED_MARKER = re.compile(
    r"^\s*(#|//|/\*|\*|<!--|--|;).*(@generated\b|\b(auto-?)?generated\b.*\bdo not (edit|modify)\b)", re.I
)


class FileVersion(NamedTuple):
    """A file's bytes in a commit and on disk. None where it does not exist."""

    path: str
    before: bytes | None
    after: bytes | None
    mode_change: str = ""  # Such as "made executable".


class FileVersions(NamedTuple):
    """Every file that differs from a commit."""

    files: list[FileVersion]
    skipped: dict[str, str]  # The reason for each changed path that is left out on purpose.
    unreadable: dict[str, str]  # The reason for each that should be in `files`, but could not be read.
    secrets: list[str]  # From all of the commit's credential files. Removed lines may repeat them.


def read_versions(root: Path, base: str, max_size: int) -> FileVersions:
    """Return the files that differ from the merge base with `base`, or from HEAD if `base` is empty."""
    commit = base_commit(root, base)
    changes = work_tree_changes(root, commit)
    skipped = excluded_changes(root, changes)
    for path in _marked_generated(root, changes):
        skipped.setdefault(path, "`.gitattributes` marks it as generated")
    folders = unreadable_folders(root, list_tree(root).folders)
    unreadable = {f"{folder}/": "it cannot be read" for folder in folders}
    for path in mcignored(root, _under_changed_rules(root, changes, MCIGNORE)):
        if not skip_reason_for_name(path):
            unreadable[path] = (
                f"{skipped.pop(path)}, but this change edits `.mcignore`; commit that on its own"
            )

    @contextmanager
    def record_omission(path: str) -> Iterator[None]:
        try:
            yield
        except SkippedFileError as reason:
            (unreadable if isinstance(reason, UnreadableFileError) else skipped)[path] = str(reason)

    current = {}
    for change in changes:
        if change.path not in skipped and change.path not in unreadable:
            with record_omission(change.path):
                current[change] = _read_current(root, change, max_size)
    files = []
    for change, before in read_old_contents(root, list(current)):
        with record_omission(change.path):
            file = FileVersion(change.path, before, current[change], _mode_change(change))
            _check_content(file, change, max_size)
            files.append(file)
    secrets = _secrets_at(find_work_tree(root), commit) if commit else []
    return FileVersions(files, _printable(skipped), _printable(unreadable), secrets)


def excluded_changes(root: Path, changes: list[WorkTreeChange]) -> dict[str, str]:
    """Return the reason for each changed path whose content must not or cannot be compared."""
    ignored = mcignored(root, [change.path for change in changes])
    reasons = {}
    for change in changes:
        if change.path in ignored:
            reasons[change.path] = MCIGNORED_REASON
        elif change.is_submodule or change.path.endswith("/"):
            reasons[change.path] = "it is a submodule or a nested repository; run mc inside it"
        elif is_credential_file(change.path):
            reasons[change.path] = "it may hold credentials"
    return reasons


def read_old_contents(
    root: Path, changes: list[WorkTreeChange]
) -> Iterator[tuple[WorkTreeChange, bytes | None]]:
    """Yield each change with its file's committed bytes. They are None if it is new, or if git lacks them."""
    blobs = read_blobs(root, [change.old.id for change in changes if change.old])
    return ((change, next(blobs) if change.old else None) for change in changes)


def _secrets_at(top: Path, commit: str) -> list[str]:
    blobs = {path: entry.id for path, entry in read_tree(top, commit).items() if has_secret_values(path)}
    files = zip(map(basename, blobs), read_blobs(top, list(blobs.values())), strict=True)
    return [secret.value for name, data in files for secret in parse_file_secrets(name, data or b"")]


def _printable(reasons: dict[str, str]) -> dict[str, str]:
    return {replace_surrogates(path): reason for path, reason in reasons.items()}


def _read_current(root: Path, change: WorkTreeChange, max_size: int) -> bytes | None:
    """Return a file's bytes, or None if it was deleted or replaced by a folder."""
    if "\n" in change.path:
        raise UnreadableFileError("its name has a line break")
    check_name(change.path)
    if change.path.startswith("../"):
        raise UnreadableFileError(OUTSIDE_ROOT_REASON)
    try:
        is_on_disk = not stat.S_ISDIR((root / change.path).lstat().st_mode)
    except OSError as error:
        is_on_disk = not isinstance(error, FileNotFoundError | NotADirectoryError)
    if is_on_disk and not change.is_only_staged:
        return read_indexable(root, change.path, max_size)
    return next(read_blobs(root, [change.new.id])) if change.new else None  # A sparse checkout omits it.


def _mode_change(change: WorkTreeChange) -> str:
    """Use git's modes and not the disk's, which mean nothing if `core.fileMode` is off."""
    old, new = change.old, change.new
    if not (old and new) or old.mode ^ new.mode != _EXECUTABLE_BITS:
        return ""
    return "made executable" if new.mode & _EXECUTABLE_BITS else "no longer executable"


def _under_changed_rules(root: Path, changes: list[WorkTreeChange], rule_file: str) -> set[str]:
    """Return the changed paths to which a changed rule file applies. A change may not exempt itself."""
    paths = {change.path: os.path.normpath(root / change.path) for change in changes}
    folders = {dirname(path) for path in paths.values() if basename(path) == rule_file}
    return {path for path, absolute in paths.items() if is_within(absolute, folders)}


def _marked_generated(root: Path, changes: list[WorkTreeChange]) -> list[str]:
    paths = {change.path for change in changes} - _under_changed_rules(root, changes, ".gitattributes")
    stdin = "".join(f"{path}\0" for path in paths)
    fields = split_nul(git(root, "check-attr", "-z", "--stdin", "linguist-generated", stdin=stdin))
    return [path for path, value in zip(fields[::3], fields[2::3], strict=True) if value in ("set", "true")]


def _check_content(file: FileVersion, change: WorkTreeChange, max_size: int) -> None:
    versions = [data for data in (file.before, file.after) if data is not None]
    for data in versions:
        check_size(file.path, len(data), max_size, data)
        if is_binary_file(file.path, data):
            raise skip_error(file.path, data, "it is binary")
    if (change.old and file.before is None) or (change.new and file.after is None):
        raise UnreadableFileError(MISSING_BLOB_REASON)
    texts = [decode(data).text for data in versions if data]
    # Adding or removing the marker, or minifying a file, is itself a change to review.
    if texts and all(map(_has_generated_marker, texts)):
        raise SkippedFileError("it says that it is generated")
    if texts and all(is_minified(file.path, text) for text in texts):
        raise SkippedFileError("it is minified")


def _has_generated_marker(text: str) -> bool:
    header = text.split("\n", _HEADER_LINES)[:_HEADER_LINES]
    return any(_GENERATED_MARKER.match(line[:300]) for line in header)
