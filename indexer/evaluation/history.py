"""A past state of a repository, and the commits that came after it. Git is only read."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from indexer.errors import McError
from indexer.files.git import git, git_command, git_environment
from indexer.files.rules import is_closed

_TRAILER = re.compile(r"^[A-Z][a-z]+(-[A-Za-z]+)+: .*$", re.M)  # Such as Signed-off-by.
_LONGEST_MESSAGE = 10_000


class Commit(NamedTuple):
    message: str
    paths: frozenset[str]  # That it changed or deleted. A file that it added cannot be found.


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
    options = [
        "--no-merges",
        "--no-renames",
        "--no-show-signature",
        "--reverse",
        "--relative",
        "--diff-filter=MD",
    ]
    log = git(root, "log", *options, "--name-only", "-z", "--format=%x00%x00%B", f"{base}..HEAD", "--", ".")
    commits = []
    for entry in re.split("\0{2,}", log or ""):
        message, _, names = entry.partition("\0")
        paths = frozenset(filter(None, names.removeprefix("\n").split("\0")))
        commits.append(Commit(_TRAILER.sub("", message).strip()[:_LONGEST_MESSAGE], paths))
    return [commit for commit in commits if commit.paths]


def export(root: Path, commit: str, target: Path) -> None:
    """Write a commit's regular files. A checkout would run the filters that the repository names."""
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
            if len(header) == 3:  # A partial clone may lack it.
                (target / path).parent.mkdir(parents=True, exist_ok=True)
                (target / path).write_bytes(blobs.stdout.read(int(header[2]) + 1)[:-1])
