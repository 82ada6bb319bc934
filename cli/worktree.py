"""`--worktree`: runs `mc ask` or `mc chat` in a git worktree."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cli.inputs import current_root
from cli.render.plain import warn


@contextmanager
def entering_worktree(branch: str | None) -> Iterator[Path]:
    """Yield the root to work in. With a branch, change to its worktree, and at the end say how to merge it."""
    root = current_root()
    if branch is None:
        yield root
        return
    from agent.worktrees import open_worktree

    worktree = open_worktree(root, branch)
    same_folder = worktree.root / Path.cwd().relative_to(root)
    os.chdir(same_folder if same_folder.is_dir() else worktree.root)
    os.environ["PWD"] = os.getcwd()
    warn(worktree.opening_notice)
    try:
        yield worktree.root
    finally:
        warn(worktree.closing_notice())
