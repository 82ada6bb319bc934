"""A very large repository, against an earlier mc and ripgrep: `python -m benchmarks.large ROOT EARLIER_MC`."""

import argparse
import json
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.scratch import MC, scratch_home, seconds_to_run
from benchmarks.speed.scale import memory_samples

# For the Linux kernel.
QUERIES = [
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
SYMBOLS = ["tcp_send_ack", "oom_badness", "try_to_wake_up", "ext4_journal_start", "usb_reset_device"]
RARE_WORDS = ["oom_badness", "frobnicate", "tcp_retransmit_timer", "Hiawatha", "mod_verify_sig"]

Command = Sequence[str | Path]


class Answer(NamedTuple):
    paths: list[str]
    complete: bool


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("earlier", help="the program of an earlier mc, from an environment of its own")
    parser.add_argument("--early", type=int, default=len(QUERIES), help="how many queries get a first answer")
    options = parser.parse_args()
    root = options.root.resolve()
    _ripgrep_seconds(root)  # This brings the files into the system's cache.
    print(json.dumps({"ripgrep": _ripgrep_seconds(root)}), flush=True)
    with scratch_home():
        figures, best = _measure((*MC, "-C", root), root, is_current=True)
    print(json.dumps({"mc": figures}), flush=True)
    with scratch_home():
        figures, _ = _measure((options.earlier, "-C", root), root, is_current=False)
    print(json.dumps({"earlier": figures}), flush=True)
    for query in QUERIES[: options.early]:
        with scratch_home():
            began = time.perf_counter()
            answer = _search((*MC, "-C", root), query)
            seconds = round(time.perf_counter() - began, 1)
        row = {
            "query": query,
            "seconds": seconds,
            "complete": answer.complete,
            "holds": best[query] in answer.paths,
        }
        print(json.dumps(row), flush=True)


def _measure(mc: Command, root: Path, is_current: bool) -> tuple[dict[str, float], dict[str, str]]:
    """The figures, and each query's top file once every file is read. Vectors fill in throughout."""
    figures = {}
    with memory_samples(root) as memory:
        figures["first result"] = seconds_to_run(*mc, "search", QUERIES[0])
        figures["all files read"] = figures["first result"] + seconds_to_run(*mc, "symbol", SYMBOLS[0])
        best = {query: _search(mc, query).paths[0] for query in QUERIES}
        time.sleep(20)  # For the model to load, so that searches use vectors.
        figures["warm search"] = median(seconds_to_run(*mc, "search", query) for query in QUERIES * 2)
        figures["symbol"] = median(seconds_to_run(*mc, "symbol", name) for name in SYMBOLS)
        if is_current:
            figures["grep"] = median(seconds_to_run(*mc, "grep", word) for word in RARE_WORDS * 2)
            figures["first refs"] = median(seconds_to_run(*mc, "refs", name) for name in SYMBOLS)
    figures["peak MB"] = max(memory) / 1e6
    restarts = []
    for query in QUERIES[:3]:
        seconds_to_run(*mc, "stop")
        restarts.append(seconds_to_run(*mc, "search", query))
    figures["restart"] = median(restarts)
    return {name: round(value, 3) for name, value in figures.items()}, best


def _search(mc: Command, query: str) -> Answer:
    found = json.loads(
        subprocess.run([*mc, "search", query, "--json"], check=True, capture_output=True).stdout
    )
    return Answer([hit["path"] for hit in found["results"]], found.get("complete", True))


def _ripgrep_seconds(root: Path) -> float:
    times = []
    for word in RARE_WORDS:
        began = time.perf_counter()
        subprocess.run(["rg", "--line-number", word, root], capture_output=True)  # No match gives status 1.
        times.append(time.perf_counter() - began)
    return round(median(times), 3)


if __name__ == "__main__":
    main()
