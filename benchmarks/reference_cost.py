"""What the reference graph costs: a warm `mc refs` against a warm search, and this mc against an earlier one."""

import os
import shutil
import sqlite3
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random
from statistics import median

from benchmarks.quality.datasets import add_locations, pinned_root
from benchmarks.scratch import percentiles, save, scratch_home, seconds_to_run
from benchmarks.speed.peers import QUERY, warm_seconds
from benchmarks.speed.scale import memory_samples
from indexer.client import IndexClient

_NAMES = 30
_SAVES = 10  # Each with a search. Timing the references does both, so the earlier mc must too.
_THIS_SOURCE = Path(__file__).resolve().parents[1]

Command = tuple[str, ...]


@contextmanager
def unindexed(source: Path, root: Path, home: Path) -> Iterator[Command]:
    """The mc whose source is in a folder, with an empty home."""
    os.environ.update(MC_HOME=str(home), PYTHONPATH=str(source))
    mc = (sys.executable, "-P", "-m", "cli", "-C", str(root))
    try:
        yield mc
    finally:
        seconds_to_run(*mc, "stop")


def sample_names(root: Path) -> list[str]:
    """Functions, methods and types. A name is drawn as often as it is defined, so common ones are not spared."""
    with closing(sqlite3.connect(IndexClient(root).folder / "catalog.sqlite")) as db:
        rows = db.execute("SELECT qualified FROM definitions WHERE kind IN ('function', 'type') ORDER BY 1")
        return Random(0).sample([name for (name,) in rows], _NAMES)


def time_references(mc: Command, root: Path) -> None:
    names = sample_names(root)
    print(f"First refs {seconds_to_run(*mc, 'refs', names[0]):.2f} s")
    searches = []
    references = {}
    after_saves = []
    for name in names:
        seconds_to_run(*mc, "refs", name)
    for number, name in enumerate(names):
        save(root / "note.txt", 2 * number)
        searches.append(warm_seconds(*mc, "search", QUERY))
        after_saves.append(seconds_to_run(*mc, "refs", name))
        references[name] = warm_seconds(*mc, "refs", name)
    slowest = max(references, key=references.__getitem__)
    print(f"Warm search: {percentiles(searches)}")
    print(
        f"Warm refs: {percentiles(list(references.values()))}, {slowest} {1000 * references[slowest]:.0f} ms"
    )
    print(f"The first refs after a save: {percentiles(after_saves)}")
    print(f"Ratio of the medians {median(references.values()) / median(searches):.2f}")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add_locations(parser)
    parser.add_argument("earlier", type=Path, help="a checkout of the earlier mc")
    parser.add_argument("--repository", default="laravel-framework")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    sources = {"earlier": arguments.earlier.resolve(), "this": _THIS_SOURCE}
    with (
        scratch_home() as scratch,
        pinned_root(arguments.data, arguments.clones.resolve(), arguments.repository) as checkout,
    ):
        root = shutil.copytree(checkout, scratch / "code")  # The copy is outside git, so it is the root.
        firsts: dict[str, list[float]] = {name: [] for name in sources}
        for turn in range(arguments.rounds):
            for name, source in sources.items():
                with unindexed(source, root, scratch / f"{name}-{turn}") as mc:
                    firsts[name].append(seconds_to_run(*mc, "search", QUERY))
        for name, source in sources.items():
            with unindexed(source, root, scratch / name) as mc, memory_samples(root) as memory:
                seconds_to_run(*mc, "search", QUERY)
                seconds_to_run(*mc, "index")
                for number in range(_SAVES):
                    save(root / f"{name}.txt", 2 * number)
                    seconds_to_run(*mc, "search", QUERY)
                print(
                    f"{name}: first search {median(firsts[name]):.2f} s, peak memory {max(memory) / 1e6:.0f} MB"
                )
                if name == "this":
                    time_references(mc, root)
                    print(f"Peak memory with the graph in use {max(memory) / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
