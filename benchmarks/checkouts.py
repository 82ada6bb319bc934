"""Throwaway checkouts of the clones, which are only read."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


def git(folder: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=folder, encoding="utf-8", errors="replace")


@contextmanager
def scratch_clone(clone: Path) -> Iterator[Path]:
    if not clone.is_dir():
        raise SystemExit(f"{clone} is missing. Clone the repository there, or name the others with --only.")
    with TemporaryDirectory() as scratch:
        root = Path(scratch).resolve() / clone.name
        git(clone, "clone", "--quiet", "--shared", "--no-checkout", ".", str(root))
        yield root


def check_out(root: Path, commit: str) -> None:
    # Git fails where a clone lacks a large file, but has written all the others by then.
    subprocess.run(["git", "checkout", "--quiet", "--force", commit], cwd=root, capture_output=True)
    if git(root, "rev-parse", "HEAD").strip() != commit:
        raise SystemExit(f"{root.name} could not be checked out at {commit}.")


def commit_time(clone: Path, commit: str) -> int:
    return int(git(clone, "show", "--no-patch", "--format=%ct", commit))
