"""Saves beside 8 clients, and all vectors, against an earlier mc: `python -m benchmarks.against ROOT EARLIER_MC`."""

import argparse
import json
import random
import socket
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.scratch import MC, copy_as_repository, percentiles, save, scratch_home, seconds_to_run, word
from indexer import transport
from indexer.client import IndexClient

_CLIENTS = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("earlier", help="the program of an earlier mc, from an environment of its own")
    parser.add_argument("--saves", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    for _ in range(options.rounds):
        for name, mc in (("mc", MC), ("earlier", [options.earlier])):
            print(name, _measure(mc, options.root, options.saves), flush=True)


def _measure(mc: Sequence[str], source: Path, saves: int) -> str:
    """The load is that of `benchmarks.speed.faults`: every client keeps asking for the newest save."""
    with scratch_home() as scratch:
        root = copy_as_repository(source, scratch / "code")
        vectors = seconds_to_run(*mc, "index", root)
        folder = IndexClient(root).folder
        files = random.Random(0).sample(sorted(root.rglob("*.php")), 50)
        newest = 0
        finished = threading.Event()

        def keep_searching() -> None:
            while not finished.is_set():
                _find(folder, newest)

        save(files[0], newest)
        waits = []
        with ThreadPoolExecutor(_CLIENTS) as threads:
            clients = [threads.submit(keep_searching) for _ in range(_CLIENTS)]
            try:
                for number in range(1, saves + 1):
                    save(files[number % len(files)], number)
                    newest = number
                    waits.append(_find(folder, number))
            finally:
                finished.set()
        for client in clients:
            client.result()
    return f"all vectors {vectors:.1f} s, save to search {percentiles(waits)}"


def _find(folder: Path, number: int) -> float:
    """Times a search that must show a save. It is sent in the first version's words, which every service knows."""
    began = time.perf_counter()
    request = {"identity": None, "operation": "search", "arguments": {"query": word(number)}}
    with socket.socket(socket.AF_UNIX) as connection, transport.socket_address(folder) as address:
        connection.connect(address)
        connection.sendall(transport.encode(request))
        replies = map(json.loads, connection.makefile("rb"))
        last = next(reply for reply in replies if reply.keys() & {"result", "error", "outdated"})
    if not any(word(number) in hit["text"] for hit in last.get("result", {}).get("results", ())):
        raise SystemExit(f"A search missed save {number}: {str(last)[:200]}")
    return time.perf_counter() - began


if __name__ == "__main__":
    main()
