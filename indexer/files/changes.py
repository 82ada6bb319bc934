"""Which files differ from a commit, and what they held there."""

import os
from pathlib import Path

from indexer.base.errors import UsageError
from indexer.files.git import git, git_problem
from indexer.files.listing import uses_git


def base_commit(root: Path, base: str) -> str | None:
    """The commit at which the work since `base` began. None before the first commit."""
    if not uses_git(root):
        raise UsageError("A change is read from git, and this folder is not in a git repository.")
    if problem := git_problem(root):
        raise UsageError(f"{problem}.")
    if not base:
        return _commit(root, "HEAD")
    commit = _commit(root, base)
    if commit is None:
        raise UsageError(f"`{base}` is not a commit here. Give a branch, a tag or a hash, such as HEAD~1.")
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


def content_at(root: Path, commit: str | None, path: str) -> bytes | None:
    """None if the commit has no such file."""
    content = git(root, "cat-file", "blob", f"{commit}:./{path}", offline=True) if commit else None
    return None if content is None else os.fsencode(content)


def _commit(root: Path, name: str) -> str | None:
    if "\0" in name:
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
