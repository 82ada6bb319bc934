"""The `.git` folders and files that a sandboxed command must not change, nor make so that git runs its code."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from agent.execution.sandbox.rules import is_narrow
from indexer.common.paths import real_path
from indexer.files.tree import WorkingTree

_SET_ASIDE = ".git.sandboxed"
# The lines that `git init` and `git clone` write. Others, such as a filter or a pager, can name a program.
_HARMLESS_CONFIG = re.compile(
    r"""\s*( \[ (core | user | (remote|branch)\ "[\w./-]+") \]
    | (repositoryformatversion | filemode | bare | logallrefupdates | ignorecase | precomposeunicode | symlinks
       | name | email | url | fetch | remote | merge)\ =\ .*
    )?""",
    re.VERBOSE,
)


def git_folders(root: Path) -> list[Path]:
    """Where git reads the root's history from. For a worktree, a submodule or a shared clone, that is elsewhere."""
    try:
        done = subprocess.run(
            ["git", "rev-parse", "--git-dir", "--git-common-dir"], cwd=root, capture_output=True
        )
    except FileNotFoundError:
        return []
    folders = [real_path(root / line) for line in os.fsdecode(done.stdout).splitlines()]
    if done.returncode or not all(is_narrow(folder.parent) or folder.name != ".git" for folder in folders):
        return []  # A repository of the whole home folder has its credentials.
    with suppress(OSError):
        objects = folders[-1] / "objects"
        borrowed = os.fsdecode((objects / "info/alternates").read_bytes())
        folders += [real_path(objects / line) for line in borrowed.splitlines()]
    # Without the rest of its work tree, git would report that as deleted.
    top = next((place for place in (root, *root.parents) if os.path.exists(place / ".git")), root)
    return [folder for folder in (*folders, top) if folder != root and is_narrow(folder)]


def dot_gits(tree: WorkingTree) -> dict[Path, int]:
    """Each `.git` in the tree, with its inode, which a move keeps."""
    found = {}
    for folder in {"", *tree.folders, *_top_folders(tree.root)}:
        path = f"{tree.root}/{folder}/.git"
        if os.access(path, os.F_OK, follow_symlinks=False):
            with suppress(FileNotFoundError):
                found[Path(path)] = os.lstat(path).st_ino
    return found


def _top_folders(root: Path) -> list[str]:
    """The first two levels, ignored ones too, as in `.worktrees/fix`. To walk all would take too long."""
    first = [name for name in _subfolders(root) if name != ".git"]
    return first + [f"{name}/{inner}" for name in first for inner in _subfolders(root / name)]


def _subfolders(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []


def can_run_programs(dot_git: Path) -> bool:
    """Whether git, run outside the sandbox, might start a program that this `.git` names."""
    if dot_git.is_symlink() or not dot_git.is_dir() or os.path.lexists(dot_git / "commondir"):
        return True  # Its config is elsewhere.
    if any(hook.suffix != ".sample" for hook in dot_git.glob("hooks/*")):
        return True
    config = dot_git / "config"
    if config.is_symlink() or not config.is_file():
        return os.path.lexists(config)
    lines = config.read_text(encoding="utf-8", errors="replace").splitlines()
    return not all(map(_HARMLESS_CONFIG.fullmatch, lines))


def set_aside(dot_git: Path) -> Path:
    """Rename a `.git`, so that git passes it by. Nothing is lost."""
    target = dot_git.with_name(_SET_ASIDE)
    while os.path.lexists(target):
        target = target.with_name(f"{target.name}_")
    return dot_git.rename(target)
