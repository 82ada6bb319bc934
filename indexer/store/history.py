"""BM25 on the messages of the commits that changed each file. It is held in memory only."""

import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Mapping
from math import log
from pathlib import Path
from typing import NamedTuple

from indexer.chunking.terms import terms
from indexer.files.commits import MOST_FILES, list_commits, read_commits
from indexer.files.git import git
from indexer.files.listing import tracked_files, uses_git

_COMMITS = 10_000
_MESSAGE = 1000  # Characters that are read of each.
_WAIT = 5  # Seconds, after which a search goes on with what was read before.
_K1, _B = 1.2, 0.75


class _Messages(NamedTuple):
    counts: dict[str, dict[str, int]]  # By term, then by path.
    lengths: dict[str, float]  # By path, against the mean.


class History:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._head: str | None = None
        self._commits: dict[str, tuple[list[str], frozenset[str]]] = {}  # Their terms and paths.
        self._messages = _Messages({}, {})
        self._reader: threading.Thread | None = None

    def search(self, weights: Mapping[str, float]) -> dict[str, float]:
        """Scores by path. Only HEAD and its ancestors count."""
        if not (self._reader and self._reader.is_alive()):
            self._reader = threading.Thread(target=self._follow_head, daemon=True)
            self._reader.start()
            self._reader.join(_WAIT)
        counts, lengths = self._messages
        scores: dict[str, float] = defaultdict(float)
        for term in weights.keys() & counts.keys():
            rarity = log((len(lengths) + 1) / (len(counts[term]) + 0.5))
            for path, count in counts[term].items():
                scores[path] += weights[term] * rarity * count / (count + _K1 * (1 - _B + _B * lengths[path]))
        return scores

    def _follow_head(self) -> None:
        head = git(self._root, "rev-parse", "--verify", "HEAD") if uses_git(self._root) else None
        if head == self._head:
            return
        hashes = list_commits(self._root, f"--max-count={_COMMITS}", head.strip()) if head else []
        unread = [commit for commit in hashes if commit not in self._commits]
        for commit, (message, paths) in read_commits(self._root, unread, "ADM", offline=True).items():
            if len(paths) <= MOST_FILES:
                self._commits[commit] = [*map(sys.intern, terms(message[:_MESSAGE]).split())], paths
        self._commits = {commit: self._commits.get(commit, ([], frozenset())) for commit in hashes}
        self._head, self._messages = head, self._gathered()

    def _gathered(self) -> _Messages:
        by_path: dict[str, list[str]] = defaultdict(list)
        today = _present_paths(
            {path for _, paths in self._commits.values() for path in paths}, tracked_files(self._root)
        )
        for said, paths in self._commits.values():
            for path in {today[path] for path in paths if path in today}:
                by_path[path] += said
        counts: dict[str, dict[str, int]] = defaultdict(dict)
        for path, said in by_path.items():
            for term, count in Counter(said).items():
                counts[term][path] = count
        total = sum(map(len, by_path.values())) or 1
        return _Messages(counts, {path: len(said) * len(by_path) / total for path, said in by_path.items()})


def _present_paths(paths: set[str], tracked: set[str]) -> dict[str, str]:
    """A path that is gone was moved to the one file that ends most like it, if there is just one."""
    by_ending = defaultdict(list)
    for path in tracked:
        for ending in _endings(path):
            by_ending[ending].append(path)
    present = {path: path for path in paths & tracked}
    for path in paths - tracked:
        alike = next((by_ending[ending] for ending in _endings(path) if ending in by_ending), [])
        if len(alike) == 1:
            present[path] = alike[0]
    return present


def _endings(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
