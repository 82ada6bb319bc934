"""The folders and files in which mc keeps its config, caches and user data."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from indexer.common.paths import find_work_tree, real_path


def app_folder(kind: Literal["config", "cache", "data"]) -> Path:
    """Return the folder under MC_HOME if that is set, otherwise the platform's standard one."""
    if home := os.environ.get("MC_HOME"):
        return Path(home).expanduser().absolute() / kind
    import platformdirs

    path: Path = getattr(platformdirs, f"user_{kind}_path")("mini-cursor")
    return path


def config_file() -> Path:
    return app_folder("config") / "config.toml"


def root_key(root: Path) -> str:
    """Return a readable file name that is unique to a repository."""
    readable = re.sub(r"[^A-Za-z0-9_-]", "_", root.name)[:24]
    return f"{readable}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}"


def indexes_folder() -> Path:
    return app_folder("cache") / "indexes"


def index_folder(root: Path) -> Path:
    return indexes_folder() / root_key(root) / "index"


def sources_folder() -> Path:
    """Return where mc generates the files that it indexes for `dependencies`, `commits` and `conversations`."""
    return (app_folder("cache") / "sources").resolve()


def vector_cache_file() -> Path:
    return app_folder("cache") / "vectors-v1.sqlite"


def worktrees_folder() -> Path:
    return (app_folder("data") / "worktrees").resolve()


def origin_file(root: Path) -> Path:
    """Return the file that names the root from which `--worktree` made this one."""
    return app_folder("data") / "origins" / root_key(root)


def origin_root(root: Path) -> Path:
    """Return the root whose settings, approvals, notes and trust apply to this one.

    That is its origin if mc made it as a worktree. Its `.git` file is not asked, since a repository can forge that.
    """
    file = origin_file(root)
    return Path(os.fsdecode(file.read_bytes())) if file.exists() else root


def main_checkouts(root: Path) -> list[Path]:
    """For a root in a linked worktree, return its origin and its counterpart in the main worktree.

    They have the untracked files that a new worktree lacks, such as `.env` and `.mcignore`.
    """
    top = find_work_tree(root)
    if not os.path.isfile(top / ".git"):
        return []
    roots = [origin_root(root)]
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError, ValueError):
        git_folder = top / os.fsdecode((top / ".git").read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")
        common = real_path(git_folder / os.fsdecode((git_folder / "commondir").read_bytes()).rstrip("\r\n"))
        if common.name == ".git":  # A bare repository has no main worktree.
            roots.append(common.parent / root.relative_to(top))
    return [other for other in dict.fromkeys(roots) if other != root]
