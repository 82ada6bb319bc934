"""Time and memory at 250,000 and 2.5 million lines: `python -m benchmarks.scale CLONES`."""

import argparse
import random
import shutil
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.scratch import milliseconds, save, scratch_home, seconds_until_found, track
from indexer.api import GetFileStatus, IndexClient
from indexer.base.languages import detect_language
from indexer.files.listing import list_tree
from indexer.transport import wire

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
            files = _assemble(options.clones, scratch / "code", lines)
            _measure(IndexClient(track(scratch / "code")), files)


def _assemble(clones: Path, root: Path, wanted: int) -> list[Path]:
    """Whole folders of source in one seeded order, so that each size has the same mix."""
    folders = defaultdict(list)
    for clone in sorted(clones.iterdir()):
        for file in (clone / path for path in sorted(list_tree(clone).files)):
            if detect_language(file.name) not in _NOT_CODE and file.is_file() and file.stat().st_size < 10**6:
                folders[file.parent].append(file)
    copies, lines = [], 0
    for folder in random.Random(0).sample(list(folders), len(folders)):
        for file in folders[folder]:
            if lines < wanted:
                copies.append(root / file.relative_to(clones))
                copies[-1].parent.mkdir(parents=True, exist_ok=True)
                lines += Path(shutil.copyfile(file, copies[-1])).read_bytes().count(b"\n")
    print(f"\n{lines:,} lines")
    return copies


def _measure(client: IndexClient, files: list[Path]) -> None:
    peak, finished = 0, threading.Event()

    def sample_memory() -> None:
        nonlocal peak
        while not finished.wait(0.25):
            if pid := wire.owner(client.folder):
                with suppress(psutil.Error):
                    family = [psutil.Process(pid), *psutil.Process(pid).children()]
                    peak = max(peak, sum(member.memory_info().rss for member in family))

    def whole_process(*arguments: str) -> float:
        began = time.perf_counter()
        command = [sys.executable, "-m", "cli", "-C", str(client.root), *arguments]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - began

    threading.Thread(target=sample_memory, daemon=True).start()
    first = whole_process("search", _QUERIES[0])
    print(f"First search {first:.1f} s, all vectors {first + whole_process('index'):.1f} s")
    print("{files:,} files, {chunks:,} chunks".format(**client.status()))
    print(
        f"Warm search, whole process: {milliseconds([whole_process('search', query) for query in _QUERIES * 8])}"
    )
    chance = random.Random(0)
    indexed = [file for file in chance.sample(files, 200) if _is_indexed(client, file)][:60]
    for name, suffix in (("Save", ""), ("New file", ".new.js")):
        waits = []
        for number, file in enumerate(indexed, 1000 * len(suffix)):
            time.sleep(0.2 + chance.random() / 2)
            save(file.with_name(file.name + suffix), number)
            waits.append(seconds_until_found(client, number))
        print(f"{name} to search: {milliseconds(waits)}")
    finished.set()
    disk = sum(file.stat().st_size for file in client.folder.rglob("*") if file.is_file())
    print(
        f"Peak memory of the service and its workers {peak / 1e6:.0f} MB, index on disk {disk / 1e6:.0f} MB"
    )
    client.stop()
    print(f"Search that restarts the service {whole_process('search', _QUERIES[0]):.1f} s")


def _is_indexed(client: IndexClient, file: Path) -> bool:
    return bool(client.ask(GetFileStatus(path=str(file.relative_to(client.root))))["indexed"])


if __name__ == "__main__":
    main()
