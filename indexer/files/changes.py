"""Which files differ from a commit, and what they held there."""

import os
import re
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from indexer.base.errors import UsageError
from indexer.files.git import git, git_problem
from indexer.files.listing import uses_git

_LONGEST_NAME = 1000
_OBJECT = re.compile(rb"[0-9a-f]+ (?P<kind>\w+) (?P<size>\d+)\n")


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


def contents_at(root: Path, commit: str | None, paths: Sequence[str]) -> dict[str, bytes]:
    """The content of those of the files that the commit has."""
    asked = [path for path in paths if commit and "\n" not in path]
    names = [f"{commit}:./{path}" for path in asked]
    replies = BytesIO(os.fsencode(git(root, "cat-file", "--batch", lines=names, offline=True) or ""))
    contents = {}
    for path in asked:
        if header := _OBJECT.fullmatch(replies.readline()):
            content = replies.read(int(header["size"]))
            replies.readline()
            if header["kind"] == b"blob":
                contents[path] = content
    return contents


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
