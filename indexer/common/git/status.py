"""Compare the work tree with git's index and commits."""

import os
from pathlib import Path
from typing import NamedTuple

from indexer.common.errors import UsageError
from indexer.common.git.process import diagnose_git, git, git_line, split_nul

_MAX_REVISION_LENGTH = 1000
_CONFLICT_CODES = {"DD", "AU", "UD", "UA", "DU", "AA", "UU"}
# The entry that exists in the git folder while each operation is in progress.
_OPERATION_MARKERS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}


class GitState(NamedTuple):
    """What `git status` would report."""

    branch: str  # Empty if HEAD is detached.
    commit: str  # Abbreviated. Empty before the first commit.
    operation: str  # The one in progress, such as "rebase".
    changes: dict[str, list[str]] | None  # The conflicted, changed and untracked paths. None if unknown.


def uses_git(root: Path) -> bool:
    """Return whether the root is in a git repository that does not ignore it."""
    if (root / ".git").exists():
        return True
    is_inside = any((parent / ".git").exists() for parent in root.parents)
    return is_inside and git(root, "check-ignore", "-q", ".") is None


def tracked_files(root: Path) -> set[str]:
    return set(split_nul(git(root, "ls-files", "-z")))


def read_git_state(root: Path) -> GitState | None:
    """Return the repository's state, or None if the root is not a top level that git can read."""
    git_folder = git_line(root, "rev-parse", "--absolute-git-dir") if os.path.lexists(root / ".git") else ""
    if not git_folder:
        return None
    in_progress = (name for marker, name in _OPERATION_MARKERS.items() if Path(git_folder, marker).exists())
    return GitState(
        branch=git_line(root, "branch", "--show-current"),
        commit=git_line(root, "rev-parse", "--short", "--verify", "--quiet", "HEAD"),
        operation=next(in_progress, ""),
        changes=_paths_by_status(root),
    )


def base_commit(root: Path, base: str) -> str | None:
    """Return the merge base of `base` and HEAD, or HEAD if `base` is empty. None before the first commit."""
    if not uses_git(root):
        raise UsageError("A change is read from git, and this folder is not in a git repository.")
    if problem := diagnose_git(root):
        raise UsageError(f"{problem}.")
    if not base:
        return _resolve_commit(root, "HEAD")
    commit = _resolve_commit(root, base)
    if commit is None:
        shown = base[:_MAX_REVISION_LENGTH]
        raise UsageError(f"`{shown}` is not a commit here. Give a branch, a tag or a hash, such as HEAD~1.")
    return git_line(root, "merge-base", commit, "HEAD") or commit


def changed_paths(root: Path, commit: str | None) -> set[str]:
    """Return every path whose content may differ from the commit's, including deleted and untracked ones."""
    untracked = set(split_nul(git(root, "ls-files", "-z", "--others", "--exclude-standard")))
    if commit is None:
        return untracked | tracked_files(root)
    options = ("-z", "--name-only", "--relative", "--ignore-submodules")
    return untracked.union(split_nul(git(root, "diff-index", *options, commit, "--")))


def _resolve_commit(root: Path, revision: str) -> str | None:
    if "\0" in revision or len(revision) > _MAX_REVISION_LENGTH:
        return None
    object_id = git_line(root, "rev-parse", "--verify", "--quiet", "--end-of-options", revision)
    if not object_id or object_id.startswith("^"):
        return None
    return git_line(root, "rev-parse", "--verify", "--quiet", f"{object_id}^{{commit}}") or None


def _paths_by_status(root: Path) -> dict[str, list[str]] | None:
    output = git(root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files")
    if output is None:
        return None
    paths: dict[str, list[str]] = {"conflicted": [], "changed": [], "untracked": []}
    for entry in split_nul(output):
        paths[_status_name(entry[:2])].append(entry[3:])
    return paths


def _status_name(code: str) -> str:
    if code in _CONFLICT_CODES:
        return "conflicted"
    return "untracked" if code == "??" else "changed"
