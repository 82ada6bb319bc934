"""Kills and concurrent saves on a copy of a repository: `python -m benchmarks.faults ROOT`."""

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

from benchmarks.scratch import copy_as_repository, milliseconds, save, scratch_home, seconds_until_found, word
from indexer.api import BuildIndex, IndexClient, Notice, Search
from indexer.transport import wire

_CHUNKS = "SELECT path, start, end, symbol, card_id FROM chunks JOIN files ON files.id = file ORDER BY 1, 2"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--saves", type=int, default=1000)
    parser.add_argument("--clients", type=int, default=8)
    options = parser.parse_args()
    chance, notices = random.Random(0), list[str]()
    with scratch_home() as scratch:
        root = copy_as_repository(options.root, scratch / "live")
        client = IndexClient(
            root, lambda update: isinstance(update, Notice) and notices.append(update.message)
        )
        client.ask(BuildIndex())
        files = [root / path for path in sorted({row[0] for row in _chunks(client)})]

        quiet = []
        for number in range(10**6, 10**6 + 200):
            save(chance.choice(files), number)
            quiet.append(seconds_until_found(client, number))
        print(f"Save to search, no other client: {milliseconds(quiet)}")
        wrong = _saves_under_load(client, chance.sample(files, 50), options.saves, options.clients)
        missed = sum(not _survives_a_kill(client, files, number, chance) for number in range(options.kills))
        rebuilds = sum("Rebuilding" in notice for notice in notices)
        print(f"{options.kills} kills: {missed} wrong results, {rebuilds} rebuilds reported after them")

        fresh = IndexClient(copy_as_repository(root, scratch / "fresh"))
        states = [(each.ask(BuildIndex())["pending_vectors"], _chunks(each)) for each in (client, fresh)]
        print(
            f"Equal to an index built from nothing: {states[0] == states[1]} ({len(states[0][1]):,} chunks)"
        )
        sys.exit(bool(wrong or missed) or states[0] != states[1])


def _survives_a_kill(client: IndexClient, files: list[Path], number: int, chance: random.Random) -> bool:
    """Change files, kill something at a random moment of the work that follows, then look for the changes."""
    changed = chance.sample(files, chance.choice([1, 5, 50]))
    for file in changed:
        file.write_bytes(file.read_bytes().replace(b"\n", f" // {word(number)}\n".encode(), 1))
    if number % 10 == 0:
        client.stop()  # So that start-up is hit too.
    command = [
        sys.executable,
        "-m",
        "cli",
        "-C",
        str(client.root),
        "index",
        *["--rebuild"] * (number % 25 == 24),
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as indexing:
        while not (pid := wire.owner(client.folder)):
            time.sleep(0.005)
        time.sleep(chance.choice([0.3, 1, 3]) * chance.random())
        indexing.kill()
        service = psutil.Process(pid)
        for victim in chance.choice(
            [[service], [service, *service.children()], service.children() or [service]]
        ):
            with suppress(psutil.NoSuchProcess):
                victim.kill()
    hits = client.ask(Search(query=word(number), mode="keyword", limit=200))["results"]
    found = {client.root / hit["path"] for hit in hits if word(number) in hit["text"]}
    return found == {file for file in changed if word(number).encode() in file.read_bytes()}


def _saves_under_load(client: IndexClient, files: list[Path], saves: int, clients: int) -> int:
    """Each reader asks for the newest save that has returned, and checks each hit's lines against the file."""
    newest, finished, waits = 2 * 10**6, threading.Event(), []

    def read() -> tuple[int, int]:
        searches = wrong = 0
        while not finished.is_set():
            number = newest
            hits = IndexClient(client.root).ask(Search(query=word(number)))["results"]
            lines = re.split(r"\r?\n", files[number % len(files)].read_bytes().decode())
            true = [
                hit
                for hit in hits
                if hit["text"] == "\n".join(lines[hit["start_line"] - 1 : hit["end_line"]])
            ]
            # Its file is saved again only a whole round later, so it cannot have changed meanwhile.
            wrong += not any(word(number) in hit["text"] for hit in true)
            searches += 1
        return searches, wrong

    save(files[newest % len(files)], newest)
    with ThreadPoolExecutor(clients) as threads:
        readers = [threads.submit(read) for _ in range(clients)]
        try:
            for number in range(newest + 1, newest + 1 + saves):
                save(files[number % len(files)], number)
                newest = number
                waits.append(seconds_until_found(client, number))
        finally:
            finished.set()
    searches, wrong = map(sum, zip(*(reader.result() for reader in readers), strict=True))
    print(f"{saves} saves beside {clients} clients: {wrong} stale or lost of {searches:,} searches")
    print(f"Save to search, beside those clients: {milliseconds(waits)}")
    return wrong


def _chunks(client: IndexClient) -> list[tuple[str, ...]]:
    with closing(sqlite3.connect(client.folder / "catalog.sqlite")) as db:
        return db.execute(_CHUNKS).fetchall()


if __name__ == "__main__":
    main()
