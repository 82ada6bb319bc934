"""A past state of a repository, and the commits that came after it."""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path

from indexer.base.closed import is_closed
from indexer.base.errors import McError
from indexer.base.git_process import git_command, git_environment
from indexer.files.commits import Commit, list_commits, read_commits
from indexer.files.git import git


def past_state(root: Path, commits: int) -> str:
    """The commit that many steps back, or halfway back in a short history, so there is code to search."""
    listed = git(root, "rev-list", "--first-parent", f"--max-count={2 * commits}", "HEAD", "--", ".")
    chain = (listed or "").split()
    if len(chain) < 2:
        raise McError(
            f"{root} needs a git history of two commits or more. In a shallow clone, fetch more of it."
        )
    return chain[len(chain) // 2]


def commits_since(root: Path, base: str) -> list[Commit]:
    """The commits that are no part of `base`, whatever was merged since, oldest first."""
    hashes = list_commits(root, "--reverse", f"{base}..HEAD")
    return list(read_commits(root, hashes, changes="MD").values())  # A file that one added cannot be found.


def copy_state(root: Path, commit: str, scratch: Path) -> Path:
    """The root as it was, in a new repository that borrows the commit's history."""
    questions = ["--show-prefix", "--show-object-format", "--git-path", "objects", "--git-path", "shallow"]
    answers = git(root, "rev-parse", "--path-format=absolute", *questions) or ""
    prefix, hashing, objects, shallow = answers.splitlines()
    git(scratch, "init", "--template=", f"--object-format={hashing}")
    (scratch / ".git/objects/info/alternates").write_bytes(os.fsencode(objects))
    if os.path.exists(shallow):
        shutil.copy(shallow, scratch / ".git")
    git(scratch, "update-ref", "--no-deref", "HEAD", commit)
    git(scratch, "read-tree", commit)
    _export(root, commit, scratch / prefix)
    return scratch / prefix


def _export(root: Path, commit: str, target: Path) -> None:
    """Write a commit's regular files. A checkout would run the filters that the repository names."""
    target.mkdir(parents=True, exist_ok=True)
    command = git_command("cat-file", "--batch")
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=root, env=git_environment(), stdin=pipe, stdout=pipe) as blobs:
        assert blobs.stdin and blobs.stdout
        for path, blob in _regular_files(root, commit):
            blobs.stdin.write(f"{blob}\n".encode())
            blobs.stdin.flush()
            match blobs.stdout.readline().split():
                case []:
                    raise McError(
                        f"This partial clone lacks {path} and could not fetch it. Use a full clone."
                    )
                case [_, b"blob", size]:  # Anything else says that the clone lacks it.
                    (target / path).parent.mkdir(parents=True, exist_ok=True)
                    (target / path).write_bytes(blobs.stdout.read(int(size)))
                    blobs.stdout.readline()


def _regular_files(root: Path, commit: str) -> Iterator[tuple[str, str]]:
    """The path and blob of each file in a commit that may be copied."""
    listing = git(root, "ls-tree", "-r", "-z", commit) or ""
    for entry in filter(None, listing.split("\0")):
        about, _, path = entry.partition("\t")
        mode, _, blob = about.split()
        escapes = {"", "..", ".git"} & set(path.lower().split("/"))
        if stat.S_ISREG(int(mode, 8)) and not escapes and not is_closed(path):
            yield path, blob
