"""Times saves beside concurrent clients, kills the service at random, and checks every answer.

python -m benchmarks.speed.faults ROOT
"""

import argparse
import random
import re
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psutil

from benchmarks.common import MC, copy_as_repository, scratch_home
from benchmarks.speed.measure import marker, percentiles, save_marker, time_marker_search
from indexer import transport
from indexer.client import IndexClient
from indexer.protocol import BuildIndex, Passage, Search, ServiceNotice, Update

_CHUNKS = "SELECT path, start, end, symbol, card_id FROM chunks JOIN files ON files.id = file ORDER BY 1, 2"
# Each phase has its own range of numbers, so that no two saves share a marker.
_QUIET_SAVES = range(1_000_000, 1_000_200)
_FIRST_BUSY_SAVE = 2_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--saves", type=int, default=1000)
    parser.add_argument("--clients", type=int, default=8)
    options = parser.parse_args()
    rng = random.Random(0)
    updates: list[Update] = []
    with scratch_home() as scratch:
        root = copy_as_repository(options.root, scratch / "live")
        client = IndexClient(root, updates.append)
        files = [root / path for path in sorted({path for path, *_ in _embedded_chunks(client)})]

        waits = []
        for number in _QUIET_SAVES:
            save_marker(rng.choice(files), number)
            waits.append(time_marker_search(client, number))
        print(f"Save to search, no other client: {percentiles(waits)}")

        stale = _saves_under_load(client, rng.sample(files, 50), options.saves, options.clients)

        survived = [_survives_a_kill(client, files, number, rng) for number in range(options.kills)]
        rebuilds = [
            item for item in updates if isinstance(item, ServiceNotice) and "Rebuilding" in item.message
        ]
        print(
            f"{options.kills} kills: {survived.count(False)} wrong results, {len(rebuilds)} rebuilds reported"
        )

        chunks = _embedded_chunks(client)
        is_equal = chunks == _embedded_chunks(IndexClient(copy_as_repository(root, scratch / "fresh")))
        print(f"Equal to an index built from scratch: {is_equal} ({len(chunks):,} chunks)")
    if stale or not all(survived) or not is_equal:
        sys.exit(1)


def _survives_a_kill(client: IndexClient, files: list[Path], number: int, rng: random.Random) -> bool:
    """Change files, kill something at a random moment of the work that follows, then look for the changes."""
    changed = rng.sample(files, rng.choice([1, 5, 50]))
    for file in changed:
        file.write_bytes(file.read_bytes().replace(b"\n", f" // {marker(number)}\n".encode(), 1))
    if number % 10 == 0:
        client.stop()  # So that start-up is hit too.
    command = [*MC, "-C", str(client.root), "index"]
    if number % 25 == 24:
        command.append("--rebuild")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as indexing:
        # A new service takes the lock a moment before it replaces the last one's pid.
        while not ((pid := transport.lock_owner(client.folder)) and psutil.pid_exists(pid)):
            time.sleep(0.005)
        time.sleep(rng.choice([0.3, 1, 3]) * rng.random())
        indexing.kill()
        service = psutil.Process(pid)
        workers = service.children()
        for victim in rng.choice([[service], [service, *workers], workers or [service]]):
            with suppress(psutil.NoSuchProcess):
                victim.kill()
    hits = client.ask(Search(marker(number), mode="keyword", limit=200))["results"]
    found = {client.root / hit["path"] for hit in hits if marker(number) in hit["text"]}
    return found == {file for file in changed if marker(number).encode() in file.read_bytes()}


def _saves_under_load(client: IndexClient, files: list[Path], saves: int, clients: int) -> int:
    """Save while other clients keep searching for the newest save. Return how often they missed it."""
    newest = _FIRST_BUSY_SAVE
    finished = threading.Event()

    def file_of(number: int) -> Path:
        return files[number % len(files)]

    def read() -> list[bool]:
        outcomes = []
        while not finished.is_set():
            number = newest
            hits = IndexClient(client.root).ask(Search(marker(number)))["results"]
            # The file is saved again only a whole round later, so it cannot have changed meanwhile.
            current = [hit for hit in hits if _is_on_disk(hit, file_of(number))]
            outcomes.append(any(marker(number) in hit["text"] for hit in current))
        return outcomes

    save_marker(file_of(newest), newest)
    waits = []
    with ThreadPoolExecutor(clients) as threads:
        readers = [threads.submit(read) for _ in range(clients)]
        try:
            for number in range(newest + 1, newest + 1 + saves):
                save_marker(file_of(number), number)
                newest = number
                waits.append(time_marker_search(client, number))
        finally:
            finished.set()
    outcomes = [outcome for reader in readers for outcome in reader.result()]
    stale = outcomes.count(False)
    print(f"{saves} saves beside {clients} clients: {stale} stale or lost of {len(outcomes):,} searches")
    print(f"Save to search, beside those clients: {percentiles(waits)}")
    return stale


def _is_on_disk(hit: Passage, file: Path) -> bool:
    lines = re.split(r"\r?\n", file.read_bytes().decode())
    return hit["text"] == "\n".join(lines[hit["start_line"] - 1 : hit["end_line"]])


def _embedded_chunks(client: IndexClient) -> list[tuple[str, ...]]:
    """Return the catalog's chunks, once each has its vector."""
    state = client.ask(BuildIndex())
    if state["pending_vectors"]:
        raise SystemExit(f"The vectors are incomplete: {state['vector_problem']}.")
    with closing(sqlite3.connect(client.folder / "catalog.sqlite")) as db:
        return db.execute(_CHUNKS).fetchall()


if __name__ == "__main__":
    main()
