"""Scores search and context on the plain requests, the short queries, the bug reports or the changes.

python -m benchmarks.quality.retrieval plain|search|issues|changes DATA CLONES [--signals FILE]
"""

import json
import sys
from argparse import ArgumentParser, FileType, Namespace
from collections.abc import Iterator, Sequence
from math import nan
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple, get_args

from benchmarks.common import print_table, read_jsonl
from benchmarks.quality.datasets import (
    Batch,
    Case,
    add_dataset_arguments,
    fix_batches,
    plain_batches,
    short_query_batches,
)
from benchmarks.quality.metrics import (
    CONTEXT_CHARACTERS,
    accuracy,
    by_repository,
    coverage,
    is_pointed_to,
    is_shown,
    ndcg,
)
from indexer.client import IndexClient
from indexer.common.settings import Settings
from indexer.passages import CHARACTERS_PER_TOKEN
from indexer.protocol import BuildIndex, GetContext, GetSignals, Passage, Search, SearchMode

Scores = dict[str, float]  # By measure.


class Scored(NamedTuple):
    case: Case
    scores: Scores


def score_query(client: IndexClient, case: Case, modes: Sequence[SearchMode]) -> Scores:
    return {f"NDCG@10 {mode}": ndcg(_search(client, case.query, mode), case.targets) for mode in modes}


def score_report(client: IndexClient, case: Case, modes: Sequence[SearchMode]) -> Scores:
    default_mode = modes[0]
    title = case.query.strip().partition("\n")[0]
    results = {mode: _search(client, case.query, mode) for mode in modes}
    by_title = _search(client, title, default_mode)
    top_file = _whole_file(client.root, results[default_mode][0]["path"])
    right_file = _whole_file(client.root, case.targets[0].path)
    return {
        **{f"Acc@{k} {mode}": accuracy(results[mode], case.targets, k) for mode in modes for k in (1, 5)},
        **{f"Acc@{k}, title alone": accuracy(by_title, case.targets, k) for k in (1, 5)},
        "Coverage": coverage(_context(client, case.query), case.hunks),
        "Coverage, title alone": coverage(_context(client, title), case.hunks),
        "Coverage, top file": coverage([top_file], case.hunks),
        "Coverage, right file": coverage([right_file], case.hunks),
        **score_default_context(client, case),
    }


def score_change(client: IndexClient, case: Case, modes: Sequence[SearchMode]) -> Scores:
    return {
        **{f"Acc@5 {mode}": accuracy(_search(client, case.query, mode), case.targets, 5) for mode in modes},
        "Coverage": coverage(_context(client, case.query), case.hunks),
        **score_default_context(client, case),
    }


def score_default_context(client: IndexClient, case: Case) -> Scores:
    """A case without a test has no score for finding one."""
    context = client.ask(GetContext(case.query, Settings.budget))
    passages = context["passages"]
    scores = {"Coverage, default": coverage(passages, case.hunks, sys.maxsize), "Tokens": context["tokens"]}
    if case.tests:
        scores["Test found"] = float(any(passage["path"] in case.tests for passage in passages))
    return scores


def score_request(client: IndexClient, case: Case, modes: Sequence[SearchMode]) -> Scores:
    scores = {}
    for label, terms in {
        "terms": case.terms,
        "no terms": "",
        "unrelated terms": case.unrelated_terms,
    }.items():
        context = client.ask(GetContext(case.query, Settings.budget, terms=terms))
        shown = [is_shown(context["passages"], span) for span in case.spans]
        pointed_to = [is_pointed_to(context["pointers"], span) for span in case.spans]
        named = list(map(max, shown, pointed_to))
        measures = {
            "Shown": fmean(shown),
            "Named": fmean(named),
            "Blank": not any(named),
            "Tokens": context["tokens"],
        }
        scores |= {f"{measure}, {label}": float(value) for measure, value in measures.items()}
    return scores


SCORERS = {"plain": score_request, "search": score_query, "issues": score_report, "changes": score_change}


def _search(client: IndexClient, query: str, mode: SearchMode) -> list[Passage]:
    return client.ask(Search(query, mode=mode))["results"]


def _context(client: IndexClient, question: str) -> list[Passage]:
    return client.ask(GetContext(question, CONTEXT_CHARACTERS // CHARACTERS_PER_TOKEN))["passages"]


def _whole_file(root: Path, path: str) -> dict[str, Any]:
    return {"path": path, "start_line": 1, "text": (root / path).read_text("utf-8", "replace")}


def print_scores(heading: str, scored: Sequence[Scored], equal_repositories: bool = False) -> None:
    """Print a row for each repository, then the mean of all cases, or of the rows with `equal_repositories`."""
    if not scored:
        return
    measures = list(dict.fromkeys(measure for _, scores in scored for measure in scores))
    rows: dict[str, list[float]] = {case.repository: [] for case, _ in scored}
    overall = []
    for measure in measures:
        own = [(case.repository, scores[measure]) for case, scores in scored if measure in scores]
        means = by_repository(own)
        for repository, row in rows.items():
            row.append(means.get(repository, nan))
        overall.append(fmean(means.values() if equal_repositories else [score for _, score in own]))
    print_table([heading, *measures], rows | {f"all {len(scored)}": overall})


def _batches(arguments: Namespace) -> Iterator[Batch]:
    clones = arguments.clones.resolve()
    if arguments.set == "plain":
        return plain_batches(arguments.data, clones, arguments.only)
    if arguments.set == "search":
        return short_query_batches(arguments.data, clones, arguments.only)
    name = "lite" if arguments.set == "issues" else "changes"
    files = [arguments.data / f"issues/{name}.jsonl", *arguments.more]
    return fix_batches([task for file in files for task in read_jsonl(file)], clones, arguments.only)


def _measure(arguments: Namespace) -> Iterator[Scored]:
    modes: Sequence[SearchMode] = get_args(SearchMode)
    for client, cases in _batches(arguments):
        state = client.ask(BuildIndex(model=arguments.embedding_model))
        if state["pending_vectors"]:
            raise SystemExit(f"The vectors are incomplete: {state['vector_problem']}.")
        print(f"{client.root.name} has {state['chunks']:,} chunks", file=sys.stderr)
        for case in cases:
            yield Scored(case, SCORERS[arguments.set](client, case, modes))
            queries = {arguments.set: case.query, "terms": case.terms} if arguments.signals else {}
            for name, query in queries.items():
                if query:
                    record = {"set": name, **case._asdict(), **client.ask(GetSignals(query))}
                    print(json.dumps(record), file=arguments.signals, flush=True)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SCORERS)
    add_dataset_arguments(parser)
    parser.add_argument(
        "--more", nargs="+", type=Path, default=[], help="further tasks, from benchmarks.quality.mine"
    )
    parser.add_argument("--only", nargs="+", default=[], metavar="REPOSITORY")
    parser.add_argument("--embedding-model", default="", metavar="M")
    parser.add_argument(
        "--signals", type=FileType("w"), help="a file to record them in, for benchmarks.quality.fit"
    )
    arguments = parser.parse_args()
    scored = list(_measure(arguments))
    if arguments.set == "changes":
        print_scores("One file", [item for item in scored if len(item.case.targets) == 1])
        print_scores("Several files", [item for item in scored if len(item.case.targets) > 1])
    else:
        print_scores("Repository", scored, equal_repositories=arguments.set == "search")


if __name__ == "__main__":
    main()
