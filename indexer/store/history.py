"""What past commits say of each file: their messages, and what changed with it. It is held in memory only."""

import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import log
from pathlib import Path
from typing import NamedTuple

from indexer.common.git.history import MAX_COMMIT_FILES, list_commits, summarize_commits
from indexer.common.git.process import git
from indexer.common.git.status import tracked_files, uses_git
from indexer.store.terms import saturated, terms

_MOST_COMMITS = 10_000
_MESSAGE_CHARACTERS = 1000  # The rest of a message is not read.
_WAIT_SECONDS = 5  # After this, a search goes on with what was read before.
_HALF_LIFE = 1000  # Commits.
_DOUBT = 1  # Added to a file's commits, so that one commit is no habit.


class _CommitTerms(NamedTuple):
    terms: list[str]
    paths: frozenset[str]


_IGNORED_COMMIT = _CommitTerms([], frozenset())


class _Postings(NamedTuple):
    """An inverted index in which a file's document is the messages of all its commits."""

    counts: dict[str, dict[str, int]]  # By term, then by path.
    lengths: dict[str, float]  # By path, as a multiple of the mean.


class Changes:
    """The paths of each commit, newest first."""

    def __init__(self, commits: Sequence[frozenset[str]]) -> None:
        self._commits = commits
        self._ages: dict[str, list[int]] = defaultdict(list)
        for age, paths in enumerate(commits):
            for path in paths:
                self._ages[path].append(age)

    def together_with(self, path: str) -> dict[str, float]:
        """The share of a file's commits in which each other file changed too. Old commits count for less."""
        weights = {age: 0.5 ** (age / _HALF_LIFE) for age in self._ages.get(path, [])}
        total = sum(weights.values()) + _DOUBT
        shares: dict[str, float] = defaultdict(float)
        for age, weight in weights.items():
            for other in self._commits[age] - {path}:
                shares[other] += weight / total
        return shares


class History:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._head: str | None = None
        self._commits: dict[str, _CommitTerms] = {}
        self._postings = _Postings({}, {})
        self._changes = Changes([])
        self._reader: threading.Thread | None = None
        self._starting = threading.Lock()
        self._deadline = 0.0

    def search(self, weights: Mapping[str, float]) -> dict[str, float]:
        """Each path's score for the weighted terms. Only HEAD and its ancestors count."""
        self._catch_up()
        counts, lengths = self._postings
        scores: dict[str, float] = defaultdict(float)
        for term in weights.keys() & counts.keys():
            rarity = log((len(lengths) + 1) / (len(counts[term]) + 0.5))
            for path, count in counts[term].items():
                scores[path] += weights[term] * rarity * saturated(count, lengths[path])
        return scores

    def changes(self) -> Changes:
        self._catch_up()
        return self._changes

    def _catch_up(self) -> None:
        with self._starting:
            if not (self._reader and self._reader.is_alive()):
                self._deadline = time.monotonic() + _WAIT_SECONDS
                self._reader = threading.Thread(target=self._follow_head, daemon=True)
                self._reader.start()
            reader = self._reader
        reader.join(self._deadline - time.monotonic())

    def _follow_head(self) -> None:
        head = git(self._root, "rev-parse", "--verify", "HEAD") if uses_git(self._root) else None
        if head == self._head:
            return
        hashes = list_commits(self._root, f"--max-count={_MOST_COMMITS}", head.strip()) if head else []
        unread = [commit for commit in hashes if commit not in self._commits]
        for commit, (message, paths) in summarize_commits(self._root, unread, "ADM", offline=True).items():
            if len(paths) <= MAX_COMMIT_FILES:
                message_terms = terms(message[:_MESSAGE_CHARACTERS]).split()
                self._commits[commit] = _CommitTerms(list(map(sys.intern, message_terms)), paths)
        self._commits = {commit: self._commits.get(commit, _IGNORED_COMMIT) for commit in hashes}
        changed = {path for commit in self._commits.values() for path in commit.paths}
        present = _present_paths(changed, tracked_files(self._root))
        renamed = [
            frozenset(present[path] for path in commit.paths if path in present)
            for commit in self._commits.values()
        ]
        self._postings = self._build_postings(renamed)
        self._changes = Changes([own for own in renamed if own])
        self._head = head

    def _build_postings(self, paths: list[frozenset[str]]) -> _Postings:
        """`paths` has each commit's files, under the names that they have today."""
        documents: dict[str, list[str]] = defaultdict(list)
        for commit, own in zip(self._commits.values(), paths, strict=True):
            for path in own:
                documents[path] += commit.terms
        counts: dict[str, dict[str, int]] = defaultdict(dict)
        for path, document in documents.items():
            for term, count in Counter(document).items():
                counts[term][path] = count
        total = sum(map(len, documents.values())) or 1
        lengths = {path: len(document) * len(documents) / total for path, document in documents.items()}
        return _Postings(counts, lengths)


def _present_paths(paths: set[str], tracked: set[str]) -> dict[str, str]:
    """Where each path is today. One that is gone moved to the only file that ends most like it."""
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
