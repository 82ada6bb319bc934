"""Both versions of each changed file that a person would read, and why the others are left out."""

import hashlib
import os
import re
import stat
from pathlib import Path
from posixpath import basename
from typing import NamedTuple

from indexer.common.errors import SkippedFileError, raise_if_transient
from indexer.common.git.objects import read_files_at
from indexer.common.git.process import git
from indexer.common.git.status import base_commit, changed_paths
from indexer.common.paths import parents
from indexer.common.secrets.credential_files import has_secret_values, is_credential_file
from indexer.common.secrets.masking import parse_file_secrets
from indexer.common.text import decode, replace_surrogates
from indexer.files.content import check_name, check_size, is_binary_file, is_minified, read_indexable


class FileVersion(NamedTuple):
    """A file's bytes in a commit and on disk. None where it does not exist."""

    path: str
    before: bytes | None
    after: bytes | None
    mode_change: str = ""  # Such as "made executable".


class FileVersions(NamedTuple):
    """Every file that differs from a commit."""

    files: list[FileVersion]
    left_out: dict[str, str]  # Why each of the others is not for reading.
    secrets: list[str]  # What the changed credential files held in the commit. Removed lines may repeat it.


_SHA1_LENGTH = 40
_HEADER_LINES = 5
_GENERATED_MARK = re.compile(
    r"^\s*(#|//|/\*|\*|<!--|--|;).*(@generated\b|\b(auto-?)?generated\b.*\bdo not (edit|modify)\b)", re.I
)


class _Entry(NamedTuple):
    """A file in a commit."""

    mode: int
    hash: str


def read_versions(root: Path, base: str, max_size: int) -> FileVersions:
    commit = base_commit(root, base)
    entries = _entries(root, commit)
    paths = [path for path in sorted(changed_paths(root, commit)) if _differs(root / path, entries.get(path))]
    reasons = dict.fromkeys(_marked_generated(root, paths), "`.gitattributes` marks it as generated")
    reasons |= dict.fromkeys(_mcignored(root, commit, paths), "a `.mcignore` rule excludes it")
    on_disk = {}
    for path in paths:
        try:
            on_disk[path] = _read_present(root, path, max_size)
        except SkippedFileError as reason:
            reasons.setdefault(path, str(reason))
    wanted = [path for path in paths if path not in reasons]
    credentials = [path for path in paths if has_secret_values(basename(path))]
    committed = read_files_at(root, commit, [path for path in wanted + credentials if path in entries])
    files = []
    for path in wanted:
        entry = entries.get(path)
        file = FileVersion(path, committed.get(path), on_disk[path], _mode_change(root / path, entry))
        try:
            _check_content(file, entry, max_size)
            files.append(file)
        except SkippedFileError as reason:
            reasons[path] = str(reason)
    secrets = [
        secret.value
        for path in credentials
        for secret in parse_file_secrets(basename(path), committed.get(path, b""))
    ]
    return FileVersions(
        files, {replace_surrogates(path): reasons[path] for path in paths if path in reasons}, secrets
    )


def _entries(root: Path, commit: str | None) -> dict[str, _Entry]:
    listing = git(root, "ls-tree", "-r", "-z", commit, offline=True) if commit else None
    entries = {}
    for row in _rows(listing):
        about, _, path = row.partition("\t")
        mode, _, object_hash = about.split()
        entries[path] = _Entry(int(mode, 8), object_hash)
    return entries


def _differs(file: Path, entry: _Entry | None) -> bool:
    """git also lists a file that was only touched, and one that was staged and then deleted."""
    if entry is None:
        return os.path.lexists(file)
    try:
        return bool(_mode_change(file, entry)) or _blob_hash(file, like=entry.hash) != entry.hash
    except OSError as error:
        raise_if_transient(error, file)
        return True


def _blob_hash(file: Path, like: str) -> str:
    algorithm = "sha1" if len(like) == _SHA1_LENGTH else "sha256"
    header = hashlib.new(algorithm, b"blob %d\0" % file.lstat().st_size)
    if file.is_symlink():
        header.update(os.fsencode(os.readlink(file)))
    elif file.is_file():
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: header)
    return header.hexdigest()


def _mode_change(file: Path, entry: _Entry | None) -> str:
    if entry is None or not stat.S_ISREG(entry.mode) or os.path.islink(file) or not os.path.isfile(file):
        return ""
    is_executable = bool(file.stat().st_mode & stat.S_IXUSR)
    if is_executable == bool(entry.mode & stat.S_IXUSR):
        return ""
    return "made executable" if is_executable else "no longer executable"


def _marked_generated(root: Path, paths: list[str]) -> list[str]:
    names = "".join(f"{path}\0" for path in paths)
    fields = _rows(
        git(root, "check-attr", "-z", "--stdin", "linguist-generated", lines=[names], offline=True)
    )
    return [path for path, value in zip(fields[::3], fields[2::3], strict=True) if value in ("set", "true")]


def _mcignored(root: Path, commit: str | None, paths: list[str]) -> list[str]:
    """git matches the rules here, as it can for deleted files too."""
    folders = {"", *(parent for path in paths for parent in parents(path))}
    if not any(os.path.isfile(root / folder / ".mcignore") for folder in folders):
        return []
    everything = ["--cached", "--others", *([f"--with-tree={commit}"] if commit else [])]
    ignored = ["--ignored", "--exclude-per-directory=.mcignore"]
    return _rows(git(root, "ls-files", "-z", *everything, *ignored, offline=True))


def _read_present(root: Path, path: str, max_size: int) -> bytes | None:
    if "\n" in path:
        raise SkippedFileError("its name has a line break")
    if is_credential_file(path):
        raise SkippedFileError("it may hold credentials")
    if path.endswith("/"):
        raise SkippedFileError("it is a repository of its own")
    check_name(path)
    file = root / path
    if not os.path.lexists(file) or stat.S_ISDIR(file.lstat().st_mode):  # A folder took a file's name.
        return None
    return read_indexable(root, path, max_size)


def _check_content(file: FileVersion, entry: _Entry | None, max_size: int) -> None:
    if entry and file.before is None:
        raise SkippedFileError("git cannot give its earlier version")
    versions = [data for data in (file.before, file.after) if data is not None]
    for data in versions:
        check_size(file.path, len(data), max_size)
        if is_binary_file(file.path, data):
            raise SkippedFileError("it is binary")
    texts = [decode(data).text for data in versions if data]
    # A mark that only one version has is itself a change to look at.
    if texts and all(map(_says_generated, texts)):
        raise SkippedFileError("it says that it is generated")
    if any(is_minified(file.path, text) for text in texts[-1:]):
        raise SkippedFileError("it is minified")


def _says_generated(text: str) -> bool:
    header = text.split("\n", _HEADER_LINES)[:_HEADER_LINES]
    return any(_GENERATED_MARK.match(line[:300]) for line in header)


def _rows(output: str | None) -> list[str]:
    return (output or "").split("\0")[:-1]
