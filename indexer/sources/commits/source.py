"""Keeps a file for each of the newest commits."""

import posixpath
from dataclasses import replace
from functools import cached_property

from indexer.common.batching import batches
from indexer.common.git.process import diagnose_git
from indexer.common.git.status import uses_git
from indexer.common.globs import matching_paths
from indexer.common.settings import load_settings
from indexer.common.source_names import COMMITS
from indexer.common.text import pluralize
from indexer.sources.commits.hiding import History, former_secrets, hidden_paths
from indexer.sources.commits.log import Change, newest_commits, read_changes
from indexer.sources.commits.pages import commit_pages
from indexer.sources.generated import SUFFIX, GeneratedSource
from indexer.sources.source import NothingToSearch, RoutedRequest, SourceRequest, scope_of, with_scope
from indexer.sources.storage import locked
from indexer.sources.types import SourceInfo

_BATCH = 200  # Commits for one run of git.
_NAME_LENGTH = 12  # Of a hash.
_WORTH_TELLING = 200  # New commits.


class Commits(GeneratedSource):
    name = COMMITS
    noun = "commit"

    @cached_property
    def _limit(self) -> int:
        return load_settings(self._root).max_commits

    def route(self, request: SourceRequest) -> RoutedRequest:
        known = self._record_ids()
        history = self.update()
        if not history:
            problem = diagnose_git(self._root) if uses_git(self._root) else "This is not a git repository"
            raise NothingToSearch(f"{problem or 'This repository has no commits'}.")
        scope = scope_of(request)
        kept = history.keys()
        if any(scope.paths):
            kept = _touching(history, scope.paths, scope.folder).keys()
        chosen = kept - _touching(history, scope.excludes, scope.folder, only=True).keys()
        notice = ""
        if len(history) == self._limit:
            notice = f"Only the newest {pluralize(self._limit, 'commit')} were searched (max_commits)."
        if not chosen:
            raise NothingToSearch(f"No commit changed a file that the filters keep. {notice}".strip())
        within = () if len(chosen) == len(history) else tuple(_name(commit) + SUFFIX for commit in chosen)
        new = len(self._record_ids() - known)
        news = f"Indexing {pluralize(new, 'commit')}. This happens once." if new >= _WORTH_TELLING else ""
        narrowed = replace(scope, paths=(), excludes=(), language="", folder="", within=within)
        return RoutedRequest(self._folder, with_scope(request, narrowed), self._source_file, notice, news)

    def describe(self) -> SourceInfo:
        number = len(self._commits())
        newest = "the newest " if number == self._limit else ""
        return SourceInfo(name=self.name, kind="built in", about=newest + pluralize(number, "commit"))

    def update(self) -> History:
        """Returns what each commit changed, less what is hidden."""
        commits = self._commits()
        if not commits:
            return {}
        with locked(self._folder):
            state = self._load_state()
            history = self._history(commits, state.get("changes", {}))
            hidden = hidden_paths(self._root, history)
            was_hidden = state.get("hidden", {})
            if any(was_hidden.get(commit, paths) != paths for commit, paths in hidden.items()):
                self._erase()
                state.clear()
            masker = self._masker(former_secrets(self._root, history))
            secrets = self._erase_if_secrets_exposed(masker, state)
            written = self._record_ids()
            for name in written - set(map(_name, commits)):
                (self._folder / f"{name}{SUFFIX}").unlink()
            changes = {commit: list(map(list, own)) for commit, own in history.items()}
            self._save_state(state, secrets=secrets, hidden=hidden, changes=changes)
            for batch in batches([commit for commit in commits if _name(commit) not in written], _BATCH):
                new = {commit: history[commit] for commit in batch}
                for commit, page in commit_pages(self._root, new, hidden, masker):
                    self._write(_name(commit), page)
        return {
            commit: [change for change in own if change.path not in hidden[commit]]
            for commit, own in history.items()
        }

    def _commits(self) -> list[str]:
        return newest_commits(self._root, self._limit) if uses_git(self._root) else []

    def _history(self, commits: list[str], saved: dict[str, list[list[str]]]) -> History:
        known = {commit: [Change(*fields) for fields in own] for commit, own in saved.items()}
        for batch in batches([commit for commit in commits if commit not in known], _BATCH):
            known |= read_changes(self._root, batch)
        return {commit: known[commit] for commit in commits}


def _name(commit: str) -> str:
    return commit[:_NAME_LENGTH]


def _touching(history: History, patterns: tuple[str, ...], folder: str, only: bool = False) -> History:
    """The commits that changed a matching file, or `only` such files. A pattern may also be a commit's page."""
    paths = {path for own in history.values() for change in own for path in (change.old_path, change.path)}
    matching = set()
    for pattern in filter(None, patterns):
        is_relative = pattern.partition("/")[0] in (".", "..")
        pattern = posixpath.normpath(posixpath.join(folder, pattern) if is_relative else pattern)
        matching |= paths if pattern == "." else matching_paths(paths, pattern)
    for own in history.values():  # Newest first, so a file is followed back through its renames.
        matching.update(change.old_path for change in own if change.path in matching)
    has_enough = all if only else any
    return {
        commit: own
        for commit, own in history.items()
        if _name(commit) + SUFFIX in patterns
        or (own and has_enough(not matching.isdisjoint((change.old_path, change.path)) for change in own))
    }
