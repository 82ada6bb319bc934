"""Read each changed file as it is in a commit and on disk, leaving out those that nobody would review."""

import os
import re
import stat
from pathlib import Path
from posixpath import basename
from typing import NamedTuple

from indexer.common.errors import SkippedFileError, raise_if_transient
from indexer.common.git.objects import TreeEntry, file_matches_blob, matches_blob, read_files_at, read_tree
from indexer.common.git.process import git, split_nul
from indexer.common.git.status import base_commit, changed_paths
from indexer.common.paths import parents
from indexer.common.secrets.credential_files import has_secret_values, is_credential_file
from indexer.common.secrets.masking import parse_file_secrets
from indexer.common.text import decode, replace_surrogates
from indexer.files.content import check_name, check_size, is_binary_file, is_minified, read_indexable

_HEADER_LINES = 5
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
    left_out: dict[str, str]  # The reason for each changed path that is not in `files`.
    secrets: list[str]  # From the old versions of changed credential files. Removed lines may repeat them.


def read_versions(root: Path, base: str, max_size: int) -> FileVersions:
    """Return the files that differ from the merge base with `base`, or from HEAD if `base` is empty."""
    commit = base_commit(root, base)
    entries = read_tree(root, commit) if commit else {}
    paths = [path for path in sorted(changed_paths(root, commit)) if _differs(root / path, entries.get(path))]
    skip_reasons = dict.fromkeys(_marked_generated(root, paths), "`.gitattributes` marks it as generated")
    skip_reasons |= dict.fromkeys(_mcignored(root, commit, paths), "a `.mcignore` rule excludes it")
    on_disk = {}
    for path in paths:
        try:
            on_disk[path] = _read_from_disk(root, path, max_size)
        except SkippedFileError as reason:
            skip_reasons.setdefault(path, str(reason))
    readable = [path for path in paths if path not in skip_reasons]
    credentials = [path for path in paths if has_secret_values(basename(path))]
    committed = read_files_at(root, commit, [path for path in readable + credentials if path in entries])
    files = []
    for path in readable:
        entry = entries.get(path)
        file = FileVersion(path, committed.get(path), on_disk[path], _mode_change(root / path, entry))
        try:
            _check_content(file, entry, max_size)
            files.append(file)
        except SkippedFileError as reason:
            skip_reasons[path] = str(reason)
    secrets = [
        secret.value
        for path in credentials
        for secret in parse_file_secrets(basename(path), committed.get(path, b""))
    ]
    left_out = {replace_surrogates(path): skip_reasons[path] for path in paths if path in skip_reasons}
    return FileVersions(files, left_out, secrets)


def _differs(file: Path, entry: TreeEntry | None) -> bool:
    """Confirm a change, since git also reports files that were only touched, or staged and then deleted."""
    if entry is None:
        return os.path.lexists(file)
    try:
        if file.is_symlink():
            return not matches_blob(os.fsencode(os.readlink(file)), entry.id)
        return bool(_mode_change(file, entry)) or not (file.is_file() and file_matches_blob(file, entry.id))
    except OSError as error:
        raise_if_transient(error, file)
        return True


def _mode_change(file: Path, entry: TreeEntry | None) -> str:
    if entry is None or not stat.S_ISREG(entry.mode) or os.path.islink(file) or not os.path.isfile(file):
        return ""
    is_executable = bool(file.stat().st_mode & stat.S_IXUSR)
    if is_executable == bool(entry.mode & stat.S_IXUSR):
        return ""
    return "made executable" if is_executable else "no longer executable"


def _marked_generated(root: Path, paths: list[str]) -> list[str]:
    stdin = "".join(f"{path}\0" for path in paths)
    fields = split_nul(git(root, "check-attr", "-z", "--stdin", "linguist-generated", stdin=stdin))
    return [path for path, value in zip(fields[::3], fields[2::3], strict=True) if value in ("set", "true")]


def _mcignored(root: Path, commit: str | None, paths: list[str]) -> list[str]:
    """Return the paths that `.mcignore` excludes. git applies the rules, since it can for deleted files too."""
    folders = {"", *(parent for path in paths for parent in parents(path))}
    if not any(os.path.isfile(root / folder / ".mcignore") for folder in folders):
        return []
    everything = ["--cached", "--others", *([f"--with-tree={commit}"] if commit else [])]
    output = git(root, "ls-files", "-z", *everything, "--ignored", "--exclude-per-directory=.mcignore")
    return split_nul(output)


def _read_from_disk(root: Path, path: str, max_size: int) -> bytes | None:
    """Return a file's bytes, or None if it was deleted or replaced by a folder."""
    if "\n" in path:
        raise SkippedFileError("its name has a line break")
    if is_credential_file(path):
        raise SkippedFileError("it may hold credentials")
    if path.endswith("/"):
        raise SkippedFileError("it is a repository of its own")
    check_name(path)
    file = root / path
    if not os.path.lexists(file) or stat.S_ISDIR(file.lstat().st_mode):
        return None
    return read_indexable(root, path, max_size)


def _check_content(file: FileVersion, entry: TreeEntry | None, max_size: int) -> None:
    if entry and file.before is None:
        raise SkippedFileError("git cannot give its earlier version")
    versions = [data for data in (file.before, file.after) if data is not None]
    for data in versions:
        check_size(file.path, len(data), max_size)
        if is_binary_file(file.path, data):
            raise SkippedFileError("it is binary")
    texts = [decode(data).text for data in versions if data]
    # Adding or removing the marker is itself a change to review.
    if texts and all(map(_has_generated_marker, texts)):
        raise SkippedFileError("it says that it is generated")
    if texts and is_minified(file.path, texts[-1]):
        raise SkippedFileError("it is minified")


def _has_generated_marker(text: str) -> bool:
    header = text.split("\n", _HEADER_LINES)[:_HEADER_LINES]
    return any(_GENERATED_MARKER.match(line[:300]) for line in header)
