"""Mines commits that change several source files, from the repositories of `issues/changes.jsonl`.

It prints them in that file's format, and follows its rules. Commits that the file holds are left out.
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

from benchmarks.checkouts import git
from benchmarks.quality.datasets import Task, add_locations, read_lines

SOURCE_FILES = range(2, 4)
MESSAGE_LENGTHS = range(120, 2001)
MOST_FILES = 8
MOST_HUNKS = 8
RECENT_COMMITS = 6000
POOL = 40  # The newest fitting commits of a repository. Close commits need few updates of the index.
DRAWN = 32

_TEST = re.compile(r"(^|/)(tests?(-\w+)?|__tests__)/|[._]test\.\w+$")
_NOT_SOURCE = re.compile(r"(^|/)(docs|examples?|bench(es|marks?)?|guides|scripts|types)/")
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? ", re.M)


def fitting_commits(clone: Path, suffixes: Collection[str]) -> Iterator[Task]:
    """Newest first. `suffixes` are those of the repository's source files."""
    options = ["--no-merges", "--no-renames", "--name-status", f"--max-count={RECENT_COMMITS}"]
    log = git(clone, "log", *options, "--format=%x00%H %P%x01%B%x01")
    for entry in log.split("\0")[1:]:
        hashes, message, listing = entry.split("\1")
        commit, _, parent = hashes.partition(" ")
        statuses = {line[2:]: line[0] for line in listing.splitlines() if line}
        code = [path for path in statuses if PurePosixPath(path).suffix in suffixes]
        tests = [path for path in code if _TEST.search(path) and statuses[path] == "M"]
        sources = [path for path in code if not _TEST.search(path) and not _NOT_SOURCE.search(path)]
        if len(message.strip()) not in MESSAGE_LENGTHS or len(statuses) > MOST_FILES or not tests:
            continue
        if len(sources) not in SOURCE_FILES or any(statuses[path] != "M" for path in sources):
            continue
        hunks = [hunk for path in sources for hunk in _hunks(clone, parent, commit, path)]
        if 0 < len(hunks) <= MOST_HUNKS:
            yield {
                "commit": commit,
                "base_commit": parent,
                "gold_files": sources,
                "gold_tests": tests,
                "gold_hunks": hunks,
            }


def _hunks(clone: Path, parent: str, commit: str, path: str) -> Iterator[dict[str, Any]]:
    """The lines of the parent that changed. An insertion counts as the line before it."""
    for first, count in _HUNK.findall(git(clone, "diff", "--unified=0", parent, commit, "--", path)):
        start = max(int(first), 1)
        yield {"file": path, "start": start, "end": start + max(int(count or 1), 1) - 1}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add_locations(parser)
    arguments = parser.parse_args()
    known = read_lines(arguments.data / "issues/changes.jsonl")
    taken = {task["commit"] for task in known}
    suffixes: dict[str, set[str]] = defaultdict(set)
    for task in known:
        suffixes[task["repo"]].update(PurePosixPath(path).suffix for path in task["gold_files"])
    for repository in sorted(suffixes):
        clone = arguments.clones / PurePosixPath(repository).name
        fresh = (task for task in fitting_commits(clone, suffixes[repository]) if task["commit"] not in taken)
        pool = list(islice(fresh, POOL))
        for task in Random(0).sample(pool, min(DRAWN, len(pool))):
            print(json.dumps({"repo": repository, **task}))


if __name__ == "__main__":
    main()
