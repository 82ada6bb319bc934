"""Fits the weights to signals that `benchmarks.quality --signals` recorded, and ablates each signal.

The loss is the cross-entropy of a softmax over each query's candidates. A cross-validated figure ranks
each repository with weights that were fitted on the others alone.
"""

import json
from argparse import ArgumentParser
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks.datasets import Target
from benchmarks.metrics import accuracy, by_repository, ndcg, overlaps, same_file
from indexer.retrieval.weights import CHUNK_WEIGHTS, FILE_WEIGHTS, Weights

Record = dict[str, Any]

# Set by judgement: the data hardly asks for tests, names paths, quotes messages or avoids the code's words.
# For short queries, `path` is there to find a file that only its name matches.
HELD = {
    "symbol": {"role", "mention", "quoted", "text", "path"},
    "question": {"role", "mention", "quoted", "paraphrase", "path"},
    "report": set(),
}
_RIDGE = 0.3


class Problem:
    """For each query, a matrix of candidates by signals, and how much of the answer each candidate is."""

    def __init__(
        self, records: Sequence[Record], level: str, weights: Weights, held: Collection[str]
    ) -> None:
        self.records, self.level, self.weights, self.held = records, level, weights, held
        width = max(len(record[level]) for record in records)
        self.signals = np.zeros((len(records), width, len(weights)))
        self.gains = np.zeros((len(records), width))
        self.padding = np.full((len(records), width), -1e9)
        for row, record in enumerate(records):
            for column, candidate in enumerate(record[level]):
                self.signals[row, column] = [candidate["signals"].get(name, 0) for name in weights]
                self.gains[row, column] = self._gain(record, candidate)
                self.padding[row, column] = 0
        self.repositories = np.array([record["repository"] for record in records])

    def fit(self, without: Collection[str] = (), left_out: str = "") -> Any:
        """By Newton's method, as the loss is convex."""
        rows = (self.repositories != left_out) & self.gains.any(axis=1)
        signals, gains = self.signals[rows], self.gains[rows] / self.gains[rows].sum(axis=1, keepdims=True)
        free = np.array([name not in without and name not in self.held for name in self.weights])
        found = np.array([weight * (name not in without) for name, weight in self.weights.items()], float)
        found[free] = 0
        moving = signals[:, :, free]
        flat = moving.reshape(-1, free.sum())
        for _ in range(50):
            scores = signals @ found + self.padding[rows]
            chances = np.exp(scores - scores.max(axis=1, keepdims=True))
            chances /= chances.sum(axis=1, keepdims=True)
            means = np.einsum("qc,qcs->qs", chances, moving)
            slope = (chances - gains).ravel() @ flat + _RIDGE * found[free]
            curvature = (flat.T * chances.ravel()) @ flat - means.T @ means + _RIDGE * np.eye(free.sum())
            step = np.linalg.solve(curvature, slope)
            found[free] -= step / max(np.abs(step).max(), 1)
            if np.abs(step).max() < 0.01:
                break
        return found

    def rankings(
        self, cross_validate: bool, without: Collection[str] = ()
    ) -> list[tuple[Record, list[Record]]]:
        fitted = {
            name: self.fit(without, name) for name in (set(self.repositories) if cross_validate else [""])
        }
        ranked = []
        for record, signals, gains in zip(self.records, self.signals, self.gains, strict=True):
            candidates = record[self.level]
            scores = signals[: len(candidates)] @ fitted[record["repository"] if cross_validate else ""]
            losses = np.logaddexp.reduce(scores) - scores
            order = np.argsort(losses, kind="stable")
            ranked.append(
                (record, [candidates[at] | {"loss": losses[at], "gain": gains[at]} for at in order])
            )
        return ranked

    def _gain(self, record: Record, candidate: Record) -> float:
        if self.level == "files":
            return any(same_file(candidate["path"], target.path) for target in record["targets"])
        return sum(candidate["path"] == hunk.path and overlaps(candidate, hunk) for hunk in record["hunks"])


def file_figures(
    problems: Sequence[Problem], cross_validate: bool, without: Collection[str] = ()
) -> list[float]:
    """NDCG@10 and the loss on the short queries, then Acc@1, Acc@5 and the loss on the reports."""
    ranked = [pair for problem in problems for pair in problem.rankings(cross_validate, without)]
    short = by_repository(
        (record["repository"], ndcg(files, record["targets"]))
        for record, files in ranked
        if not record["hunks"]
    )
    reports = [(files, record["targets"]) for record, files in ranked if record["hunks"]]
    return [
        fmean(short.values()),
        _loss([files for record, files in ranked if not record["hunks"]]),
        *(fmean(accuracy(*report, k) for report in reports) for k in (1, 5)),
        _loss([files for files, _ in reports]),
    ]


def chunk_figures(
    problems: Sequence[Problem], cross_validate: bool, without: Collection[str] = ()
) -> list[float]:
    """The share of a fix's hunks that are in the first five chunks of the right file."""
    ranked = [pair for problem in problems for pair in problem.rankings(cross_validate, without)]
    shares = (
        fmean(any(overlaps(chunk, hunk) for chunk in chunks[:5]) for hunk in record["hunks"])
        for record, chunks in ranked
    )
    return [fmean(shares), _loss([chunks for _, chunks in ranked])]


def _loss(rankings: Sequence[list[Record]]) -> float:
    """It moves with every query, so it shows small effects that the ranks of a few do not."""
    return fmean(
        fmean([item["loss"] for item in ranking], gains)
        for ranking in rankings
        if any(gains := [item["gain"] for item in ranking])
    )


def report(problems: dict[str, Problem], figures: Callable[..., list[float]], measures: list[str]) -> None:
    for kind, problem in problems.items():
        print(
            f"{kind}:", json.dumps(dict(zip(problem.weights, problem.fit().round(1).tolist(), strict=True)))
        )
    every = list(problems.values())
    rows = {"All, fitted": figures(every, False), "All, cross-validated": figures(every, True)}
    for name in dict.fromkeys(name for problem in every for name in problem.weights):
        rows[f"Without `{name}`"] = figures(every, True, [name])
    print("\n| Signals |", " | ".join(measures), "|\n" + "|---" * (len(measures) + 1) + "|")
    for label, values in rows.items():
        print(f"| {label} |", " | ".join(f"{value:.3f}" for value in values), "|")
    print()


def load(files: Sequence[Path]) -> list[Record]:
    records = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    return [
        record | {key: [Target(*item) for item in record[key]] for key in ("targets", "hunks")}
        for record in records
    ]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("signals", nargs=2, type=Path, help="one file for each set")
    records = load(parser.parse_args().signals)
    of_kind = {kind: [record for record in records if record["kind"] == kind] for kind in FILE_WEIGHTS}
    files = {
        str(kind): Problem(of_kind[kind], "files", FILE_WEIGHTS[kind], HELD[kind]) for kind in FILE_WEIGHTS
    }
    report(files, file_figures, ["NDCG@10", "Loss, short", "Acc@1", "Acc@5", "Loss, reports"])
    chunks = Problem(of_kind["report"], "chunks", CHUNK_WEIGHTS["report"], ())
    report({"report, chunks": chunks}, chunk_figures, ["Hunks in five chunks", "Loss"])


if __name__ == "__main__":
    main()
