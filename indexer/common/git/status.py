"""Where a working tree stands in git."""

import os
from pathlib import Path
from typing import NamedTuple

from indexer.common.errors import UsageError
from indexer.common.git.process import diagnose_git, git


class GitState(NamedTuple):
    branch: str  # Empty if HEAD is detached.
    commit: str  # Abbreviated. Empty before the first one.
    operation: str  # One that is in progress, such as "rebase".
    changes: dict[str, list[str]] | None  # The conflicted, changed and untracked paths. None if unknown.


# What git keeps in its folder while an operation waits to be finished.
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}
# A submodule has a config of its own, so git does not look inside one.
_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files", "--ignore-submodules=dirty")
_CONFLICTS = {"DD", "AU", "UD", "UA", "DU", "AA", "UU"}


def read_git_state(root: Path) -> GitState | None:
    """None where the root is not a repository that git will read."""
    git_folder = _ask(root, "rev-parse", "--absolute-git-dir") if os.path.lexists(root / ".git") else ""
    if not git_folder:
        return None
    waiting = (name for file, name in _OPERATIONS.items() if Path(git_folder, file).exists())
    return GitState(
        branch=_ask(root, "branch", "--show-current"),
        commit=_ask(root, "rev-parse", "--short", "--verify", "--quiet", "HEAD"),
        operation=next(waiting, ""),
        changes=_changes(root),
    )


def _changes(root: Path) -> dict[str, list[str]] | None:
    """`git status` runs a file's filter to compare it, so every filter is turned off."""
    keys = _ask(
        root, "config", "-z", "--name-only", "--get-regexp", r"^filter\..*\.(clean|process|required)$"
    )
    if "=" in keys:  # `-c` cannot name such a key.
        return None
    no_filters = [word for key in keys.split("\0") if key for word in ("-c", f"{key}=")]
    status = git(root, *no_filters, *_STATUS, offline=True)
    if status is None:
        return None
    changes: dict[str, list[str]] = {"conflicted": [], "changed": [], "untracked": []}
    for entry in filter(None, status.split("\0")):
        changes[_kind_of(entry[:2])].append(entry[3:])
    return changes


def _kind_of(code: str) -> str:
    if code in _CONFLICTS:
        return "conflicted"
    return "untracked" if code == "??" else "changed"


def _ask(root: Path, *arguments: str) -> str:
    return (git(root, *arguments, offline=True) or "").removesuffix("\n")


def uses_git(root: Path) -> bool:
    """Whether git lists the root's files. A root that its enclosing repository ignores stands alone."""
    if (root / ".git").exists():
        return True
    inside = any((parent / ".git").exists() for parent in root.parents)
    return inside and git(root, "check-ignore", "-q", ".") is None


def tracked_files(root: Path) -> set[str]:
    return set(_entries(git(root, "ls-files", "-z") or ""))


def _entries(output: str) -> list[str]:
    """The paths that git printed under `-z`."""
    return output.split("\0")[:-1]


_LONGEST_NAME = 1000


def base_commit(root: Path, base: str) -> str | None:
    """The commit at which the work since `base` began. None before the first commit."""
    if not uses_git(root):
        raise UsageError("A change is read from git, and this folder is not in a git repository.")
    if problem := diagnose_git(root):
        raise UsageError(f"{problem}.")
    if not base:
        return _commit(root, "HEAD")
    commit = _commit(root, base)
    if commit is None:
        raise UsageError(
            f"`{base[:_LONGEST_NAME]}` is not a commit here. Give a branch, a tag or a hash, such as HEAD~1."
        )
    # What a branch gained after this work left it is no part of the change.
    return (git(root, "merge-base", commit, "HEAD", offline=True) or commit).strip()


def changed_paths(root: Path, commit: str | None) -> set[str]:
    """Every path whose content may differ from the commit's, with deleted and untracked ones."""
    paths = git(root, "ls-files", "-z", "--others", "--exclude-standard") or ""
    if commit is None:
        paths += git(root, "ls-files", "-z") or ""
    else:
        options = ["-z", "--name-only", "--relative", "--ignore-submodules", commit, "--"]
        paths += git(root, *_without_filters(root), "diff-index", *options, offline=True) or ""
    return set(paths.split("\0")) - {""}


def _commit(root: Path, name: str) -> str | None:
    if "\0" in name or len(name) > _LONGEST_NAME:
        return None
    found = git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", name, offline=True)
    if not found or found.startswith("^"):
        return None
    commit = git(root, "rev-parse", "--verify", "--quiet", f"{found.strip()}^{{commit}}", offline=True)
    return commit.strip() if commit else None


def _without_filters(root: Path) -> list[str]:
    """Options that stop git from passing a file through a program that the repository's config names."""
    names = git(root, "config", "-z", "--name-only", "--get-regexp", r"^filter\.") or ""
    return [word for name in names.split("\0") if name for word in ("-c", f"{name}=")]
