"""Timing commands and saves, sampling memory, and assembling a tree of a given size."""

import json
import random
import shutil
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from indexer.client import IndexClient
from indexer.common.file_types import detect_language
from indexer.files.listing import list_tree
from indexer.protocol import Search

QUERY = "how middleware is applied through the pipeline"
_NOT_CODE = {"text", "markdown", "rst", "json", "yaml", "toml", "xml", "html", "css", "ini", "properties"}


def marker(number: int) -> str:
    """Return a word for each number that no real code contains and no stemmer shortens."""
    return "zq" + "".join("bcdfghjkmn"[int(digit)] for digit in str(number)) + "x"


def save_marker(file: Path, number: int) -> None:
    """Append a line with the number's marker. An odd number saves by rename."""
    before = file.read_bytes() if file.exists() else b""
    written = file.with_name(f"{file.name}.tmp") if number % 2 else file
    written.write_bytes(before + f"\n// {marker(number)}\n".encode())
    written.replace(file)


def time_marker_search(client: IndexClient, number: int) -> float:
    """Time one search for a marker, which must find it."""
    began = time.perf_counter()
    hits = client.ask(Search(marker(number)))["results"]
    seconds = time.perf_counter() - began
    if not any(marker(number) in hit["text"] for hit in hits):
        raise SystemExit(f"A search missed save {number}.")
    return seconds


def time_command(*command: str | Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def search_json(mc: Sequence[str | Path], query: str) -> dict[str, Any]:
    search = subprocess.run([*mc, "search", query, "--json"], check=True, capture_output=True)
    result: dict[str, Any] = json.loads(search.stdout)
    return result


def percentiles(seconds: list[float]) -> str:
    ordered = sorted(seconds)
    median = ordered[len(ordered) // 2]
    slow = ordered[int(len(ordered) * 0.95)]
    return f"p50 {1000 * median:.0f} ms, p95 {1000 * slow:.0f} ms"


def assemble_tree(clones: Path, root: Path, wanted_lines: int) -> list[Path]:
    copies = []
    lines = 0
    for file in _shuffled_source(clones):
        if lines >= wanted_lines:
            break
        copy = root / file.relative_to(clones)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
        copies.append(copy)
        lines += copy.read_bytes().count(b"\n")
    print(f"\n{lines:,} lines")
    return copies


def _shuffled_source(clones: Path) -> Iterator[Path]:
    """Yield whole folders of source in a seeded order, so that each size has the same mix."""
    folders = defaultdict(list)
    for clone in sorted(clones.iterdir()):
        for path in sorted(list_tree(clone).files):
            file = clone / path
            if detect_language(file.name) not in _NOT_CODE and file.is_file() and file.stat().st_size < 10**6:
                folders[file.parent].append(file)
    for folder in random.Random(0).sample(list(folders), len(folders)):
        yield from folders[folder]


@contextmanager
def sample_memory(root: Path) -> Iterator[list[int]]:
    """Yield a growing list of the resident bytes of the service and its workers, sampled four times a second."""
    samples: list[int] = []
    finished = threading.Event()

    def sample() -> None:
        while not finished.wait(0.25):
            for service in psutil.process_iter():
                with suppress(psutil.Error):
                    if {"indexer.service", str(root)} <= set(service.cmdline()):
                        processes = [service, *service.children(recursive=True)]
                        samples.append(sum(process.memory_info().rss for process in processes))

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        finished.set()


def time_warm_command(*command: str | Path) -> float:
    return median(time_command(*command) for _ in range(5))
