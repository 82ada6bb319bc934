"""Mines more multi-file commits from the repositories of `issues/changes.jsonl`, by its rules and format.

python -m benchmarks.quality.mine DATA CLONES > mined.jsonl
"""

import json
import re
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path, PurePosixPath
from random import Random
from typing import Any

from benchmarks.common import git, read_jsonl
from benchmarks.quality.datasets import Task, add_dataset_arguments

SOURCE_FILES = range(2, 4)
MESSAGE_LENGTHS = range(120, 2001)
MAX_FILES = 8
MAX_HUNKS = 8
RECENT_COMMITS = 6000
POOL_SIZE = 40  # The newest qualifying commits of a repository. Close commits need few updates of the index.
SAMPLE_SIZE = 32

_TEST = re.compile(r"(^|/)(tests?(-\w+)?|__tests__)/|[._]test\.\w+$")
_NOT_SOURCE = re.compile(r"(^|/)(docs|examples?|bench(es|marks?)?|guides|scripts|types)/")
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? ", re.M)


def qualifying_commits(clone: Path, suffixes: Collection[str]) -> Iterator[Task]:
    """Yield the newest first. `suffixes` are those of the repository's source files."""
    options = ["--no-merges", "--no-renames", "--name-status", f"--max-count={RECENT_COMMITS}"]
    log = git(clone, "log", *options, "--format=%x00%H %P%x01%B%x01")
    for entry in log.split("\0")[1:]:
        hashes, message, listing = entry.split("\1")
        commit, _, parent = hashes.partition(" ")
        statuses = {line[2:]: line[0] for line in listing.splitlines() if line}
        code = [path for path in statuses if PurePosixPath(path).suffix in suffixes]
        tests = [path for path in code if _TEST.search(path) and statuses[path] == "M"]
        sources = [path for path in code if not _TEST.search(path) and not _NOT_SOURCE.search(path)]
        if len(message.strip()) not in MESSAGE_LENGTHS or len(statuses) > MAX_FILES or not tests:
            continue
        if len(sources) not in SOURCE_FILES or any(statuses[path] != "M" for path in sources):
            continue
        hunks = [hunk for path in sources for hunk in _hunks(clone, parent, commit, path)]
        if 0 < len(hunks) <= MAX_HUNKS:
            yield {
                "commit": commit,
                "base_commit": parent,
                "gold_files": sources,
                "gold_tests": tests,
                "gold_hunks": hunks,
            }


def _hunks(clone: Path, parent: str, commit: str, path: str) -> Iterator[dict[str, Any]]:
    """Yield the lines of the parent that changed. An insertion counts as the line before it."""
    for first, count in _HUNK.findall(git(clone, "diff", "--unified=0", parent, commit, "--", path)):
        start = max(int(first), 1)
        yield {"file": path, "start": start, "end": start + max(int(count or 1), 1) - 1}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add_dataset_arguments(parser)
    arguments = parser.parse_args()
    known = read_jsonl(arguments.data / "issues/changes.jsonl")
    taken = {task["commit"] for task in known}
    suffixes: dict[str, set[str]] = defaultdict(set)
    for task in known:
        suffixes[task["repo"]].update(PurePosixPath(path).suffix for path in task["gold_files"])
    for repository in sorted(suffixes):
        clone = arguments.clones / PurePosixPath(repository).name
        fresh = (
            task for task in qualifying_commits(clone, suffixes[repository]) if task["commit"] not in taken
        )
        pool = list(islice(fresh, POOL_SIZE))
        for task in Random(0).sample(pool, min(SAMPLE_SIZE, len(pool))):
            print(json.dumps({"repo": repository, **task}))


if __name__ == "__main__":
    main()
