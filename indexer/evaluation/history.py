"""A past state of a repository, and the commits that came after it."""

import os
import shutil
import subprocess
from pathlib import Path

from indexer.base.errors import McError
from indexer.base.paths import is_closed
from indexer.files.commits import Commit, list_commits, read_commits
from indexer.files.git import git, git_command, git_environment


def past_state(root: Path, commits: int) -> str:
    """The commit that many steps back, or halfway back in a short history, so there is code to search."""
    chain = (
        git(root, "rev-list", "--first-parent", f"--max-count={2 * commits}", "HEAD", "--", ".") or ""
    ).split()
    if len(chain) < 2:
        raise McError(
            f"{root} needs a git history of two commits or more. In a shallow clone, fetch more of it."
        )
    return chain[len(chain) // 2]


def commits_since(root: Path, base: str) -> list[Commit]:
    """Oldest first. None of them is part of `base`, whatever was merged since."""
    hashes = list_commits(root, "--reverse", f"{base}..HEAD")
    return list(read_commits(root, hashes, changes="MD").values())  # A file that one added cannot be found.


def copy_state(root: Path, commit: str, scratch: Path) -> Path:
    """The root as it was, in a new repository that borrows the commit's history."""
    prefix, hashing, objects, shallow = (
        git(
            root,
            *["rev-parse", "--path-format=absolute", "--show-prefix", "--show-object-format"],
            *["--git-path", "objects", "--git-path", "shallow"],
        )
        or ""
    ).splitlines()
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
    entries = (git(root, "ls-tree", "-r", "-z", commit) or "").split("\0")
    command, pipe = git_command("cat-file", "--batch"), subprocess.PIPE
    with subprocess.Popen(command, cwd=root, env=git_environment(), stdin=pipe, stdout=pipe) as blobs:
        assert blobs.stdin and blobs.stdout
        for entry in entries:
            about, _, path = entry.partition("\t")
            if (
                not about.startswith("100")
                or is_closed(path)
                or {"", "..", ".git"} & set(path.lower().split("/"))
            ):
                continue
            blobs.stdin.write(f"{about.split()[2]}\n".encode())
            blobs.stdin.flush()
            header = blobs.stdout.readline().split()
            if not header:
                raise McError(f"This partial clone lacks {path} and could not fetch it. Use a full clone.")
            if len(header) == 3:  # Or the clone lacks it.
                (target / path).parent.mkdir(parents=True, exist_ok=True)
                (target / path).write_bytes(blobs.stdout.read(int(header[2]) + 1)[:-1])
