"""Times commands on a copy of a repository, and with another mc executable prints the ratios.

python -m benchmarks.speed.commands ROOT [--against OTHER_MC]
"""

import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks.common import copy_as_repository, print_table, scratch_home
from benchmarks.speed.measure import (
    QUERY,
    sample_memory,
    save_marker,
    search_json,
    time_command,
    time_warm_command,
)
from tests.support.model import ScriptedModel

_MC = Path(sys.executable).with_name("mc")  # The script that users run, like the other executable.
_MAX_NAMES = 5


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--against", metavar="OTHER_MC", help="an mc executable from another environment")
    parser.add_argument("--query", default=QUERY)
    parser.add_argument("--names", nargs="+", help="symbols to look up; by default, those of the top results")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    programs = {"This checkout": str(_MC)}
    if options.against:
        programs["Other"] = options.against
    names = options.names or _top_symbols(options.root, options.query)
    results: dict[str, list[dict[str, float]]] = {label: [] for label in programs}
    for _ in range(options.rounds):  # The programs alternate, so that both meet the same load.
        for label, program in programs.items():
            results[label].append(_measure(program, options.root, options.query, names))
    rows = {
        measure: [median(figures[measure] for figures in rounds) for rounds in results.values()]
        for measure in results["This checkout"][0]
    }
    if options.against:
        rows = {measure: [own, other, own / other] for measure, (own, other) in rows.items()}
    print_table(["Median", *programs, *(["Ratio"] if options.against else [])], rows)
    print(f"Load average: {os.getloadavg()[0]:.1f}")


def _top_symbols(source: Path, query: str) -> list[str]:
    with scratch_home() as scratch:
        hits = search_json([_MC, "-C", copy_as_repository(source, scratch / "code")], query)["results"]
    names = dict.fromkeys(hit["symbol"].rpartition(".")[2] for hit in hits)
    if identifiers := list(filter(str.isidentifier, names)):
        return identifiers[:_MAX_NAMES]
    raise SystemExit("The query's results have no symbols. Give another --query, or --names.")


def _measure(program: str, source: Path, query: str, names: list[str]) -> dict[str, float]:
    """Run one round from an empty cache."""
    figures = {}
    with scratch_home() as scratch:
        root = copy_as_repository(source, scratch / "code")
        mc = (program, "-C", str(root))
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
                for command in ("impact", "status"):
                    figures[f"Warm {command}, s"] = time_warm_command(*mc, command)
                figures["Ask, to its first request, s"] = median(
                    _time_first_request(*mc, "ask", query) for _ in range(5)
                )
                for command, argument in (("search", query), ("refs", names[0])):
                    figures[f"After a save, {command}, s"] = _time_after_save(root, *mc, command, argument)
            figures["Peak memory, MB"] = max(memory) / 1e6
            time_command(*mc, "stop")
            figures["Restart and search, s"] = time_command(*mc, "search", query)
        finally:
            time_command(*mc, "stop")
    return figures


def _time_first_request(*command: str) -> float:
    """Time from the start until a model gets a request, whether for search terms or for the answer."""
    arrivals = []

    def answer(_: object) -> str:
        arrivals.append(time.perf_counter())
        return "Done."

    with closing(ScriptedModel()) as model:
        model.default = answer
        model.terms = [answer]
        environment = os.environ | {"OPENAI_BASE_URL": model.url, "MC_MODEL": "scripted"}
        began = time.perf_counter()
        subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, check=True, capture_output=True)
    return arrivals[0] - began


def _time_after_save(root: Path, *command: str) -> float:
    times = []
    for number in range(5):
        save_marker(root / "note.txt", number)
        times.append(time_command(*command))
    return median(times)


if __name__ == "__main__":
    main()
