"""Read blobs and trees from git's object database. No filter is applied to their content."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from indexer.common.batching import batches
from indexer.common.git.process import git, git_bytes, split_nul

_SHA1_HEX_LENGTH = 40
_BLOBS_PER_CALL = 200  # This bounds how much output is held in memory.
_OBJECT_HEADER = re.compile(rb"(?P<id>[0-9a-f]+) \w+ (?P<size>\d+)\n")


class TreeEntry(NamedTuple):
    """A file, symlink or submodule in a commit."""

    mode: int
    id: str


def read_tree(root: Path, commit: str, allow_fetch: bool = False) -> dict[str, TreeEntry]:
    """Return a commit's entries under `root`, by path."""
    entries = {}
    for row in split_nul(git(root, "ls-tree", "-r", "-z", commit, allow_fetch=allow_fetch)):
        metadata, _, path = row.partition("\t")
        mode, _, object_id = metadata.split()
        entries[path] = TreeEntry(int(mode, 8), object_id)
    return entries


def read_blobs(root: Path, names: Sequence[str], allow_fetch: bool = False) -> Iterator[bytes | None]:
    """Yield the content for each blob id or `COMMIT:PATH`, or None if it is missing, corrupt or not a blob."""
    for batch in batches(names, _BLOBS_PER_CALL):
        arguments = ("--no-replace-objects", "cat-file", "--batch", "--buffer")
        stdin = "".join(f"{name}\n" for name in batch)
        output = BytesIO(git_bytes(root, *arguments, stdin=stdin, allow_fetch=allow_fetch) or b"")
        for _ in batch:
            yield _read_next_blob(output)


def read_blob_sizes(root: Path, ids: Sequence[str]) -> dict[str, int]:
    """Return the size in bytes of each blob that the repository has."""
    arguments = ("--no-replace-objects", "cat-file", "--batch-check=%(objectname) %(objectsize)", "--buffer")
    output = git(root, *arguments, stdin="".join(f"{blob_id}\n" for blob_id in ids)) or ""
    return {blob_id: int(size) for blob_id, size in map(str.split, output.splitlines()) if size.isdecimal()}


def read_files_at(root: Path, commit: str | None, paths: Sequence[str]) -> dict[str, bytes]:
    """Return the content that each of the files has in a commit. Files that it lacks are omitted."""
    paths = [path for path in paths if commit and "\n" not in path]
    blobs = read_blobs(root, [f"{commit}:./{path}" for path in paths])
    return {path: data for path, data in zip(paths, blobs, strict=True) if data is not None}


def matches_blob(data: bytes, blob_id: str) -> bool:
    """Return whether `data` hashes to the blob id."""
    hasher = _blob_hasher(len(data), blob_id)
    hasher.update(data)
    return hasher.hexdigest() == blob_id


def file_matches_blob(file: Path, blob_id: str) -> bool:
    """Return whether a regular file hashes to the blob id, without loading it into memory."""
    with file.open("rb") as stream:
        hasher = _blob_hasher(file.stat().st_size, blob_id)
        return hashlib.file_digest(stream, lambda: hasher).hexdigest() == blob_id


def _blob_hasher(size: int, blob_id: str) -> "hashlib._Hash":
    return hashlib.new("sha1" if len(blob_id) == _SHA1_HEX_LENGTH else "sha256", b"blob %d\0" % size)


def _read_next_blob(output: BytesIO) -> bytes | None:
    """Read one reply of `cat-file --batch`. git does not verify hashes itself, so this does."""
    header = _OBJECT_HEADER.fullmatch(output.readline())
    if not header:
        return None
    data = output.read(int(header["size"]))
    output.readline()
    return data if matches_blob(data, header["id"].decode()) else None
