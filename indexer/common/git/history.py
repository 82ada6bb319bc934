"""Read commits. Every command fixes its output format, so the user's git config cannot alter it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from indexer.common.git.process import PartialCloneError, as_lines, git, git_bytes, split_nul

MAX_COMMIT_FILES = 10  # A commit that changes more is a bulk change, such as a reformatting.

_DIFF_TREE = ("diff-tree", "--stdin", "-r", "--relative", "--no-ext-diff", "--no-textconv")
_DIFF_TREE_RAW = (*_DIFF_TREE, "--raw", "--no-abbrev")
_MAX_MESSAGE_LENGTH = 10_000
_TRAILER = re.compile(r"^[A-Z][a-z]+(-[A-Za-z]+)+: .*$", re.M)  # Such as Signed-off-by.
_INDEX_LINE = re.compile(rb"^index ([0-9a-f]+)\.\.([0-9a-f]+)", re.M)


class TreeChange(NamedTuple):
    """What a commit did to one file. The id of a blob that does not exist is all zeros."""

    status: str  # A, D, M, R or T, as `git diff --name-status` prints it.
    old_path: str
    path: str
    old_blob: str
    blob: str


class Commit(NamedTuple):
    author: str
    date: str
    message: str
    changes: list[TreeChange]


class CommitSummary(NamedTuple):
    message: str  # Without trailers.
    paths: frozenset[str]


def list_commits(root: Path, *selection: str, allow_fetch: bool = False) -> list[str]:
    """Return the ids of the commits that `git rev-list` selects, newest first and without merges."""
    return git(root, "rev-list", "--no-merges", *selection, "--", allow_fetch=allow_fetch).split()


def newest_commits(root: Path, limit: int) -> list[str]:
    """Return the ids in HEAD's history, newest first. A root in a subfolder gets the commits that touch it."""
    pathspec = [] if (root / ".git").exists() else ["."]
    head = git(root, "rev-parse", "--revs-only", "HEAD").split()  # Empty before the first commit.
    return git(root, "rev-list", f"--max-count={limit}", *head, "--", *pathspec).split() if head else []


def is_shallow(root: Path) -> bool:
    return git(root, "rev-parse", "--is-shallow-repository") == "true\n"


def read_changes(root: Path, ids: Sequence[str]) -> dict[str, list[TreeChange]]:
    """Return what each commit changed under `root`, with renames detected. A merge changes nothing itself."""
    try:
        commits = _read_commits(root, ids, *_DIFF_TREE_RAW, "--root", "-M")
    except PartialCloneError:  # It lacks the blobs that git needs to detect an edited rename.
        commits = _read_commits(root, ids, *_DIFF_TREE_RAW, "--root", "-M100%")
    return {commit_id: commits[commit_id].changes if commit_id in commits else [] for commit_id in ids}


def read_commit_headers(root: Path, ids: Sequence[str]) -> dict[str, Commit]:
    """Return the commits without their changes, which a partial clone may be unable to compute."""
    return _read_commits(root, ids, "log", "--stdin", "--no-walk")


def summarize_commits(
    root: Path, ids: Sequence[str], statuses: str, allow_fetch: bool = False
) -> dict[str, CommitSummary]:
    """Summarize the commits that added (A), deleted (D) or modified (M) a file under `root`, in order."""
    command = (*_DIFF_TREE_RAW, "--no-renames", f"--diff-filter={statuses}")
    return {
        commit_id: CommitSummary(
            _TRAILER.sub("", commit.message[:_MAX_MESSAGE_LENGTH]).strip(),
            frozenset(change.path for change in commit.changes),
        )
        for commit_id, commit in _read_commits(root, ids, *command, allow_fetch=allow_fetch).items()
    }


def read_patches(root: Path, ids: Sequence[str]) -> dict[tuple[str, str], bytes]:
    """Return the commits' hunks by old and new blob id. Paths would be poor keys, since git may quote them."""
    skip_large_files = ("-c", "core.bigFileThreshold=1m")
    options = ("--root", "--patch", "-M", "--full-index", "--no-commit-id")
    output = git_bytes(root, *skip_large_files, *_DIFF_TREE, *options, stdin=as_lines(ids))
    patches = {}
    for file_diff in output.split(b"\ndiff --git "):
        header, separator, hunks = file_diff.partition(b"\n@@ ")
        if separator and (blobs := _INDEX_LINE.search(header)):
            patches[blobs[1].decode(), blobs[2].decode()] = b"@@ " + hunks
    return patches


def _read_commits(
    root: Path, ids: Sequence[str], *command: str, allow_fetch: bool = False
) -> dict[str, Commit]:
    """Run a command that prints commits. Each has four fields, then two or three for each changed file."""
    if not ids:
        return {}
    layout = ("-z", "--encoding=UTF-8", "--format=%H%x00%an%x00%as%x00%B")
    output = git(root, *command, *layout, stdin=as_lines(ids), allow_fetch=allow_fetch)
    commits = {}
    changes: list[TreeChange] = []
    fields = iter(split_nul(output))
    for field in fields:
        if field.startswith((":", "\n:")):
            _, _, old_blob, blob, status = field.split()
            old_path = next(fields)
            path = next(fields) if status[0] in "RC" else old_path
            changes.append(TreeChange(status[0], old_path, path, old_blob, blob))
        else:
            changes = []
            commits[field] = Commit(next(fields), next(fields), next(fields), changes)
    return commits
