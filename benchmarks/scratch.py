"""What the benchmarks that change files share: a throwaway home, and timing a save or a command."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.checkouts import git
from indexer.cleanup import delete_index, list_indexes
from indexer.client import IndexClient
from indexer.protocol import Search

MC = (sys.executable, "-m", "cli")


@contextmanager
def scratch_home() -> Iterator[Path]:
    """A folder to work in, with an empty MC_HOME and none of the user's settings or keys."""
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
    return track(target)


def track(root: Path) -> Path:
    git(root, "init", "--quiet")
    git(root, "add", "--all")
    return root


def word(number: int) -> str:
    """A word for each number, which no real code holds and no stemmer shortens."""
    return "zq" + "".join("bcdfghjkmn"[int(digit)] for digit in str(number)) + "x"


def save(file: Path, number: int) -> None:
    """Append a line that holds the number's word. An odd number saves by rename."""
    before = file.read_bytes() if file.exists() else b""
    written = file.with_name(f"{file.name}.tmp") if number % 2 else file
    written.write_bytes(before + f"\n// {word(number)}\n".encode())
    written.replace(file)


def seconds_until_found(client: IndexClient, number: int) -> float:
    """Times the one search that must show a save."""
    began = time.perf_counter()
    hits = client.ask(Search(word(number)))["results"]
    seconds = time.perf_counter() - began
    if not any(word(number) in hit["text"] for hit in hits):
        raise SystemExit(f"A search missed save {number}.")
    return seconds


def seconds_to_run(*command: str | Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def percentiles(seconds: list[float]) -> str:
    ordered = sorted(seconds)
    median = ordered[len(ordered) // 2]
    slow = ordered[int(len(ordered) * 0.95)]
    return f"p50 {1000 * median:.0f} ms, p95 {1000 * slow:.0f} ms"
