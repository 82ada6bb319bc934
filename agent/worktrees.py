"""Git worktrees for `--worktree`. They are user data, so they live in the data folder and mc never deletes one."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from indexer.common.errors import McError, UsageError
from indexer.common.filesystem import make_private_folder, update_lock, write_atomically
from indexer.common.folders import origin_file, origin_root, root_key, worktrees_folder
from indexer.common.git.process import git, run_git, try_git, try_git_line
from indexer.common.roots import embedding_model, is_recorded, record_root


@dataclass(frozen=True)
class Worktree:
    branch: str
    folder: Path
    root: Path  # The folder itself, unless the origin is below the top of its repository.
    is_new: bool

    @property
    def opening_notice(self) -> str:
        notice = f"Working on the branch {self.branch}, in {self.folder}"
        if self.is_new:
            return f"{notice}\nIt has only committed files: no uncommitted work, dependencies or .env."
        return notice

    def closing_notice(self) -> str:
        """Say how to merge or remove the worktree, in commands that work from the origin."""
        folder, branch = shlex.quote(str(self.folder)), shlex.quote(self.branch)
        lines = [
            f"The work is on the branch {self.branch}, in a worktree:",
            f"  WORK={folder}",
            '  mc -C "$WORK" diff --all  # see it',
        ]
        if try_git(self.folder, "status", "--porcelain") != "":
            lines.append('  git -C "$WORK" add -A && git -C "$WORK" commit  # commit it')
        lines.append(f"  git merge {branch}  # merge it")
        lines.append(f'  git worktree remove "$WORK" && git branch -d {branch}  # remove it')
        return "\n".join(lines)


def open_worktree(root: Path, branch: str) -> Worktree:
    """Return the repository's worktree for a branch. If needed, create it, and the branch from HEAD."""
    origin = origin_root(root)
    if not try_git_line(root, "rev-parse", "--verify", "HEAD"):
        raise UsageError("--worktree needs a git repository with a commit. Commit first, or leave it out.")
    if try_git(root, "check-ref-format", "--branch", branch) != f"{branch}\n":
        raise UsageError(f"{branch!r} cannot name a git branch. Give --worktree a name such as fix-login.")
    folder = worktrees_folder() / root_key(origin) / branch
    inner_root = folder / try_git_line(root, "rev-parse", "--show-prefix")
    make_private_folder(worktrees_folder())
    with update_lock(origin_file(inner_root)):
        is_new = not (folder / ".git").exists()
        if is_new:
            _create(root, folder, branch)
        if not inner_root.is_dir():
            raise McError(f"The branch {branch} has no folder {root.name}. Commit that folder first.")
        write_atomically(origin_file(inner_root), os.fsencode(origin))
    if is_recorded(origin):
        record_root(inner_root, embedding_model(origin))
    return Worktree(branch, folder, inner_root, is_new)


def _create(root: Path, folder: Path, branch: str) -> None:
    if f"worktree {folder}\n" in git(root, "worktree", "list", "--porcelain") and not folder.exists():
        git(root, "worktree", "remove", str(folder))  # Its folder was deleted, but git still lists it.
    exists = try_git_line(root, "rev-parse", "--verify", f"refs/heads/{branch}")
    target = [str(folder), branch] if exists else ["-b", branch, str(folder)]
    result = run_git(root, "worktree", "add", "--quiet", *target)
    if result.returncode:
        reason = result.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise McError(f"git cannot make the worktree ({reason}). Give --worktree another name.")
