"""Where a working tree stands in git, found without running anything that the repository names."""

import os
from pathlib import Path

from indexer.base.git_state import GitState
from indexer.files.git import git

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


def read_state(root: Path) -> GitState | None:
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
