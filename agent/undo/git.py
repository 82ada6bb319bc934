"""What undo needs from git: the position of HEAD, and blobs that can replace copies of files.

A snapshot need not copy a file whose exact bytes git has. It stores a *blob reference* as the file's digest. A
recorded change never holds one, because git may delete a blob once its index no longer lists it.
"""

import os
import re
import stat
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from agent.undo.changes import NO_HEAD, NOT_COPIED, GitHead, ReflogEntry
from agent.undo.disk import fingerprint, read_content, try_lstat
from indexer.common.git.objects import matches_blob, read_blob_sizes, read_blobs, read_tree
from indexer.common.git.process import split_nul, try_git, try_git_line

_MAX_REFLOG_ENTRIES = 200
_REFERENCE_PREFIX = "git"
_EXACT_REFERENCE = f"{_REFERENCE_PREFIX} "
_CRLF_REFERENCE = f"{_REFERENCE_PREFIX}-crlf "  # The file is the blob with LF converted to CRLF.
# The files that no git filter rewrites. Another file's blob does not hold its bytes.
_UNCONVERTED_FILES = ":(attr:!filter !ident !working-tree-encoding)"
_STRICT_STAT = ("-c", "core.trustctime=true", "-c", "core.checkStat=default")
_REGULAR_INDEX_ENTRY = re.compile(r"(\w) 100\d{3} (\w+) 0\t([^\0]+)\0")


# HEAD and branches


def read_head(root: Path) -> GitHead:
    if not any(os.path.lexists(folder / ".git") for folder in (root, *root.parents)):
        return NO_HEAD
    optional_stash = "--glob=refs/stas[h]"  # As a pattern, it is not an error when there is no stash.
    names = ("HEAD", optional_stash, "--symbolic-full-name", "HEAD")
    match try_git_line(root, "rev-parse", "--revs-only", *names).split():
        case [commit, *stashes, branch]:
            return GitHead(branch.removeprefix("refs/heads/"), commit, "".join(stashes))
    return NO_HEAD


def read_reflog(root: Path, limit: int = _MAX_REFLOG_ENTRIES) -> list[ReflogEntry]:
    """Return HEAD's reflog, newest first."""
    layout = ("--date=unix", "--format=%H %gd %gs", "-z")
    output = try_git(root, "reflog", "show", f"--max-count={limit}", *layout, "HEAD", "--")
    return [ReflogEntry(*entry.split(" ", 2)) for entry in split_nul(output)]


def is_ancestor(root: Path, commit: str, descendant: str) -> bool:
    output = try_git(root, "--no-replace-objects", "merge-base", "--is-ancestor", commit, descendant)
    return output is not None


def staged_paths(root: Path) -> set[str]:
    output = try_git(root, "diff-index", "--cached", "--name-only", "--relative", "-z", "HEAD", "--")
    return set(split_nul(output))


def branch_tip(root: Path, head: GitHead) -> str:
    """Return the current commit of that head's branch, or the recorded one if the branch is gone."""
    return try_git_line(root, "rev-parse", "--verify", "--quiet", f"refs/heads/{head.branch}") or head.commit


def other_branch_that_changed(root: Path, path: str, since_ns: int) -> str:
    """Return another branch that has a commit to the path since that time, or "" if there is none."""
    commits = ("--max-count=1", f"--max-age={since_ns // 10**9}", "--branches", "--not", "HEAD")
    return try_git_line(root, "log", "--no-follow", "--format=%S", *commits, "--", f":(literal){path}")


def branch_that_committed_first(root: Path, old_head: GitHead, since_ns: int) -> str:
    """Return another branch that was committed to before this one since that time, if HEAD has been switched.

    Whatever was uncommitted at that time may be there, and not here.
    """
    head_file = try_lstat(root / try_git_line(root, "rev-parse", "--git-path", "HEAD"))
    if head_file is None or head_file.st_mtime_ns < since_ns:
        return ""
    log = ("log", f"--max-age={since_ns // 10**9}", "--ignore-missing")
    # An amended commit keeps its author time, so a doubtful order counts for the other branch.
    others = try_git_line(root, *log, "--format=%at %S", "--branches", "--not", "HEAD", "--").splitlines()
    own = try_git_line(root, *log, "--format=%ct", "HEAD", "--not", old_head.commit, "--").split()
    first, _, branch = min(others, default="0 ").partition(" ")
    return branch if all(int(first) <= int(moment) for moment in own) else ""


def committed_blobs(root: Path, commit: str) -> dict[str, str]:
    """Return the blob id of each file and symlink in a commit."""
    entries = read_tree(root, commit).items()
    return {path: entry.id for path, entry in entries if stat.S_ISREG(entry.mode) or stat.S_ISLNK(entry.mode)}


def is_checkout_of(data: bytes, blob_id: str) -> bool:
    """Return whether the bytes are that blob's, ignoring a conversion of line endings."""
    return matches_blob(data, blob_id) or matches_blob(_to_lf(data), blob_id)


def with_line_endings_of(file: bytes | None, blob: bytes) -> bytes:
    """Return a blob as git would check it out, judging by another version of the file."""
    return _to_crlf(blob) if b"\r\n" in (file or b"") and b"\r" not in blob else blob


def _to_crlf(data: bytes) -> bytes:
    return data.replace(b"\n", b"\r\n")


def _to_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


# Blob references


def index_fingerprint(root: Path) -> str:
    index = root / try_git_line(root, "rev-parse", "--git-path", "index")
    return fingerprint(index, NOT_COPIED).digest if index.is_file() else ""


def is_blob_reference(digest: str) -> bool:
    return digest.startswith(_REFERENCE_PREFIX)


def find_blob_references(root: Path, sizes: Mapping[str, int]) -> dict[str, str]:
    """Return a reference for each of these files whose exact bytes git can reproduce."""
    listing = try_git(root, "ls-files", "-z", "--stage", "-v", "--", _UNCONVERTED_FILES) or ""
    entries = [entry for entry in _REGULAR_INDEX_ENTRY.findall(listing) if entry[-1] in sizes]
    options = ("-z", "--name-only", "--relative", "--ignore-submodules", "--", _UNCONVERTED_FILES)
    modified = try_git(root, "--no-replace-objects", *_STRICT_STAT, "diff-files", *options)
    if modified is None:
        return {}
    modified_paths = set(split_nul(modified))
    blob_sizes = read_blob_sizes(root, [blob for _, blob, _ in entries])  # Without the missing ones.
    references = {}
    for tag, blob, path in entries:
        is_clean = tag == "H" and path not in modified_paths  # With another tag, git does not check the file.
        if is_clean and blob_sizes.get(blob) == sizes[path]:  # Converted line endings would change the size.
            references[path] = _EXACT_REFERENCE + blob
        elif blob in blob_sizes and (reference := _reference_by_content(root / path, blob)):
            references[path] = reference
    return references


def resolve_blob_references(root: Path, references: Collection[str]) -> Iterator[tuple[str, bytes | None]]:
    """Yield each reference with its file's bytes, or with None if git has lost the blob."""
    ids = [reference.partition(" ")[2] for reference in references]
    for reference, data in zip(references, read_blobs(root, ids), strict=True):
        yield reference, _to_crlf(data) if data and reference.startswith(_CRLF_REFERENCE) else data


def _reference_by_content(file: Path, blob: str) -> str | None:
    state, data = read_content(file)
    if data is None or not stat.S_ISREG(state.mode):
        return None
    if matches_blob(data, blob):
        return _EXACT_REFERENCE + blob
    is_converted = _to_crlf(_to_lf(data)) == data and matches_blob(_to_lf(data), blob)
    return _CRLF_REFERENCE + blob if is_converted else None
