"""Time and memory at 250,000 and 2.5 million lines: `python -m benchmarks.speed.scale CLONES`."""

import argparse
import random
import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.scratch import MC, percentiles, save, scratch_home, seconds_to_run, seconds_until_found, track
from indexer.client import IndexClient
from indexer.common.file_types import detect_language
from indexer.files.listing import list_tree
from indexer.protocol import GetFileStatus

_NOT_CODE = {"text", "markdown", "rst", "json", "yaml", "toml", "xml", "html", "css", "ini", "properties"}
_QUERIES = [
    "how are failed requests retried",
    "parse the command line options",
    "ConnectionPool",
    "where is the cache invalidated after a write",
    "convert a value to JSON",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder of checked-out repositories")
    parser.add_argument("--lines", type=int, nargs="+", default=[250_000, 2_500_000])
    options = parser.parse_args()
    for lines in options.lines:
        with scratch_home() as scratch:
            files = assemble(options.clones, scratch / "code", lines)
            _measure(IndexClient(track(scratch / "code")), files)


def assemble(clones: Path, root: Path, wanted_lines: int) -> list[Path]:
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
    """Whole folders of source in one seeded order, so that each size has the same mix."""
    folders = defaultdict(list)
    for clone in sorted(clones.iterdir()):
        for path in sorted(list_tree(clone).files):
            file = clone / path
            if detect_language(file.name) not in _NOT_CODE and file.is_file() and file.stat().st_size < 10**6:
                folders[file.parent].append(file)
    for folder in random.Random(0).sample(list(folders), len(folders)):
        yield from folders[folder]


def _measure(client: IndexClient, files: list[Path]) -> None:
    mc = (*MC, "-C", str(client.root))
    with memory_samples(client.root) as memory:
        first = seconds_to_run(*mc, "search", _QUERIES[0])
        vectors = seconds_to_run(*mc, "index")
        print(f"First search {first:.1f} s, all vectors {first + vectors:.1f} s")
        print("{files:,} files, {chunks:,} chunks".format(**client.status()))
        warm = [seconds_to_run(*mc, "search", query) for query in _QUERIES * 8]
        print(f"Warm search, whole process: {percentiles(warm)}")
        chance = random.Random(0)
        indexed = [file for file in chance.sample(files, 200) if _is_indexed(client, file)][:60]
        new = [file.with_name(f"{file.name}.new.js") for file in indexed]
        print(f"Save to search: {percentiles(_time_saves(client, indexed, 0, chance))}")
        print(f"New file to search: {percentiles(_time_saves(client, new, 7000, chance))}")
    disk = sum(file.stat().st_size for file in client.folder.rglob("*") if file.is_file())
    print(f"Peak memory of the service and its workers {max(memory) / 1e6:.0f} MB")
    print(f"Index on disk {disk / 1e6:.0f} MB")
    client.stop()
    print(f"Search that restarts the service {seconds_to_run(*mc, 'search', _QUERIES[0]):.1f} s")


def _time_saves(
    client: IndexClient, files: list[Path], first_number: int, chance: random.Random
) -> list[float]:
    waits = []
    for number, file in enumerate(files, first_number):
        time.sleep(0.2 + chance.random() / 2)
        save(file, number)
        waits.append(seconds_until_found(client, number))
    return waits


@contextmanager
def memory_samples(root: Path) -> Iterator[list[int]]:
    """A growing list of the resident bytes of the service and its workers, taken four times a second."""
    samples: list[int] = []
    finished = threading.Event()

    def sample() -> None:
        while not finished.wait(0.25):
            for service in psutil.process_iter():
                with suppress(psutil.Error):
                    if service.cmdline()[-2:] == ["indexer.service", str(root)]:
                        samples.append(sum(each.memory_info().rss for each in [service, *service.children()]))

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        finished.set()


def _is_indexed(client: IndexClient, file: Path) -> bool:
    return client.ask(GetFileStatus(str(file.relative_to(client.root))))["indexed"]


if __name__ == "__main__":
    main()
