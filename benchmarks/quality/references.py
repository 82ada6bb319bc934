"""Measures the precision and recall of `mc refs` against the answers from `record_references`.

python -m benchmarks.quality.references ANSWERS/cobra.jsonl CHECKOUT [--show]
"""

from argparse import ArgumentParser
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.common import read_jsonl, scratch_home, temporary_client
from benchmarks.quality.record_references import SUBJECTS
from indexer.client import IndexClient
from indexer.protocol import FindReferences

Line = tuple[str, int]


class Score:
    """Lines are pooled over all symbols. The means give each symbol the same weight instead."""

    def __init__(self) -> None:
        self._lines: Counter[str] = Counter()
        self._precisions: list[float] = []
        self._recalls: list[float] = []

    def add(self, found: set[Line], expected: set[Line]) -> None:
        right = len(found & expected)
        self._lines.update(right=right, found=len(found), expected=len(expected))
        if found:
            self._precisions.append(right / len(found))
        if expected:
            self._recalls.append(right / len(expected))

    def __str__(self) -> str:
        lines = self._lines
        return (
            f"precision {lines['right'] / lines['found']:.3f}, recall {lines['right'] / lines['expected']:.3f} "
            f"of {lines['expected']:,} lines (means {mean(self._precisions):.3f}, {mean(self._recalls):.3f})"
        )


def measure(
    client: IndexClient, answers: list[dict[str, Any]], extensions: tuple[str, ...], show: bool
) -> None:
    scores: dict[str, Score] = defaultdict(Score)
    for answer in answers:
        page = client.ask(FindReferences(f"{answer['path']}:{answer['line']}", limit=None))
        rows = [row for row in page["references"] if row["path"].endswith(extensions)]
        found = {(row["path"], row["line"]): row["certain"] for row in rows}
        certain = {line for line, is_certain in found.items() if is_certain}
        expected = _lines(answer["references"])
        related = _lines(answer["related"])  # The server itself resolves these to another definition.
        scores["Certain"].add(certain, expected)
        scores["All"].add(set(found), expected)
        scores["Certain, without related lines"].add(certain - related, expected - related)
        scores["All, without related lines"].add(found.keys() - related, expected - related)
        if show:
            _show_differences(answer["symbol"], found, expected)
    for name, score in scores.items():
        print(f"{name}: {score}")


def _lines(by_path: dict[str, list[int]]) -> set[Line]:
    return {(path, line) for path, lines in by_path.items() for line in lines}


def _show_differences(symbol: str, found: dict[Line, bool], expected: set[Line]) -> None:
    for path, line in sorted(expected | found.keys()):
        verdict = {True: "certain", False: "possible", None: "missed"}[found.get((path, line))]
        if (path, line) not in expected:
            print(f"wrong-{verdict} {symbol} {path}:{line}")
        elif verdict != "certain":
            print(f"{verdict} {symbol} {path}:{line}")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("answers", type=Path, help="a file that is named after its repository")
    parser.add_argument("checkout", type=Path, help="the repository, at the commit that was recorded")
    parser.add_argument("--show", action="store_true", help="print each line that is not right and certain")
    arguments = parser.parse_args()
    subject = SUBJECTS[arguments.answers.stem]
    with scratch_home(), temporary_client(arguments.checkout.resolve()) as client:
        measure(client, read_jsonl(arguments.answers), subject.extensions, arguments.show)


if __name__ == "__main__":
    main()
