"""Reads commits with git's plumbing, which no setting of the user's reshapes. Nothing is fetched."""

import os
import re
from collections.abc import Collection, Sequence
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from indexer.common.git.process import git, git_output
from indexer.common.text import decode

_DIFF_TREE = ("diff-tree", "--stdin", "-r", "--root", "--relative", "--no-ext-diff", "--no-textconv")
_LARGE_IS_BINARY = ("-c", "core.bigFileThreshold=1m")
_BLOBS = re.compile(rb"^index ([0-9a-f]+)\.\.([0-9a-f]+)", re.M)
_OBJECT = re.compile(rb"(?P<id>[0-9a-f]+) \w+ (?P<size>\d+)\n")


class Change(NamedTuple):
    """What a commit did to one file. A blob that is absent is all zeros."""

    status: str  # A, D, M, R or T.
    old_path: str
    path: str
    old_blob: str
    blob: str


class Message(NamedTuple):
    author: str
    date: str
    text: str


def newest_commits(root: Path, limit: int) -> list[str]:
    """HEAD's history, newest first. A root inside a repository has only the commits that touch it."""
    inside = [] if (root / ".git").exists() else ["."]
    return (git(root, "rev-list", f"--max-count={limit}", "HEAD", "--", *inside, offline=True) or "").split()


def read_changes(root: Path, commits: Sequence[str]) -> dict[str, list[Change]]:
    """A merge has none of its own."""
    changes: dict[str, list[Change]] = {commit: [] for commit in commits}
    raw = (*_DIFF_TREE, "--raw", "--no-abbrev", "-z")
    output = git(root, *raw, "-M", lines=commits, offline=True)
    if output is None:  # A partial clone lacks the blobs by which git finds an edited rename.
        output = git(root, *raw, "-M100%", lines=commits, offline=True) or ""
    fields = iter(output.split("\0")[:-1])
    own: list[Change] = []
    for field in fields:
        if not field.startswith(":"):
            own = changes[field.strip()]
            continue
        _, _, old_blob, blob, status = field.split()
        old_path = next(fields)
        path = next(fields) if status[0] in "RC" else old_path
        own.append(Change(status[0], old_path, path, old_blob, blob))
    return changes


def read_messages(root: Path, commits: Sequence[str]) -> dict[str, Message]:
    form = ("--encoding=UTF-8", "--format=%x00%H%x00%an%x00%as%x00%B%x00")
    output = git_output(root, ["rev-list", "--no-walk", "--stdin", *form], commits, offline=True) or b""
    fields = [decode(field).text for field in output.split(b"\0")]
    return {fields[at]: Message(*fields[at + 1 : at + 4]) for at in range(1, len(fields) - 3, 5)}


def read_hunks(root: Path, commits: Sequence[str]) -> dict[tuple[str, str], bytes]:
    """The hunks between each pair of blobs. Unlike paths, git prints these in only one way."""
    patch = ("-p", "-M", "--full-index", "--no-commit-id")
    output = git_output(root, [*_LARGE_IS_BINARY, *_DIFF_TREE, *patch], commits, offline=True) or b""
    hunks = {}
    for part in output.split(b"\ndiff --git "):
        header, start, rest = part.partition(b"\n@@ ")
        if start and (blobs := _BLOBS.search(header)):
            hunks[blobs[1].decode(), blobs[2].decode()] = b"@@ " + rest
    return hunks


def read_blobs(root: Path, ids: Collection[str]) -> dict[str, bytes]:
    """Those that the repository has."""
    wanted = [blob for blob in ids if blob.strip("0")]
    if not wanted:
        return {}
    replies = BytesIO(os.fsencode(git(root, "cat-file", "--batch", lines=wanted, offline=True) or ""))
    blobs = {}
    while line := replies.readline():
        if header := _OBJECT.fullmatch(line):
            blobs[header["id"].decode()] = replies.read(int(header["size"]))
            replies.readline()
    return blobs
