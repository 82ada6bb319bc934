"""The two public sets, as cases that each come with a client of the right index."""

import json
import shutil
import subprocess
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from indexer.api import IndexClient


class Target(NamedTuple):
    path: str
    start: int = 0  # With `end`, 0 for anywhere in the file.
    end: int = 0


class Case(NamedTuple):
    repository: str
    query: str
    targets: list[Target]
    hunks: list[Target]  # What the fix changed. A short query has none.


def add_locations(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="the folder that holds search/ and issues/")
    parser.add_argument("clones", type=Path, help="the folder that holds a git clone of each repository")


def short_queries(data: Path, clones: Path, only: list[str]) -> Iterator[tuple[IndexClient, list[Case]]]:
    for repository in json.loads((data / "search/repos.json").read_bytes()):
        name = repository["name"]
        if only and name not in only:
            continue
        cases = [
            Case(name, item["query"], [*map(_target, item["relevant"] + item.get("secondary", []))], [])
            for item in json.loads((data / f"search/annotations/{name}.json").read_bytes())
        ]
        with pinned_root(data, clones, name) as root, served(root) as client:
            yield client, cases


def bug_reports(data: Path, clones: Path, only: list[str]) -> Iterator[tuple[IndexClient, list[Case]]]:
    """One checkout walks through a repository's commits by date, so its index updates incrementally."""
    reports = [json.loads(line) for line in (data / "issues/lite.jsonl").read_bytes().splitlines()]
    for name in sorted({report["repo"].split("/")[1] for report in reports}):
        if only and name not in only:
            continue
        own = [report for report in reports if report["repo"].endswith(f"/{name}")]
        own.sort(
            key=lambda report: int(_git(clones / name, "show", "-s", "--format=%ct", report["base_commit"]))
        )
        with _scratch_clone(clones / name) as root, served(root) as client:
            for report in own:
                _check_out(root, report["base_commit"])
                hunks = [Target(hunk["file"], hunk["start"], hunk["end"]) for hunk in report["gold_hunks"]]
                yield (
                    client,
                    [Case(name, report["problem_statement"], [*map(Target, report["gold_files"])], hunks)],
                )


@contextmanager
def pinned_root(data: Path, clones: Path, name: str) -> Iterator[Path]:
    """The folder that the short queries are about, at its pinned revision."""
    (pin,) = (item for item in json.loads((data / "search/repos.json").read_bytes()) if item["name"] == name)
    with _scratch_clone(clones / name) as root:
        _check_out(root, pin["revision"])
        yield root / (pin.get("benchmark_root") or "")


@contextmanager
def served(root: Path) -> Iterator[IndexClient]:
    client = IndexClient(root)
    try:
        yield client
    finally:
        client.stop()
        shutil.rmtree(client.folder.parent, ignore_errors=True)


@contextmanager
def _scratch_clone(clone: Path) -> Iterator[Path]:
    with TemporaryDirectory() as scratch:
        root = Path(scratch).resolve() / clone.name
        _git(clone, "clone", "--quiet", "--shared", "--no-checkout", ".", str(root))
        yield root


def _check_out(root: Path, commit: str) -> None:
    """Git fails where a clone lacks a large file, but has written all the others by then."""
    subprocess.run(["git", "checkout", "--quiet", "--force", commit], cwd=root, capture_output=True)
    if _git(root, "rev-parse", "HEAD").strip() != commit:
        raise SystemExit(f"{root.name} could not be checked out at {commit}.")


def _git(folder: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=folder, text=True)


def _target(label: Any) -> Target:
    if isinstance(label, str):
        return Target(label)
    return Target(label["path"], label.get("start_line", 0), label.get("end_line", 0))
