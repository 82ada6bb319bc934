"""Retrieval quality on the short queries or the bug reports, through the index service."""

import json
import os
import sys
from argparse import ArgumentParser, FileType
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.datasets import Case, add_locations, bug_reports, short_queries
from benchmarks.metrics import CONTEXT_CHARACTERS, accuracy, by_repository, coverage, ndcg
from indexer.api import BuildIndex, GetContext, GetSignals, IndexClient, Search
from indexer.base.passages import CHARACTERS_PER_TOKEN


def score_query(client: IndexClient, case: Case, modes: Sequence[str]) -> dict[str, float]:
    return {
        f"NDCG@10 {mode}": ndcg(client.ask(Search(query=case.query, mode=mode))["results"], case.targets)
        for mode in modes
    }


def score_report(client: IndexClient, case: Case, modes: Sequence[str]) -> dict[str, float]:
    results = {mode: client.ask(Search(query=case.query, mode=mode))["results"] for mode in modes}
    scores = {f"Acc@{k} {mode}": accuracy(results[mode], case.targets, k) for mode in modes for k in (1, 5)}
    title = case.query.strip().partition("\n")[0]
    by_title = client.ask(Search(query=title, mode=modes[0]))["results"]
    scores |= {f"Acc@{k}, title alone": accuracy(by_title, case.targets, k) for k in (1, 5)}
    return scores | {
        "Coverage": coverage(_context(client, case.query), case.hunks),
        "Coverage, title alone": coverage(_context(client, title), case.hunks),
        "Coverage, top file": coverage([_whole(client.root, results[modes[0]][0]["path"])], case.hunks),
        "Coverage, right file": coverage([_whole(client.root, case.targets[0].path)], case.hunks),
    }


def print_table(scored: list[tuple[str, dict[str, float]]], equal_repositories: bool) -> None:
    measures = list(scored[0][1])
    columns = [by_repository((name, scores[measure]) for name, scores in scored) for measure in measures]
    rows = {name: [column[name] for column in columns] for name in columns[0]}
    rows["all"] = [
        fmean(column.values() if equal_repositories else [scores[measure] for _, scores in scored])
        for measure, column in zip(measures, columns, strict=True)
    ]
    print("| Repository |", " | ".join(measures), "|\n" + "|---" * (len(measures) + 1) + "|")
    for name, values in rows.items():
        print(f"| {name} |", " | ".join(f"{value:.3f}" for value in values), "|")


def _context(client: IndexClient, question: str) -> Any:
    return client.ask(GetContext(question=question, budget=CONTEXT_CHARACTERS // CHARACTERS_PER_TOKEN))[
        "passages"
    ]


def _whole(root: Path, path: str) -> dict[str, Any]:
    return {"path": path, "start_line": 1, "text": (root / path).read_text("utf-8", "replace")}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=["search", "issues"])
    add_locations(parser)
    parser.add_argument("--only", nargs="+", default=[], metavar="REPOSITORY")
    parser.add_argument("--embedding-model", default="", metavar="M")
    parser.add_argument(
        "--signals", type=FileType("w"), metavar="FILE", help="record them for benchmarks.fit"
    )
    parser.add_argument("--no-vectors", action="store_true", help="as before the model has been downloaded")
    arguments = parser.parse_args()
    modes: tuple[str, ...] = ("hybrid", "keyword", "vector")
    if arguments.no_vectors:
        modes, os.environ["HF_HUB_OFFLINE"], os.environ["HF_HUB_CACHE"] = ("keyword",), "1", os.devnull
    short = arguments.set == "search"
    load, score = (short_queries, score_query) if short else (bug_reports, score_report)
    scored = []
    for client, cases in load(arguments.data, arguments.clones.resolve(), arguments.only):
        state = client.ask(BuildIndex(model=arguments.embedding_model))
        if state["pending_vectors"] and not arguments.no_vectors:
            raise SystemExit(f"The vectors are incomplete: {state['vector_problem']}.")
        for case in cases:
            scored.append((case.repository, score(client, case, modes)))
            if arguments.signals:
                paths = sorted({hunk.path for hunk in case.hunks})
                signals = client.ask(GetSignals(query=case.query, paths=tuple(paths)))
                print(json.dumps(case._asdict() | signals), file=arguments.signals, flush=True)
        print(f"{len(scored)} done; {client.root.name} has {state['chunks']:,} chunks", file=sys.stderr)
    print_table(scored, equal_repositories=short)


if __name__ == "__main__":
    main()
