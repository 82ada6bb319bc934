"""An in-memory index of git history: each file's commit messages, and the files that change with it."""

import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import log
from pathlib import Path
from typing import NamedTuple

from indexer.common.filesystem import Stamp, file_stamp
from indexer.common.git.history import MAX_COMMIT_FILES, list_commits, summarize_commits
from indexer.common.git.process import GitError, try_git, try_git_line
from indexer.common.git.status import tracked_files, uses_git
from indexer.files.tree import may_have_changed
from indexer.storage.terms import bm25_tf, terms

_MAX_COMMITS = 10_000
_MAX_MESSAGE_CHARS = 1000
_REFRESH_TIMEOUT = 5  # After this, a search uses the history that was loaded earlier.
_HALF_LIFE_COMMITS = 1000
_SMOOTHING = 1  # Added to a file's commit count, so that a single shared commit is weak evidence.


class _Commit(NamedTuple):
    terms: Sequence[str] = ()  # Of its message.
    paths: frozenset[str] = frozenset()


class _MessageIndex:
    """An inverted index in which a file's document is the messages of all its commits."""

    def __init__(self, commits: Sequence[_Commit]) -> None:
        documents: dict[str, list[str]] = defaultdict(list)
        for commit in commits:
            for path in commit.paths:
                documents[path] += commit.terms
        self._counts: dict[str, dict[str, int]] = defaultdict(dict)  # By term, then by path.
        for path, document in documents.items():
            for term, count in Counter(document).items():
                self._counts[term][path] = count
        total = sum(map(len, documents.values())) or 1
        self._lengths = {path: len(document) * len(documents) / total for path, document in documents.items()}

    def search(self, weights: Mapping[str, float]) -> dict[str, float]:
        scores: dict[str, float] = defaultdict(float)
        for term in weights.keys() & self._counts.keys():
            idf = log((len(self._lengths) + 1) / (len(self._counts[term]) + 0.5))
            for path, count in self._counts[term].items():
                scores[path] += weights[term] * idf * bm25_tf(count, self._lengths[path])
        return scores


class CoChanges:
    """Measures how often files change in the same commit."""

    def __init__(self, commits: Sequence[frozenset[str]]) -> None:
        """`commits` holds the paths of each commit, newest first."""
        self._commits = commits
        self._ages: dict[str, list[int]] = defaultdict(list)
        for age, paths in enumerate(commits):
            for path in paths:
                self._ages[path].append(age)

    def changed_with(self, path: str) -> dict[str, float]:
        """Return the share of a file's commits that changed each other file. Old commits count for less."""
        weights = {age: 0.5 ** (age / _HALF_LIFE_COMMITS) for age in self._ages.get(path, [])}
        total = sum(weights.values()) + _SMOOTHING
        shares: dict[str, float] = defaultdict(float)
        for age, weight in weights.items():
            for other in self._commits[age] - {path}:
                shares[other] += weight / total
        return shares


class CommitHistory:
    """Covers HEAD and its ancestors, and reloads when HEAD moves."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._head: str | None = None
        self._head_files: dict[str, Stamp | None] = {}  # Checking them is much quicker than running git.
        self._commits: dict[str, _Commit] = {}
        self._messages = _MessageIndex([])
        self._co_changes = CoChanges([])
        self._loader: threading.Thread | None = None
        self._loader_lock = threading.Lock()
        self._deadline = 0.0

    def search(self, weights: Mapping[str, float]) -> dict[str, float]:
        """Score each path by BM25 of the weighted terms over its commit messages."""
        self._refresh()
        return self._messages.search(weights)

    def co_changes(self) -> CoChanges:
        self._refresh()
        return self._co_changes

    def _refresh(self) -> None:
        """Load new commits in a background thread, and wait for it until the deadline."""
        now = time.time_ns()
        if self._head_files and not any(may_have_changed(*file, now) for file in self._head_files.items()):
            return
        with self._loader_lock:
            if not (self._loader and self._loader.is_alive()):
                self._deadline = time.monotonic() + _REFRESH_TIMEOUT
                self._loader = threading.Thread(target=self._load, daemon=True)
                self._loader.start()
            loader = self._loader
        loader.join(self._deadline - time.monotonic())

    def _load(self) -> None:
        now = time.time_ns()
        files = _files_behind_head(self._root) if uses_git(self._root) else []
        stamps = {file: file_stamp(file, now) for file in files}
        head = try_git(self._root, "rev-parse", "--verify", "HEAD") if files else None
        if head != self._head:
            with suppress(GitError):  # History only refines a ranking, so a clone that lacks it goes without.
                self._load_commits(head)
            self._head = head
        self._head_files = stamps

    def _load_commits(self, head: str | None) -> None:
        hashes = list_commits(self._root, f"--max-count={_MAX_COMMITS}", head.strip()) if head else []
        new_hashes = [commit for commit in hashes if commit not in self._commits]
        for commit, (message, paths) in summarize_commits(self._root, new_hashes, "ADM").items():
            if len(paths) <= MAX_COMMIT_FILES:
                message_terms = terms(message[:_MAX_MESSAGE_CHARS]).split()
                self._commits[commit] = _Commit(list(map(sys.intern, message_terms)), paths)
        self._commits = {commit: self._commits.get(commit, _Commit()) for commit in hashes}
        changed = {path for commit in self._commits.values() for path in commit.paths}
        current = _current_paths(changed, tracked_files(self._root))
        commits = [
            commit._replace(paths=frozenset(current[path] for path in commit.paths if path in current))
            for commit in self._commits.values()
        ]
        self._messages = _MessageIndex(commits)
        self._co_changes = CoChanges([commit.paths for commit in commits if commit.paths])


def _files_behind_head(root: Path) -> list[str]:
    """Return the files, existing or not, of which one changes whenever HEAD moves."""
    folders = try_git(root, "rev-parse", "--git-dir", "--git-common-dir") or ""
    branch = try_git_line(root, "symbolic-ref", "--quiet", "HEAD")
    names = filter(None, ["HEAD", branch, "packed-refs", "reftable/tables.list"])
    return [str(root / folder / name) for name in names for folder in {*folders.splitlines(), ".git"}]


def _current_paths(paths: set[str], tracked: set[str]) -> dict[str, str]:
    """Map past paths to current ones. A deleted path maps to the one file with its longest suffix, if any."""
    by_suffix = defaultdict(list)
    for path in tracked:
        for suffix in _path_suffixes(path):
            by_suffix[suffix].append(path)
    current = {path: path for path in paths & tracked}
    for path in paths - tracked:
        candidates = next((by_suffix[suffix] for suffix in _path_suffixes(path) if suffix in by_suffix), [])
        if len(candidates) == 1:
            current[path] = candidates[0]
    return current


def _path_suffixes(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
