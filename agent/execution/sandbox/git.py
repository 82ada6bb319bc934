"""Finds the `.git` entries that the sandbox must protect, and quarantines new ones that could run code."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from agent.execution.sandbox.rules import is_safe_to_expose
from indexer.common.git.process import try_git
from indexer.common.paths import find_work_tree, real_path
from indexer.files.tree import WorkingTree

_MAX_ALTERNATE_DEPTH = 5  # As in git.
_QUARANTINE_NAME = ".git.sandboxed"
# The lines that `git init` and `git clone` write. Others, such as a filter or a pager, can name a program.
_SAFE_CONFIG_LINE = re.compile(
    r"""\s*( \[ (core | user | (remote|branch)\ "[\w./-]+") \]
    | (repositoryformatversion | filemode | bare | logallrefupdates | ignorecase | precomposeunicode | symlinks
       | name | email | url | fetch | remote | merge)\ =\ .*
    )?""",
    re.VERBOSE,
)


def git_folders(root: Path) -> list[Path]:
    """Return the folders that git reads for the root. A worktree, submodule or shared clone has some outside."""
    # mc's own git calls ignore GIT_DIR, but a sandboxed command inherits it.
    options = [f"--git-dir={git_dir}"] if (git_dir := os.environ.get("GIT_DIR")) else []
    output = try_git(root, *options, "rev-parse", "--git-dir", "--git-common-dir")
    if output is None:
        return []
    folders = [real_path(root / line) for line in output.splitlines()]
    if any(folder.name == ".git" and not is_safe_to_expose(folder.parent) for folder in folders):
        return []  # A repository of the whole home folder has the user's credentials in its history.
    folders += _alternates(folders[-1] / "objects")
    # If the rest of the work tree were hidden, git would report it as deleted.
    work_tree = find_work_tree(root)
    return [folder for folder in (*folders, work_tree) if folder != root and is_safe_to_expose(folder)]


def _alternates(objects: Path, depth: int = 0) -> Iterator[Path]:
    """Yield the folders from which git borrows objects, as it names them, which may be by way of a symlink."""
    with suppress(OSError):
        for line in os.fsdecode((objects / "info/alternates").read_bytes()).splitlines():
            yield (folder := Path(os.path.normpath(objects / line)))
            yield from _alternates(real_path(folder), depth + 1) if depth < _MAX_ALTERNATE_DEPTH else ()


def find_dot_gits(tree: WorkingTree) -> dict[Path, int]:
    """Return each `.git` in the tree with its inode, which identifies it after a move."""
    inodes = {}
    for folder in {"", *tree.folders, *_top_two_levels(tree.root)}:
        path = f"{tree.root}/{folder}/.git"
        if os.access(path, os.F_OK, follow_symlinks=False):
            with suppress(FileNotFoundError):
                inodes[Path(path)] = os.lstat(path).st_ino
    return inodes


def _top_two_levels(root: Path) -> list[str]:
    """List folders including ignored ones, such as `.worktrees/fix`. Walking all of those would be too slow."""
    first_level = [name for name in _subfolders(root) if name != ".git"]
    return first_level + [f"{name}/{child}" for name in first_level for child in _subfolders(root / name)]


def _subfolders(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []


def quarantine_if_unsafe(dot_git: Path, is_writable: Callable[[Path], bool]) -> Path | None:
    """Rename a new `.git` that could make git run a program, so that git ignores it. Return its new path."""
    # The user's own `git worktree add` or `git submodule update` links to a folder that no command can write.
    if (linked := _linked_git_folder(dot_git)) and not is_writable(linked):
        return None
    # A concurrent subagent's command may have just renamed it.
    if not os.path.lexists(dot_git) or not _can_run_programs(dot_git):
        return None
    target = dot_git.with_name(_QUARANTINE_NAME)
    while os.path.lexists(target):
        target = target.with_name(f"{target.name}_")
    return dot_git.rename(target)


def _linked_git_folder(dot_git: Path) -> Path | None:
    """Return the folder that a `.git` file names, unless the way there has a symlink, which could be changed."""
    with suppress(OSError, ValueError):
        if dot_git.is_file() and not dot_git.is_symlink():
            name = os.fsdecode(dot_git.read_bytes()).removeprefix("gitdir: ").removesuffix("\n")
            target = Path(os.path.normpath(dot_git.parent / name))
            if name == os.path.normpath(name) and real_path(target) == target and (target / "HEAD").is_file():
                return target
    return None


def _can_run_programs(dot_git: Path) -> bool:
    if dot_git.is_symlink() or not dot_git.is_dir() or os.path.lexists(dot_git / "commondir"):
        return True  # Its config is somewhere else.
    if any(hook.suffix != ".sample" for hook in dot_git.glob("hooks/*")):
        return True
    config = dot_git / "config"
    if config.is_symlink() or not config.is_file():
        return os.path.lexists(config)
    lines = config.read_text(encoding="utf-8", errors="replace").splitlines()
    return not all(map(_SAFE_CONFIG_LINE.fullmatch, lines))
