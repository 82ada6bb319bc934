"""Loads the public data sets as batches of cases, each with a client of the matching checkout."""

import json
from argparse import ArgumentParser
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from benchmarks.common import check_out, commit_time, read_jsonl, scratch_clone, temporary_client
from indexer.client import IndexClient
from indexer.common.git.history import summarize_commits

Task = dict[str, Any]  # A line of a file in issues/ or plain/: a request, and the code that it needs.


class Target(NamedTuple):
    path: str
    start: int = 0  # With `end`, 0 for anywhere in the file.
    end: int = 0


class Case(NamedTuple):
    repository: str
    query: str
    targets: list[Target]
    hunks: list[Target]  # What the fix changed. A short query has none.
    tests: list[str]  # The test files that changed with it.
    spans: Sequence[Sequence[Target]] = ()  # What a plain request needs. Each has equally good places.
    terms: str = ""  # What a model would search for.
    unrelated_terms: str = ""  # Those of another request to the same repository.


class Batch(NamedTuple):
    client: IndexClient
    cases: list[Case]


def add_dataset_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="the folder that holds search/, issues/ and plain/")
    parser.add_argument("clones", type=Path, help="the folder that holds a git clone of each repository")


def short_query_batches(data: Path, clones: Path, only: Collection[str]) -> Iterator[Batch]:
    for name in _pins(data):
        if only and name not in only:
            continue
        cases = []
        for item in json.loads((data / f"search/annotations/{name}.json").read_bytes()):
            targets = [_target(label) for label in item["relevant"] + item.get("secondary", [])]
            cases.append(Case(name, item["query"], targets, hunks=[], tests=[]))
        with pinned_root(data, clones, name) as root, temporary_client(root) as client:
            yield Batch(client, cases)


def plain_batches(data: Path, clones: Path, only: Collection[str]) -> Iterator[Batch]:
    for name, tasks in _by_repository(read_jsonl(data / "plain/requests.jsonl"), only):
        cases = []
        for position, task in enumerate(tasks):
            spans = [
                [Target(item["file"], item["start"], item["end"]) for item in span] for span in task["gold"]
            ]
            files = [Target(path) for path in dict.fromkeys(place.path for span in spans for place in span)]
            unrelated = tasks[(position + len(tasks) // 2) % len(tasks)]
            cases.append(Case(name, task["query"], files, [], [], spans, task["terms"], unrelated["terms"]))
        with scratch_clone(clones / name) as root, temporary_client(root) as client:
            check_out(root, tasks[0]["commit"])
            yield Batch(client, cases)


def fix_batches(tasks: Iterable[Task], clones: Path, only: Collection[str]) -> Iterator[Batch]:
    """Move one checkout through a repository's commits by date, so that its index updates incrementally."""
    for name, repository_tasks in _by_repository(tasks, only):
        with scratch_clone(clones / name) as root, temporary_client(root) as client:
            for task in sorted(repository_tasks, key=lambda task: commit_time(root, task["base_commit"])):
                check_out(root, task["base_commit"])
                yield Batch(client, [_case(root, task)])


@contextmanager
def pinned_root(data: Path, clones: Path, name: str) -> Iterator[Path]:
    """Yield the folder that the short queries are about, at its pinned revision."""
    pin = _pins(data)[name]
    with scratch_clone(clones / name) as root:
        check_out(root, pin["revision"])
        yield root / (pin.get("benchmark_root") or "")


def _by_repository(tasks: Iterable[Task], only: Collection[str]) -> list[tuple[str, list[Task]]]:
    groups: dict[str, list[Task]] = {}
    for task in tasks:
        groups.setdefault(PurePosixPath(task["repo"]).name, []).append(task)
    return [(name, group) for name, group in sorted(groups.items()) if not only or name in only]


def _pins(data: Path) -> dict[str, dict[str, Any]]:
    return {pin["name"]: pin for pin in json.loads((data / "search/repos.json").read_bytes())}


def _case(root: Path, task: Task) -> Case:
    """A change has no report, so its query is its commit's message."""
    query = task.get("problem_statement")
    if not query:
        query = summarize_commits(root, [task["commit"]], "M")[task["commit"]].message
    targets = [Target(path) for path in task["gold_files"]]
    hunks = [Target(hunk["file"], hunk["start"], hunk["end"]) for hunk in task["gold_hunks"]]
    return Case(root.name, query, targets, hunks, task["gold_tests"])


def _target(label: str | dict[str, Any]) -> Target:
    if isinstance(label, str):
        return Target(label)
    return Target(label["path"], label.get("start_line", 0), label.get("end_line", 0))
