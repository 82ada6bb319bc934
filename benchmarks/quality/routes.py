"""Searches for URLs, and counts how often the handler comes first. CLONES holds a clone of each application.

python -m benchmarks.quality.routes CLONES
"""

import argparse
import tomllib
from pathlib import Path
from statistics import fmean

from benchmarks.common import check_out, print_table, scratch_clone, scratch_home, temporary_client
from indexer.client import IndexClient
from indexer.protocol import BuildIndex, GetContext, Search

_LABELS = Path(__file__).with_name("routes.toml")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--labels", type=Path, default=_LABELS)
    parser.add_argument("--only", nargs="+", default=[], help="the names of some applications")
    options = parser.parse_args()
    scores = {}
    for name, labels in tomllib.loads(options.labels.read_text()).items():
        if options.only and name not in options.only:
            continue
        with scratch_home(), scratch_clone(options.clones / name) as root, temporary_client(root) as client:
            check_out(root, labels["commit"])
            client.ask(BuildIndex())
            scores[name] = [_score(client, *label) for label in labels["urls"]]
    scores["All"] = [score for rows in scores.values() for score in rows]
    means = {f"{name} ({len(rows)})": map(fmean, zip(*rows, strict=True)) for name, rows in scores.items()}
    print_table(["Application", "File first", "Handler first", "Handler in the context"], means)


def _score(client: IndexClient, query: str, path: str, start: int, end: int) -> tuple[bool, bool, bool]:
    """The handler is first if the line that represents the first hit is one of its lines."""
    first = client.ask(Search(query))["results"][0]
    is_first = first["path"] == path and start <= first["line"] <= end
    if not is_first:
        print(f"{query}\n    wanted {path}:{start}, got {first['path']}:{first['line']}", flush=True)
    passages = client.ask(GetContext(query, budget=6000))["passages"]
    is_shown = any(
        item["path"] == path and item["start_line"] <= end and start <= item["end_line"] for item in passages
    )
    return first["path"] == path, is_first, is_shown


if __name__ == "__main__":
    main()
