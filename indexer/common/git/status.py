"""Compare the work tree with git's index and commits."""

import os
from pathlib import Path
from typing import NamedTuple

from indexer.common.errors import UsageError, raise_if_transient
from indexer.common.git.objects import TreeEntry, file_matches_blob, matches_blob
from indexer.common.git.process import GitError, git, split_nul, try_git, try_git_line
from indexer.common.paths import find_work_tree, real_path

_MAX_REVISION_LENGTH = 1000
_SUBMODULE_MODE = 0o160000
_CONFLICT_CODES = {"DD", "AU", "UD", "UA", "DU", "AA", "UU"}
# The entry that exists in the git folder while each operation is in progress.
_OPERATION_MARKERS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}


class GitState(NamedTuple):
    """What `git status` would report."""

    branch: str  # Empty if HEAD is detached.
    commit: str  # Abbreviated. Empty before the first commit.
    operation: str  # The one in progress, such as "rebase".
    changes: dict[str, list[str]] | None  # The conflicted, changed and untracked paths. None if unknown.


class WorkTreeChange(NamedTuple):
    """A path whose content or mode differs from a commit's."""

    path: str
    old: TreeEntry | None = None  # None if the commit lacks the path.
    # The mode that git would record, and the blob if git's index is known to be current, or else an id of zeros.
    new: TreeEntry | None = None  # None for a deleted or untracked path, or one that git did not check.
    is_only_staged: bool = False  # The disk matches the commit, and `new` is the entry in git's index.

    @property
    def is_submodule(self) -> bool:
        return any(entry and entry.mode == _SUBMODULE_MODE for entry in (self.old, self.new))


def uses_git(root: Path) -> bool:
    """Return whether the root is in a git repository that does not ignore it."""
    if (root / ".git").exists():
        return True
    is_inside = any((parent / ".git").exists() for parent in root.parents)
    return is_inside and try_git(root, "check-ignore", "-q", ".") is None


def is_other_work_tree(folder: Path, root: Path) -> bool:
    """Return whether a folder is another checkout of the root's repository, as `git worktree add` makes."""
    return os.path.isfile(folder / ".git") and _common_git_folder(folder) == _common_git_folder(root)


def tracked_files(root: Path) -> set[str]:
    return set(split_nul(git(root, "ls-files", "-z")))


def read_git_state(root: Path) -> GitState | None:
    """Return the repository's state, or None if the root is not a top level that git can read."""
    git_folder = os.path.lexists(root / ".git") and try_git_line(root, "rev-parse", "--absolute-git-dir")
    if not git_folder:
        return None
    in_progress = (name for marker, name in _OPERATION_MARKERS.items() if Path(git_folder, marker).exists())
    return GitState(
        branch=try_git_line(root, "branch", "--show-current"),
        commit=try_git_line(root, "rev-parse", "--short", "--verify", "--quiet", "HEAD"),
        operation=next(in_progress, ""),
        changes=_paths_by_status(root),
    )


def base_commit(root: Path, base: str) -> str | None:
    """Return the commit where HEAD left `base`, or HEAD if `base` is empty. None before the first commit."""
    if not uses_git(root):
        raise UsageError("This folder is not in a git repository, and this command needs one.")
    head = git(root, "rev-parse", "--revs-only", "HEAD").strip()  # It raises for a damaged repository.
    if not base:
        return head or None
    commit = _resolve_commit(root, base)
    if commit is None:
        shown = base[:_MAX_REVISION_LENGTH]
        raise UsageError(f"`{shown}` is not a commit here. Give a branch, a tag or a hash, such as HEAD~1.")
    # A local branch is often behind its remote copy, from which the work began. git takes the later fork point.
    if fork_point := try_git_line(root, "merge-base", "HEAD", commit, *_remote_copies(root, base)):
        return fork_point
    raise GitError(
        f"git finds no commit where HEAD left {base}. In a shallow clone, run `git fetch --unshallow`."
    )


def work_tree_changes(root: Path, commit: str | None) -> list[WorkTreeChange]:
    """Return every path that differs from the commit's, in order. Those outside the root start with `../`."""
    whole_tree = os.path.relpath(find_work_tree(root), root)
    listed = ["--others", "--exclude-standard", *([] if commit else ["--cached"]), whole_tree]
    changes = {path: WorkTreeChange(path) for path in split_nul(git(root, "ls-files", "-z", *listed))}
    if commit:
        changes |= _unchecked_by_git(root, whole_tree) | _diff_index(root, commit)
    differing = {path: change for path, change in changes.items() if _differs(root, change)}
    if commit:
        staged = _diff_index(root, "HEAD", "--cached")
        for path, change in _diff_index(root, commit, "--cached").items():
            if path in staged:
                differing.setdefault(path, change._replace(is_only_staged=True))
    return sorted(differing.values())


def _diff_index(root: Path, commit: str, *options: str) -> dict[str, WorkTreeChange]:
    top = find_work_tree(root)
    fields = split_nul(git(top, "diff-index", "-z", *options, commit, "--"))
    changes = {}
    for metadata, path_from_top in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, status = metadata.removeprefix(":").split()
        old = None if status == "A" else TreeEntry(int(old_mode, 8), old_id)
        new = None if status == "D" else TreeEntry(int(new_mode, 8), new_id)
        path = os.path.relpath(top / path_from_top, root)
        changes[path] = WorkTreeChange(path, old, new)
    return changes


def _unchecked_by_git(root: Path, pathspec: str) -> dict[str, WorkTreeChange]:
    """Return the edited submodules, and the files that git assumes to be unchanged without looking."""
    changes = {}
    for row in split_nul(git(root, "ls-files", "-z", "-v", "--stage", pathspec)):
        metadata, _, path = row.partition("\t")
        tag, mode, object_id, _ = metadata.split()
        if int(mode, 8) == _SUBMODULE_MODE:
            may_differ = (root / path / ".git").exists() and bool(work_tree_changes(root / path, "HEAD"))
        else:  # S is `--skip-worktree`, which a sparse checkout sets. Lower case is `--assume-unchanged`.
            may_differ = os.path.lexists(root / path) if tag in "Ss" else tag.islower()
        if may_differ:
            changes[path] = WorkTreeChange(path, TreeEntry(int(mode, 8), object_id))
    return changes


def _differs(root: Path, change: WorkTreeChange) -> bool:
    """Confirm a change on disk, since git also reports files that were only touched or staged."""
    file, old, new = root / change.path, change.old, change.new
    if change.is_submodule or (new and (new.id.strip("0") or (old and old.mode != new.mode))):
        return True
    if old is None:
        return os.path.lexists(file) and not is_other_work_tree(file, root)
    try:
        if file.is_symlink():
            return not matches_blob(os.fsencode(os.readlink(file)), old.id)
        return not (file.is_file() and file_matches_blob(file, old.id))
    except OSError as error:
        raise_if_transient(error, file)
        return True


def _common_git_folder(folder: Path) -> Path:
    return real_path(folder / try_git_line(folder, "rev-parse", "--git-common-dir"))


def _remote_copies(root: Path, branch: str) -> list[str]:
    """Return a local branch's namesakes on its own remote, on the current branch's, and on a fork's `upstream`."""
    ref = try_git_line(root, "rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", branch)
    if not ref.startswith("refs/heads/"):
        return []
    name = ref.removeprefix("refs/heads/")
    # Not every remote: a deployment's `main` may hold the very work that is to be compared.
    branches = (name, try_git_line(root, "branch", "--show-current"))
    own, current = (try_git_line(root, "config", f"branch.{each}.remote") for each in branches)
    copies = {f"refs/remotes/{remote}/{name}" for remote in (own or "origin", current, "upstream")}
    return [copy for copy in copies if _resolve_commit(root, copy)]


def _resolve_commit(root: Path, revision: str) -> str | None:
    if "\0" in revision or len(revision) > _MAX_REVISION_LENGTH:
        return None
    object_id = try_git_line(root, "rev-parse", "--verify", "--quiet", "--end-of-options", revision)
    if not object_id or object_id.startswith("^"):
        return None
    return try_git_line(root, "rev-parse", "--verify", "--quiet", f"{object_id}^{{commit}}") or None


def _paths_by_status(root: Path) -> dict[str, list[str]] | None:
    output = try_git(root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files")
    if output is None:
        return None
    paths: dict[str, list[str]] = {"conflicted": [], "changed": [], "untracked": []}
    for entry in split_nul(output):
        code = entry[:2]
        status = "conflicted" if code in _CONFLICT_CODES else "untracked" if code == "??" else "changed"
        paths[status].append(entry[3:])
    return paths
