"""What undo asks git. It never changes git's state."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from agent.undo.changes import NO_HEAD, Head, Move
from indexer.common.git.process import git_output

# To compare any other file, git would run its filter, and the blob would not hold the file's bytes.
_UNFILTERED = ":(attr:!filter !ident !working-tree-encoding)"
_LOG = ("log", "--no-show-signature", "--no-follow")  # Whatever the config says.
_STRICT_STAT = ("-c", "core.trustctime=true", "-c", "core.checkStat=default")
_REGULAR_ENTRY = re.compile(r"(\w) 100\d{3} (\w+) 0\t([^\0]+)\0")
_TREE_ENTRY = re.compile(r"\d+ blob (\w+)\t([^\0]+)\0")
_BLOBS_AT_ONCE = 200
_MOST_MOVES = 200


class Blob(NamedTuple):
    """What git's index has for a path."""

    name: str
    size: int
    looks_clean: bool  # By git's own record of the file's times and size.


def read_head(root: Path) -> Head:
    if not any(os.path.lexists(folder / ".git") for folder in (root, *root.parents)):
        return NO_HEAD
    stash = "--glob=refs/stas[h]"  # As a pattern, it is no error where there is none.
    match _text(root, "rev-parse", "--revs-only", "HEAD", stash, "--symbolic-full-name", "HEAD").split():
        case [commit, *stashes, branch]:
            return Head(branch.removeprefix("refs/heads/"), commit, "".join(stashes))
    return NO_HEAD


def read_reflog(root: Path, most: int = _MOST_MOVES) -> list[Move]:
    """HEAD's last moves, the latest first."""
    form = ("--date=unix", "--format=%H %gd %gs", "-z")
    entries = _text(root, *_LOG, "--walk-reflogs", f"--max-count={most}", *form, "HEAD", "--")
    return [Move(*entry.split(" ", 2)) for entry in entries.split("\0") if entry]


def is_ancestor(root: Path, commit: str, descendant: str) -> bool:
    return _ask(root, "merge-base", "--is-ancestor", commit, descendant) is not None


def staged_paths(root: Path) -> set[str]:
    names = _text(root, "diff-index", "--cached", "--name-only", "--relative", "-z", "HEAD", "--")
    return set(names.split("\0")[:-1])


def tip_of(root: Path, head: Head) -> str:
    """The commit at which that head's branch stands now, or failing that, stood then."""
    return _text(root, "rev-parse", "--verify", "--quiet", f"refs/heads/{head.branch}").strip() or head.commit


def branch_that_changed(root: Path, path: str, since: int) -> str:
    """Another branch with a commit to a path since a time in nanoseconds, if there is one."""
    commits = ("--max-count=1", f"--max-age={since // 10**9}", "--branches", "--not", "HEAD")
    return _text(root, *_LOG, "--format=%S", *commits, "--", f":(literal){path}").strip()


def committed_blobs(root: Path, commit: str) -> dict[str, str]:
    """The name of each file's blob in a commit."""
    return {path: name for name, path in _TREE_ENTRY.findall(_text(root, "ls-tree", "-r", "-z", commit))}


def index_file(root: Path) -> Path:
    return root / _text(root, "rev-parse", "--git-path", "index").removesuffix("\n")


def indexed_blobs(root: Path) -> dict[str, Blob]:
    """The regular files in git's index, less those with a filter and those whose blob is not at hand."""
    entries = _REGULAR_ENTRY.findall(_text(root, "ls-files", "-z", "--stage", "-v", "--", _UNFILTERED))
    comparison = ("diff-files", "-z", "--name-only", "--relative", "--ignore-submodules", "--", _UNFILTERED)
    differing = _ask(root, *_STRICT_STAT, *comparison)
    names = [name for _, name, _ in entries]
    sizes = _text(root, "cat-file", "--batch-check=%(objectsize)", "--buffer", lines=names).splitlines()
    if differing is None or len(sizes) != len(entries):
        return {}
    dirty = set(os.fsdecode(differing).split("\0"))
    return {
        path: Blob(name, int(size), tag == "H" and path not in dirty)  # Git does not look at other tags.
        for (tag, name, path), size in zip(entries, sizes, strict=True)
        if size.isdecimal()
    }


def is_named(data: bytes, name: str) -> bool:
    """Whether git would give these bytes that name."""
    algorithm = "sha1" if len(name) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0" % len(data) + data).hexdigest() == name


def is_checkout_of(data: bytes, name: str) -> bool:
    """Whether these bytes are that blob's, but for converted line ends."""
    return is_named(data, name) or is_named(data.replace(b"\r\n", b"\n"), name)


def read_blobs(root: Path, names: Sequence[str]) -> Iterator[bytes | None]:
    """The bytes of each blob, or None where git no longer has them."""
    for start in range(0, len(names), _BLOBS_AT_ONCE):
        batch = names[start : start + _BLOBS_AT_ONCE]
        output = _ask(root, "cat-file", "--batch=%(objectsize)", "--buffer", lines=batch) or b""
        position = 0
        for name in batch:
            header_end = output.find(b"\n", position)
            size = output[position:header_end]
            position = header_end + 1
            data = None
            if size.isdigit():
                data = output[position : position + int(size)]
                position += int(size) + 1
            yield data if data is not None and is_named(data, name) else None


def _text(root: Path, *arguments: str, lines: Sequence[str] = ()) -> str:
    return os.fsdecode(_ask(root, *arguments, lines=lines) or b"")


def _ask(root: Path, *arguments: str, lines: Sequence[str] = ()) -> bytes | None:
    return git_output(root, ["--no-replace-objects", *arguments], lines, offline=True)
