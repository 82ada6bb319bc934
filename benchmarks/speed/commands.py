"""Times the index's commands on a copy of a repository, optionally beside another mc executable.

python -m benchmarks.speed.commands ROOT [--against OTHER_MC]
"""

import os
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmarks.common import MC, copy_as_repository, print_table, scratch_home
from benchmarks.speed.measure import (
    QUERY,
    sample_memory,
    save_marker,
    search_json,
    time_command,
    time_warm_command,
)

_MAX_NAMES = 5


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--against", metavar="OTHER_MC", help="an mc executable from another environment")
    parser.add_argument("--query", default=QUERY)
    parser.add_argument("--names", nargs="+", help="symbols to look up; by default, those of the top results")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    programs: dict[str, Sequence[str]] = {"This checkout": MC}
    if options.against:
        programs["Other"] = [options.against]
    names = options.names or _top_symbols(options.root, options.query)
    results: dict[str, list[dict[str, float]]] = {label: [] for label in programs}
    for _ in range(options.rounds):  # The programs alternate, so that both meet the same load.
        for label, program in programs.items():
            results[label].append(_measure(program, options.root, options.query, names))
    rows = {
        measure: [median(figures[measure] for figures in rounds) for rounds in results.values()]
        for measure in results["This checkout"][0]
    }
    print_table(["Median", *programs], rows)
    print(f"Load average: {os.getloadavg()[0]:.1f}")


def _top_symbols(source: Path, query: str) -> list[str]:
    with scratch_home() as scratch:
        hits = search_json([*MC, "-C", copy_as_repository(source, scratch / "code")], query)["results"]
    names = dict.fromkeys(hit["symbol"].rpartition(".")[2] for hit in hits)
    if identifiers := list(filter(str.isidentifier, names)):
        return identifiers[:_MAX_NAMES]
    raise SystemExit("The query's results have no symbols. Give another --query, or --names.")


def _measure(program: Sequence[str], source: Path, query: str, names: list[str]) -> dict[str, float]:
    """Run one round from an empty cache."""
    figures = {}
    with scratch_home() as scratch:
        root = copy_as_repository(source, scratch / "code")
        mc = (*program, "-C", str(root))
        try:
            with sample_memory(root) as memory:
                figures["First search, s"] = time_command(*mc, "search", query)
                figures["All vectors, s"] = figures["First search, s"] + time_command(*mc, "index")
                figures["First refs, s"] = time_command(*mc, "refs", names[0])
                for command in ("search", "context"):
                    figures[f"Warm {command}, s"] = time_warm_command(*mc, command, query)
                for command in ("grep", "symbol", "refs"):
                    figures[f"Warm {command}, s"] = median(
                        time_warm_command(*mc, command, name) for name in names
                    )
                for command, argument in (("search", query), ("refs", names[0])):
                    figures[f"After a save, {command}, s"] = _time_after_save(root, *mc, command, argument)
            figures["Peak memory, MB"] = max(memory) / 1e6
            time_command(*mc, "stop")
            figures["Restart and search, s"] = time_command(*mc, "search", query)
        finally:
            time_command(*mc, "stop")
    return figures


def _time_after_save(root: Path, *command: str) -> float:
    times = []
    for number in range(5):
        save_marker(root / "note.txt", number)
        times.append(time_command(*command))
    return median(times)


if __name__ == "__main__":
    main()
