"""Times mc on large trees.

python -m benchmarks.speed.scale trees CLONES     250,000 and 2.5 million lines, assembled from the clones
python -m benchmarks.speed.scale kernel ROOT      the Linux kernel, beside ripgrep or `--against` another mc
"""

import argparse
import json
import random
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmarks.common import MC, init_repository, print_table, scratch_home
from benchmarks.speed.measure import (
    assemble_tree,
    percentiles,
    sample_memory,
    save_marker,
    search_json,
    time_command,
    time_marker_search,
)
from indexer.client import IndexClient
from indexer.protocol import GetFileStatus

_QUERIES = [
    "how are failed requests retried",
    "parse the command line options",
    "ConnectionPool",
    "where is the cache invalidated after a write",
    "convert a value to JSON",
]
_KERNEL_QUERIES = [
    "how does the oom killer choose its victim",
    "where are TCP retransmission timeouts handled",
    "try_to_wake_up",
    "ext4 replays its journal after a crash",
    "usb hub resets a port that fails to enumerate",
    "how is a page fault on a huge page resolved",
    "the verifier rejects a BPF program with an unbounded loop",
    "nvme timeout aborts the command and resets the controller",
    "where is the signature of a module checked",
    "fix: inotify drops events when the queue overflows",
]
_KERNEL_SYMBOLS = ["tcp_send_ack", "oom_badness", "try_to_wake_up", "ext4_journal_start", "usb_reset_device"]
_RARE_WORDS = ["oom_badness", "frobnicate", "tcp_retransmit_timer", "Hiawatha", "mod_verify_sig"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    trees = commands.add_parser("trees")
    trees.add_argument("clones", type=Path, help="a folder of checked-out repositories")
    trees.add_argument("--lines", type=int, nargs="+", default=[250_000, 2_500_000])
    kernel = commands.add_parser("kernel")
    kernel.add_argument("root", type=Path)
    kernel.add_argument(
        "--early", type=int, default=len(_KERNEL_QUERIES), help="how many queries to ask of an empty index"
    )
    kernel.add_argument("--against", metavar="OTHER_MC", help="an mc executable, timed without its vectors")
    options = parser.parse_args()
    if options.command == "kernel":
        _measure_kernel(options.root.resolve(), options.early, options.against)
        return
    for lines in options.lines:
        with scratch_home() as scratch:
            files = assemble_tree(options.clones, scratch / "code", lines)
            _measure_tree(IndexClient(init_repository(scratch / "code")), files)


def _measure_tree(client: IndexClient, files: list[Path]) -> None:
    mc = (*MC, "-C", str(client.root))
    with sample_memory(client.root) as memory:
        first = time_command(*mc, "search", _QUERIES[0])
        vectors = time_command(*mc, "index")
        print(f"First search {first:.1f} s, all vectors {first + vectors:.1f} s")
        print("{files:,} files, {chunks:,} chunks".format(**client.status()))
        warm = [time_command(*mc, "search", query) for query in _QUERIES * 8]
        print(f"Warm search, whole process: {percentiles(warm)}")
        rng = random.Random(0)
        indexed = [file for file in rng.sample(files, 200) if _is_indexed(client, file)][:60]
        new = [file.with_name(f"{file.name}.new.js") for file in indexed]
        print(f"Save to search: {percentiles(_time_saves(client, indexed, 0, rng))}")
        print(f"New file to search: {percentiles(_time_saves(client, new, 7000, rng))}")
    disk = sum(file.stat().st_size for file in client.folder.rglob("*") if file.is_file())
    print(f"Peak memory of the service and its workers {max(memory) / 1e6:.0f} MB")
    print(f"Index on disk {disk / 1e6:.0f} MB")
    client.stop()
    print(f"Search that restarts the service {time_command(*mc, 'search', _QUERIES[0]):.1f} s")


def _time_saves(client: IndexClient, files: list[Path], first_number: int, rng: random.Random) -> list[float]:
    waits = []
    for number, file in enumerate(files, first_number):
        time.sleep(0.2 + rng.random() / 2)
        save_marker(file, number)
        waits.append(time_marker_search(client, number))
    return waits


def _is_indexed(client: IndexClient, file: Path) -> bool:
    return client.ask(GetFileStatus(str(file.relative_to(client.root))))["indexed"]


def _measure_kernel(root: Path, early_queries: int, against: str | None) -> None:
    """Time the commands, then compare the early answers of empty indexes with complete ones."""
    mc = (*MC, "-C", root)
    _time_ripgrep(root)  # Warms the file system's cache.
    print(f"ripgrep: {_time_ripgrep(root):.3f} s", flush=True)
    with scratch_home():
        figures = _time_commands(mc, root, with_vectors=True)
        top_file = {query: search_json(mc, query)["results"][0]["path"] for query in _KERNEL_QUERIES}
    print_table(["Seconds", "This checkout"], {name: [value] for name, value in figures.items()})
    if against:
        with scratch_home():
            other = _time_commands((against, "-C", root), root, with_vectors=False)
            time_command(against, "-C", root, "stop")
        other["whole index"] = other["every file read"]
        rows = {name: [figures[name], value, figures[name] / value] for name, value in other.items()}
        print_table(["Seconds", "This checkout", "Other, without vectors", "Ratio"], rows)
    for query in _KERNEL_QUERIES[:early_queries]:
        with scratch_home():
            began = time.perf_counter()
            answer = search_json(mc, query)
            seconds = round(time.perf_counter() - began, 1)
        has_top_file = any(hit["path"] == top_file[query] for hit in answer["results"])
        row = {
            "query": query,
            "seconds": seconds,
            "complete": answer["complete"],
            "has top file": has_top_file,
        }
        print(json.dumps(row), flush=True)


def _time_commands(mc: Sequence[str | Path], root: Path, with_vectors: bool) -> dict[str, float]:
    """Build an index from nothing and query it. Without `with_vectors`, embedding goes on meanwhile."""
    figures = {}
    with sample_memory(root) as memory:
        began = time.perf_counter()
        figures["first result"] = time_command(*mc, "search", _KERNEL_QUERIES[0])
        time_command(*mc, "symbol", _KERNEL_SYMBOLS[0])
        figures["every file read"] = time.perf_counter() - began
        if with_vectors:
            time_command(*mc, "index")
            figures["whole index"] = time.perf_counter() - began
        else:
            time.sleep(20)  # Lets a slow embedding model load.
        figures["warm search"] = median(time_command(*mc, "search", query) for query in _KERNEL_QUERIES * 2)
        figures["symbol"] = median(time_command(*mc, "symbol", name) for name in _KERNEL_SYMBOLS)
        figures["grep"] = median(time_command(*mc, "grep", word) for word in _RARE_WORDS * 2)
        figures["first refs"] = median(time_command(*mc, "refs", name) for name in _KERNEL_SYMBOLS)
    restarts = []
    for query in _KERNEL_QUERIES[:3]:
        time_command(*mc, "stop")
        restarts.append(time_command(*mc, "search", query))
    return figures | {"restart": median(restarts), "peak memory, in MB": max(memory) / 1e6}


def _time_ripgrep(root: Path) -> float:
    times = []
    for word in _RARE_WORDS:
        began = time.perf_counter()
        subprocess.run(["rg", "--line-number", word, root], capture_output=True)  # No match gives status 1.
        times.append(time.perf_counter() - began)
    return median(times)


if __name__ == "__main__":
    main()
