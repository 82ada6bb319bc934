"""Read blobs and trees from git's object database. No filter is applied to their content."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from indexer.common.batching import batches
from indexer.common.git.process import GitError, PartialCloneError, as_lines, git, git_bytes, split_nul

_SHA1_HEX_LENGTH = 40
_BLOBS_PER_CALL = 200  # This bounds how much output is held in memory.
_CAT_FILE = ("--no-replace-objects", "cat-file", "--buffer")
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


def read_blobs(root: Path, ids: Sequence[str], allow_fetch: bool = False) -> Iterator[bytes | None]:
    """Yield each blob's content, or None if git cannot give it. None never means an empty or absent file."""
    for batch in batches(ids, _BLOBS_PER_CALL):
        try:
            output = git_bytes(root, *_CAT_FILE, "--batch", stdin=as_lines(batch), allow_fetch=allow_fetch)
        except GitError as error:
            if isinstance(error, PartialCloneError) and len(batch) > 1:  # git stops at the first it lacks.
                yield from (data for blob_id in batch for data in read_blobs(root, [blob_id], allow_fetch))
                continue
            output = b""
        stream = BytesIO(output)
        yield from (_read_next_blob(stream) for _ in batch)


def read_blob_sizes(root: Path, ids: Sequence[str]) -> dict[str, int]:
    """Return the size in bytes of each blob that git can find. If git fails, that is none of them."""
    try:
        output = git(root, *_CAT_FILE, "--batch-check=%(objectname) %(objectsize)", stdin=as_lines(ids))
    except GitError:
        return {}
    return {blob_id: int(size) for blob_id, size in map(str.split, output.splitlines()) if size.isdecimal()}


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
