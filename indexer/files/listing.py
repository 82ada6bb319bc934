"""List a repository's files: what git lists, including submodules, minus what `.mcignore` excludes."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

import rignore

from indexer.common.errors import raise_if_transient
from indexer.common.folders import main_checkouts
from indexer.common.git.process import split_nul, try_git
from indexer.common.git.status import is_other_work_tree, uses_git
from indexer.common.paths import is_within, parents, to_nfc
from indexer.files.mcignore import MCIGNORED_REASON, mcignored

VERSION_CONTROL_FOLDERS = {".git", ".hg", ".svn", ".jj"}
_MAX_PATHSPECS = 100  # With more, it is faster to let git list everything.


class Listing(NamedTuple):
    files: set[str]
    folders: set[str]  # Every folder in which a listed file could appear. The root is "".


def list_tree(root: Path, scope: Collection[str] = ("",)) -> Listing:
    """Return the listed files and folders at or below the paths in `scope`."""
    ancestors = {parent for path in scope for parent in parents(path)}
    in_git = uses_git(root)
    walked = _walk(root, lambda path: path in ancestors or is_within(path, scope), in_git)
    folders = {path for path in walked if _is_folder(f"{root}/{path}")}
    git_files = _git_files(root, scope) if in_git else None
    if git_files is None:
        files = walked - folders
    else:
        files = {path for path in _with_disk_spelling(git_files, walked) if is_within(path, scope)}
    folders.update(parent for path in files for parent in parents(path))
    return Listing(files - mcignored(root, files), folders - mcignored(root, folders, is_folder=True))


def explain_unlisted(root: Path, path: str) -> str:
    """Return why `list_tree` omits a file that exists."""
    if VERSION_CONTROL_FOLDERS & set(path.split("/")):
        return "it belongs to version control"
    if any((root / parent).is_symlink() for parent in parents(path)):
        return "it lies behind a link"
    if any(parent and is_other_work_tree(root / parent, root) for parent in parents(path)):
        return "it is in another work tree of this repository; run mc inside that"
    if mcignored(root, [path]):
        return MCIGNORED_REASON
    output = try_git((root / path).parent, "check-ignore", "--verbose", "--", f"./{os.path.basename(path)}")
    if not output:
        return "a `.gitignore` rule excludes it"
    rule, _, _ = output.partition("\t")
    return f"git ignores it ({rule})"


def unreadable_folders(root: Path, folders: Collection[str]) -> list[str]:
    """Return the folders whose files a listing misses, because they cannot be opened."""
    denied = (name for name in folders if not os.access(f"{root}/{name}", os.R_OK | os.X_OK))
    return sorted(name for name in denied if os.path.isdir(f"{root}/{name}"))  # git lists deleted ones too.


def git_rule_files(root: Path, folder: str = "") -> list[str]:
    """Return the files outside a work tree that affect what git lists in it, starting with git's index."""
    work_tree = root / folder
    options = ("--git-path", "index", "--git-path", "info/exclude", "--git-path", "config")
    internal = try_git(work_tree, "rev-parse", *options) or ""
    configured = try_git(work_tree, "config", "--path", "core.excludesFile") or ""
    reported = [work_tree / line for line in (internal + configured).splitlines()]
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", "ignore")
    parent_folders = [
        parent for checkout in (work_tree, *main_checkouts(work_tree)) for parent in checkout.parents
    ]
    enclosing = [parent / name for parent in parent_folders for name in (".gitignore", ".mcignore")]
    return [str(path) for path in (*reported, default, *enclosing)]


def _git_files(root: Path, scope: Collection[str]) -> set[str] | None:
    """Return the files that git lists within `scope`, in git's spelling, or None if git fails."""
    # git cannot list a path inside a submodule from outside it, so ask for top-level names.
    pathspecs = sorted({path.partition("/")[0] or "." for path in scope})
    if len(pathspecs) >= _MAX_PATHSPECS or not all(map(str.isascii, pathspecs)):
        pathspecs = ["."]
    command = ("--literal-pathspecs", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--")
    output = try_git(root, *command, *pathspecs)
    if output is None:
        return None
    files = set()
    scope = set(map(to_nfc, scope))
    for entry in split_nul(output):
        path = entry.rstrip("/")
        normalized = to_nfc(path)
        if not (is_within(normalized, scope) or any(inner.startswith(f"{normalized}/") for inner in scope)):
            continue
        if not _is_folder(f"{root}/{path}"):
            files.add(path)
        elif os.path.exists(f"{root}/{path}/.git") and not is_other_work_tree(root / path, root):
            inner_files = _git_files(root / path, [""]) or list_tree(root / path).files
            files.update(f"{path}/{inner}" for inner in inner_files)
    return files


def _with_disk_spelling(git_files: set[str], walked: set[str]) -> set[str]:
    """Respell paths as the disk does. With `core.precomposeUnicode`, git prints NFC where the disk has NFD."""
    on_disk = {to_nfc(path): path for path in walked if not path.isascii()}
    return {path if path in walked else on_disk.get(path, path) for path in git_files}


def _walk(root: Path, include: Callable[[str], bool], in_git: bool) -> set[str]:
    """Return the files and folders that pass `include` and the rules in `.gitignore`."""
    prefix_length = len(str(root).rstrip("/")) + 1
    walker = rignore.walk(
        root,
        ignore_hidden=False,
        read_ignore_files=False,
        require_git=in_git,
        read_git_ignore=True,
        read_git_exclude=in_git,
        read_global_git_ignore=in_git,
        read_parents_ignores=in_git,
        should_exclude_entry=lambda path: (
            path.name in VERSION_CONTROL_FOLDERS or not include(str(path)[prefix_length:])
        ),
    )
    found = set()
    while True:
        try:
            found.add(str(next(walker))[prefix_length:])
        except StopIteration:
            return found
        except OSError as error:  # Unreadable, or deleted during the walk.
            raise_if_transient(error, root)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)
