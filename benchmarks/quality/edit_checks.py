"""Replays real commits as edits, and counts what mc reports as unfinished.

A whole commit is assumed to be finished, so any finding on it is a false alarm. A partial commit is one that
changes a function and its callers, replayed with the function's file alone. Those commits, and the calls that
mc should report, are found in the text of the diffs, without mc.

    python -m benchmarks.quality.edit_checks CLONES
"""

import argparse
import random
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import check_out, git, scratch_clone, scratch_home
from indexer.client import IndexClient
from indexer.common.text import decode
from indexer.protocol import FindUnfinishedEdits, UnfinishedEdit

SOURCE_PATTERNS = {
    "flask": "*.py",
    "requests": "*.py",
    "seaborn": "*.py",
    "cobra": "*.go",
    "axum": "*.rs",
    "gson": "*.java",
    "redux": "*.ts",
    "dapper": "*.cs",
}
FINISHED_PER_REPOSITORY = 25
PARTIAL_PER_REPOSITORY = 6
RECENT_COMMITS = 200  # Commits that change source, from which the finished ones are drawn.
SEARCHED_COMMITS = 800  # Commits that change source, in which the others are looked for.

_DEFINITION = re.compile(
    r"\s*(?:(?:pub\S* |export |async )*(?:def|fn|function|func(?: \([^)]*\))?)"
    r"|(?:public|private|protected|internal|static)[\w<>\[\]?,. ]*) (\w+)(?:<[^(]*>)?\((.*)"
)
_COMMENT = re.compile(r"\s*(//|#|/?\*|>>>)")
_HUNK = re.compile(r"@@ -(\d+)")


@dataclass
class FileDiff:
    removed: dict[int, str] = field(default_factory=dict)  # By line in the parent.
    added: list[str] = field(default_factory=list)
    is_modified: bool = True  # As opposed to new or deleted.


class Commit(NamedTuple):
    id: str
    files: dict[str, FileDiff]


class PartialCommit(NamedTuple):
    kind: str
    path: str
    name: str
    calls: frozenset[tuple[str, int]]  # The lines of other files that the commit updated.


def read_commits(root: Path, pattern: str, count: int) -> list[Commit]:
    """Return the latest commits that change source files, with their diffs."""
    options = ["--no-merges", "--min-parents=1", "--no-renames", "--unified=0", "--format=commit %H"]
    commits: list[Commit] = []
    diff = FileDiff()
    number = 0
    for line in git(root, "log", f"-{count}", *options, "--", pattern).split("\n"):
        if line.startswith("commit "):
            commits.append(Commit(line.split()[1], {}))
        elif line.startswith("diff --git "):
            diff = commits[-1].files[line.rpartition(" b/")[2]] = FileDiff()
        elif line.startswith(("new file", "deleted file")):
            diff.is_modified = False
        elif hunk := _HUNK.match(line):
            number = int(hunk[1])
        elif line.startswith("-") and not line.startswith("--- "):
            diff.removed[number] = line[1:]
            number += 1
        elif line.startswith("+") and not line.startswith("+++ "):
            diff.added.append(line[1:])
    return commits


def count_required_parameters(rest: str) -> int | None:
    """Count the parameters without a default, if the list ends on this line. `rest` follows its `(`."""
    while (flat := re.sub(r'"[^"]*"|\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|<[\w, &?\']*>', "", rest)) != rest:
        rest = flat
    items, bracket, _ = rest.partition(")")
    if not bracket:
        return None
    return len(
        [item for item in items.split(",") if item.strip() and not re.search(r"=|\?:|\.\.\.|^ ?\*", item)]
    )


def partial_commits(commit: Commit) -> Iterator[PartialCommit]:
    """Yield each function that a commit renames, removes or re-parameterizes, and that other files call."""
    modified = {path: diff for path, diff in commit.files.items() if diff.is_modified}
    added = [line for diff in commit.files.values() for line in diff.added]
    for path, diff in modified.items():
        new_lists = {found[1]: found[2] for found in map(_DEFINITION.match, diff.added) if found}
        for old in filter(None, map(_DEFINITION.match, diff.removed.values())):
            name = old[1]
            if name in new_lists:
                counts = {count_required_parameters(old[2]), count_required_parameters(new_lists[name])}
                kind = "signature" if len(counts) == 2 and None not in counts else ""
            else:
                kind = "" if any(name in line for line in added) else "rename or removal"
            if kind and (calls := _removed_calls(modified, path, name)):
                yield PartialCommit(kind, path, name, calls)


def _removed_calls(files: dict[str, FileDiff], own_path: str, name: str) -> frozenset[tuple[str, int]]:
    call = re.compile(rf"\b{name}\(")
    return frozenset(
        (path, number)
        for path, diff in files.items()
        if path != own_path
        for number, line in diff.removed.items()
        if call.search(line) and not _DEFINITION.match(line) and not _COMMENT.match(line)
    )


def replay(root: Path, commit: str, paths: list[str], alone: bool = False) -> list[UnfinishedEdit]:
    """Apply a commit, or with `alone` only these files of it, and return mc's findings."""
    check_out(root, git(root, "rev-parse", f"{commit}^").strip())
    before = {
        path: decode((root / path).read_bytes()).text if (root / path).is_file() else "" for path in paths
    }
    if alone:
        git(root, "checkout", "--quiet", commit, "--", *paths)
    else:
        check_out(root, commit)
    return IndexClient(root).ask(FindUnfinishedEdits(before))["findings"]


def _is_gone(root: Path, commit: str, name: str, pattern: str) -> bool:
    """Return whether a commit removes every mention of a name, so that all calls were the function's."""
    search = ["git", "grep", "--quiet", "--word-regexp", name, commit, "--", pattern]
    return subprocess.run(search, cwd=root, capture_output=True).returncode == 1


def _choose_partial(root: Path, pattern: str, commits: list[Commit]) -> dict[str, PartialCommit]:
    chosen: dict[str, PartialCommit] = {}
    for commit in commits:
        cases = partial_commits(commit)
        clear = (
            case
            for case in cases
            if case.kind == "signature" or _is_gone(root, commit.id, case.name, pattern)
        )
        if case := next(clear, None):
            chosen[commit.id] = case
        if len(chosen) == PARTIAL_PER_REPOSITORY:
            break
    return chosen


def measure(root: Path, pattern: str, seed: int, counts: dict[str, Counter[str]]) -> None:
    commits = read_commits(root, pattern, SEARCHED_COMMITS)
    rng = random.Random(seed)
    finished = {commit.id for commit in rng.sample(commits[:RECENT_COMMITS], FINISHED_PER_REPOSITORY)}
    partial = _choose_partial(root, pattern, rng.sample(commits, len(commits)))
    for commit in commits:  # In order, so that few files differ from one to the next.
        label = f"{root.name} {commit.id[:9]}"
        if commit.id in finished:
            findings = replay(root, commit.id, list(commit.files))
            counts["finished"].update(commits=1, alarms=int(bool(findings)))
            for item in findings:
                first = item["lines"][0]
                print(f"alarm   {label} {item['kind']} {item['symbol']}: {first['path']}:{first['line']}")
        if case := partial.get(commit.id):
            findings = replay(root, commit.id, [case.path], alone=True)
            lines = [line for item in findings if item["kind"] != "repeat" for line in item["lines"]]
            named = case.calls & {(line["path"], line["line"]) for line in lines}
            counts[case.kind].update(
                commits=1, alarms=int(bool(named)), calls=len(case.calls), named=len(named)
            )
            if named != case.calls:
                print(f"missed  {label} {case.kind} {case.name}: {sorted(case.calls - named)[:3]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help=f"a folder with clones of {', '.join(SOURCE_PATTERNS)}")
    parser.add_argument("--only", nargs="+", choices=SOURCE_PATTERNS, default=list(SOURCE_PATTERNS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for name in options.only:
        with scratch_clone(options.clones / name) as root, scratch_home():
            measure(root, SOURCE_PATTERNS[name], options.seed, counts)
    finished = counts.pop("finished")
    print(f"Finished commits that raise an alarm: {finished['alarms']} of {finished['commits']}")
    for kind, count in counts.items():
        print(
            f"Partial commits, {kind}: reported in {count['alarms']} of {count['commits']} commits, "
            f"with {count['named']} of {count['calls']} calls listed"
        )


if __name__ == "__main__":
    main()
