"""The one rule for which files belong: what git lists, submodules included, less `.mcignore`."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

import rignore

from indexer.common.errors import raise_if_transient
from indexer.common.git.process import git
from indexer.common.git.status import _entries, uses_git
from indexer.common.paths import is_within, parents, to_nfc

_VERSION_CONTROL = {".git", ".hg", ".svn", ".jj"}
_MOST_PATHSPECS = 100  # With more, git lists everything sooner.


class Listing(NamedTuple):
    files: set[str]
    folders: set[str]  # Where a listed file could appear. The root is "".


def list_tree(root: Path, scope: Collection[str] = ("",)) -> Listing:
    """The files and folders at or below the paths of `scope`."""
    above = {parent for path in scope for parent in parents(path)}
    in_git = uses_git(root)
    walked = _walk(root, lambda path: path in above or is_within(path, scope), git_rules=True, in_git=in_git)
    folders = {path for path in walked if _is_folder(f"{root}/{path}")}
    listed = _git_files(root, scope) if in_git else None
    if listed is None:
        files = walked - folders
    else:
        files = {path for path in _as_on_disk(listed, walked) if is_within(path, scope)}
    folders.update(parent for path in files for parent in parents(path))
    if any(os.path.exists(f"{root}/{folder}/.mcignore") for folder in folders | above):
        known = files | folders | above
        kept = _walk(root, known.__contains__, git_rules=False, in_git=False)
        files &= kept
        folders &= kept
    return Listing(files, folders)


def explain_unlisted(root: Path, path: str) -> str:
    """The reason why `list_tree` leaves out a file that exists."""
    on_the_way = {path, *parents(path)}
    if _VERSION_CONTROL & set(path.split("/")):
        return "it belongs to version control"
    if any((root / parent).is_symlink() for parent in parents(path)):
        return "it lies behind a link"
    if path not in _walk(root, on_the_way.__contains__, git_rules=False, in_git=False):
        return "a `.mcignore` rule excludes it"
    verdict = git((root / path).parent, "check-ignore", "--verbose", "--", f"./{os.path.basename(path)}")
    if not verdict:
        return "a `.gitignore` rule excludes it"
    rule, _, _ = verdict.partition("\t")
    return f"git ignores it ({rule})"


def git_rule_files(root: Path, folder: str = "") -> list[str]:
    """The files outside a work tree that decide what git lists in it. Its index comes first."""
    place = root / folder
    questions = ("--git-path", "index", "--git-path", "info/exclude", "--git-path", "config")
    found = git(place, "rev-parse", *questions) or ""
    configured = git(place, "config", "--path", "core.excludesFile") or ""
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", "ignore")
    outer = [parent / ".gitignore" for parent in place.parents]
    named = [place / line for line in (found + configured).splitlines()]
    return [str(path) for path in (*named, default, *outer)]


def _git_files(root: Path, scope: Collection[str]) -> set[str] | None:
    """The files that git lists within `scope`, however it spells them, or None where git fails."""
    # Git cannot list inside a submodule from above it, so ask by top-level name.
    pathspecs = sorted({path.partition("/")[0] or "." for path in scope})
    if len(pathspecs) >= _MOST_PATHSPECS or not all(map(str.isascii, pathspecs)):
        pathspecs = ["."]
    command = ("--literal-pathspecs", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--")
    output = git(root, *command, *pathspecs)
    if output is None:
        return None
    files = set()
    scope = set(map(to_nfc, scope))
    for entry in _entries(output):
        path = entry.rstrip("/")
        spelling = to_nfc(path)
        if not (is_within(spelling, scope) or any(inner.startswith(f"{spelling}/") for inner in scope)):
            continue
        if not _is_folder(f"{root}/{path}"):
            files.add(path)
        elif os.path.exists(f"{root}/{path}/.git"):
            files.update(f"{path}/{inner}" for inner in _git_files(root / path, [""]) or ())
    return files


def _as_on_disk(listed: set[str], walked: set[str]) -> set[str]:
    """The disk's spelling. With `core.precomposeUnicode`, git has `ü` as one character, not two."""
    on_disk = {to_nfc(path): path for path in walked if not path.isascii()}
    return {path if path in walked else on_disk.get(path, path) for path in listed}


def _walk(root: Path, wanted: Callable[[str], bool], *, git_rules: bool, in_git: bool) -> set[str]:
    """The wanted files and folders that git's rules keep, or without `git_rules`, that `.mcignore` keeps."""
    prefix = len(str(root).rstrip("/")) + 1
    walker = rignore.walk(
        root,
        ignore_hidden=False,
        read_ignore_files=False,
        require_git=in_git,
        read_git_ignore=git_rules,
        read_git_exclude=in_git,
        read_global_git_ignore=in_git,
        read_parents_ignores=in_git,
        additional_ignore_paths=[] if git_rules else [".mcignore"],
        should_exclude_entry=lambda path: path.name in _VERSION_CONTROL or not wanted(str(path)[prefix:]),
    )
    found = set()
    while True:
        try:
            found.add(str(next(walker))[prefix:])
        except StopIteration:
            return found
        except OSError as error:  # Unreadable, or deleted under the walk.
            raise_if_transient(error, root)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)
