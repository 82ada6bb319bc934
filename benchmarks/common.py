"""What all benchmarks share: temporary homes and checkouts, and printing tables."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from indexer.cleanup import delete_index, list_indexes
from indexer.client import IndexClient

MC = (sys.executable, "-m", "cli")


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


def print_table(headings: Sequence[str], rows: Mapping[str, Iterable[float]]) -> None:
    """Print a Markdown table. The first heading is that of the row labels."""
    lines = [headings, ["---" for _ in headings]]
    lines += [[label, *(f"{value:.3f}" for value in values)] for label, values in rows.items()]
    for cells in lines:
        print("|", " | ".join(cells), "|")
    print()


@contextmanager
def scratch_home() -> Iterator[Path]:
    """Yield a temporary folder, with an empty MC_HOME and none of the user's settings or keys."""
    with tempfile.TemporaryDirectory(prefix="mc-benchmark-") as folder:
        for name in list(os.environ):
            if name.startswith(("MC_", "OPENAI_")) or name.endswith("_API_KEY"):
                del os.environ[name]
        os.environ["MC_HOME"] = f"{folder}/home"
        try:
            yield Path(folder).resolve()
        finally:
            for index in list_indexes():
                delete_index(index)


def copy_as_repository(source: Path, target: Path) -> Path:
    shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    return init_repository(target)


def init_repository(root: Path) -> Path:
    git(root, "init", "--quiet")
    git(root, "add", "--all")
    return root


def read_jsonl(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_bytes().splitlines()]


@contextmanager
def temporary_client(root: Path) -> Iterator[IndexClient]:
    """Yield a client, then stop its service and delete its index."""
    client = IndexClient(root)
    try:
        yield client
    finally:
        client.stop()
        shutil.rmtree(client.folder.parent, ignore_errors=True)
