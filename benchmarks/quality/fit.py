"""Fits the ranking's weights to the signals that `retrieval --signals` recorded, and ablates each signal.

A cross-validated figure ranks each repository with weights that were fitted on the others alone.

    python -m benchmarks.quality.fit SIGNALS.jsonl...
"""

import json
from argparse import ArgumentParser
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import accumulate
from math import expm1
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.common import print_table, read_jsonl
from benchmarks.quality.datasets import Target
from benchmarks.quality.metrics import accuracy, by_repository, is_shown, ndcg, same_file, shared_lines
from benchmarks.quality.softmax import Example, SoftmaxRegression
from indexer.protocol import SignalRow
from indexer.search.weights import CHUNK_WEIGHTS, FILE_WEIGHTS, TEST_WEIGHTS, Weights

# These are set and not fitted: the data hardly asks for tests, names paths, quotes messages or avoids the code's words.
# For short queries, `path` is there to find a file that only its name matches.
FIXED_SIGNALS = {
    "symbol": {"role", "supporting", "mention", "quoted", "text", "path"},
    "question": {"role", "mention", "quoted", "paraphrase", "path"},
    "report": set(),
}
FIXED_CHUNK_SIGNALS = {"question": {"line", "quoted"}, "report": set()}
# A plain request is recorded twice, as typed and as its terms. The short queries would otherwise be outvoted.
SET_WEIGHTS = {"search": 2.0, "terms": 0.5}
_CHUNK_BUDGET_CHARS = 9000


class Record(NamedTuple):
    """One query's candidates, which are files, chunks or tests."""

    set: str
    repository: str
    kind: str
    targets: list[Target]
    candidates: list[SignalRow]
    gains: list[float]  # Each candidate's relevance.
    spans: Sequence[Sequence[Target]] = ()


class Ranking(NamedTuple):
    record: Record
    candidates: list[SignalRow]  # Best first.
    loss: float | None  # The cross-entropy of the right candidates. None if no candidate is right.


Figures = Callable[[Sequence[Ranking]], dict[str, float]]


class Problem:
    """The records that share one set of weights."""

    def __init__(
        self,
        records: Sequence[Record],
        weights: Weights,
        fixed: Collection[str] = (),
        set_weights: Mapping[str, float] = {},
    ) -> None:
        self.records = records
        self.weights = weights
        examples = [
            Example(
                item.repository,
                [row["signals"] for row in item.candidates],
                item.gains,
                set_weights.get(item.set, 1),
            )
            for item in records
        ]
        self.regression = SoftmaxRegression(examples, weights, fixed)

    def rankings(self, cross_validate: bool, without: Collection[str]) -> Iterator[Ranking]:
        for record, losses in zip(self.records, self.regression.losses(cross_validate, without), strict=True):
            ordered = [record.candidates[at] for at in losses.argsort(kind="stable")]
            yield Ranking(record, ordered, fmean(losses, record.gains) if any(record.gains) else None)


def file_figures(rankings: Sequence[Ranking]) -> dict[str, float]:
    short = [ranking for ranking in rankings if ranking.record.set == "search"]
    reports = [ranking for ranking in rankings if ranking.record.set == "issues"]
    changes = [ranking for ranking in rankings if ranking.record.set == "changes"]
    plain = [ranking for ranking in rankings if ranking.record.spans]
    figures = {"Loss, plain requests": _loss(plain)} if plain else {}
    if short:
        means = by_repository((record.repository, ndcg(files, record.targets)) for record, files, _ in short)
        figures["NDCG@10"] = fmean(means.values())
        figures["Loss, short queries"] = _loss(short)
    if reports:
        figures["Acc@1, reports"] = _accuracy(reports, 1)
        figures["Acc@5, reports"] = _accuracy(reports, 5)
        figures["Loss, reports"] = _loss(reports)
    if changes:
        several = [ranking for ranking in changes if len(ranking.record.targets) > 1]
        figures["Acc@5, several files"] = _accuracy(several, 5)
        figures["Loss, changes"] = _loss(changes)
    return figures


def chunk_figures(rankings: Sequence[Ranking]) -> dict[str, float]:
    figures = {}
    for name in dict.fromkeys(ranking.record.set for ranking in rankings):
        own = [ranking for ranking in rankings if ranking.record.set == name]
        figures |= {f"Shown, {name}": fmean(map(_share_shown, own)), f"Loss, {name}": _loss(own)}
    return figures


def _share_shown(ranking: Ranking) -> float:
    """Return the share of the spans in the best chunks that fit a fixed budget."""
    lengths = accumulate(30 * expm1(4 * chunk["signals"].get("size", 0)) for chunk in ranking.candidates)
    chunks = ranking.candidates[: sum(length <= _CHUNK_BUDGET_CHARS for length in lengths)]
    return fmean(is_shown(chunks, span) for span in ranking.record.spans)


def covering_test_figures(rankings: Sequence[Ranking]) -> dict[str, float]:
    firsts = (Target(tests[0]["path"]) in record.targets for record, tests, _ in rankings)
    return {"Right test first": fmean(firsts), "Loss": _loss(rankings)}


def _accuracy(rankings: Sequence[Ranking], k: int) -> float:
    return fmean(accuracy(files, record.targets, k) for record, files, _ in rankings)


def _loss(rankings: Sequence[Ranking]) -> float:
    """The loss moves with every query, so it shows small effects that the ranks of a few do not."""
    return fmean(ranking.loss for ranking in rankings if ranking.loss is not None)


def print_ablation(problems: Mapping[str, Problem], figures: Figures) -> None:
    def measure(cross_validate: bool, without: Collection[str] = ()) -> dict[str, float]:
        rankings = (problem.rankings(cross_validate, without) for problem in problems.values())
        return figures([ranking for group in rankings for ranking in group])

    for label, problem in problems.items():
        fitted = {name: round(weight, 1) for name, weight in problem.regression.fit().items()}
        print(f"{label}: {json.dumps(fitted)}\n")
    rows = {
        "All, fitted": measure(cross_validate=False),
        "All, cross-validated": measure(cross_validate=True),
    }
    for name in dict.fromkeys(name for problem in problems.values() for name in problem.weights):
        rows[f"Without `{name}`"] = measure(cross_validate=True, without=[name])
    print_table(["Signals", *rows["All, fitted"]], {label: row.values() for label, row in rows.items()})


def file_records(file: Path) -> Iterator[Record]:
    for line in read_jsonl(file):
        targets = [Target(*target) for target in line["targets"]]
        hits = [any(same_file(row["path"], goal.path) for goal in targets) for row in line["files"]]
        gains = [1.0 if hit else 0.0 for hit in hits]
        yield Record(
            line["set"], line["repository"], line["kind"], targets, line["files"], gains, line["spans"]
        )


def chunk_records(file: Path) -> Iterator[Record]:
    for line in read_jsonl(file):
        spans = [
            [Target(*place) for place in span] for span in line["spans"] or [[hunk] for hunk in line["hunks"]]
        ]
        if spans and line["chunks"]:
            by_span = [_shares_of_span(line["chunks"], span) for span in spans]
            gains = [sum(shares) for shares in zip(*by_span, strict=True)]
            yield Record(line["set"], line["repository"], line["kind"], [], line["chunks"], gains, spans)


def covering_test_records(file: Path) -> Iterator[Record]:
    for line in read_jsonl(file):
        if line["covering"] and line["tests"]:
            gains = [float(row["path"] in line["tests"]) for row in line["covering"]]
            targets = [Target(path) for path in line["tests"]]
            yield Record(line["set"], line["repository"], line["kind"], targets, line["covering"], gains)


def _shares_of_span(chunks: Sequence[SignalRow], span: Sequence[Target]) -> list[float]:
    """Divide a gain of 1 among the chunks, by how much of each of the span's places they hold."""
    overlaps = [
        sum(len(shared_lines(chunk, place)) / max(place.end - place.start + 1, 1) for place in span)
        for chunk in chunks
    ]
    total = sum(overlaps) or 1
    return [overlap / total for overlap in overlaps]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("signals", nargs="+", type=Path, help="one file for each set")
    recorded = parser.parse_args().signals
    files = [record for file in recorded for record in file_records(file)]
    problems: dict[str, Problem] = {}
    for kind, weights in FILE_WEIGHTS.items():
        if records := [record for record in files if record.kind == kind]:
            problems[kind] = Problem(records, weights, FIXED_SIGNALS[kind], SET_WEIGHTS)
    print_ablation(problems, file_figures)
    chunks = [record for file in recorded for record in chunk_records(file)]
    for kind, weights in CHUNK_WEIGHTS.items():
        if records := [record for record in chunks if record.kind == kind]:
            print_ablation(
                {f"{kind}, chunks": Problem(records, weights, FIXED_CHUNK_SIGNALS[kind])}, chunk_figures
            )
    if tests := [record for file in recorded for record in covering_test_records(file)]:
        print_ablation({"tests": Problem(tests, TEST_WEIGHTS)}, covering_test_figures)


if __name__ == "__main__":
    main()
