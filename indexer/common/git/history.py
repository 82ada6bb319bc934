"""What git's commits say, and which files they changed."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from indexer.common.git.process import git

MAX_COMMIT_FILES = 10  # A commit that changes more is a sweep, such as a reformatting.
_TRAILER = re.compile(r"^[A-Z][a-z]+(-[A-Za-z]+)+: .*$", re.M)  # Such as Signed-off-by.
_LONGEST_MESSAGE = 10_000


class CommitSummary(NamedTuple):
    message: str
    paths: frozenset[str]


def list_commits(root: Path, *selection: str) -> list[str]:
    """The hashes of the selected commits, newest first and without merges."""
    return (git(root, "rev-list", "--no-merges", *selection, "--") or "").split()


def summarize_commits(
    root: Path, hashes: Sequence[str], changes: str, offline: bool = False
) -> dict[str, CommitSummary]:
    """The commits that added (A), deleted (D) or modified (M) a file under the root, in the order given."""
    options = ["-r", "--no-renames", "--relative", f"--diff-filter={changes}", "--name-only", "-z"]
    heading = ["--encoding=UTF-8", "--format=%x00%x00%H %B"]
    log = git(root, "diff-tree", "--stdin", *options, *heading, lines=hashes, offline=offline) or ""
    commits = {}
    for entry in re.split("\0{2,}", log)[1:]:
        header, _, names = entry.partition("\0")
        commit_hash, _, message = header.partition(" ")
        paths = frozenset(name for name in names.removeprefix("\n").split("\0") if name)
        commits[commit_hash] = CommitSummary(_TRAILER.sub("", message[:_LONGEST_MESSAGE]).strip(), paths)
    return commits
