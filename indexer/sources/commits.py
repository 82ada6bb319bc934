"""The `commits` source: one Markdown page for each of the newest commits.

A page's headings give each diff its own chunk, named after the commit's subject and the file. Credential files
and `.mcignore`d files are left out, and the secrets that they held are masked everywhere else.
"""

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from posixpath import basename, dirname

from indexer.common.batching import batches
from indexer.common.file_types import detect_language
from indexer.common.git.history import (
    TreeChange,
    is_shallow,
    list_commits,
    newest_commits,
    read_changes,
    read_commit_headers,
    read_patches,
)
from indexer.common.git.objects import matches_blob, read_blobs
from indexer.common.git.process import GitError, PartialCloneError
from indexer.common.git.status import uses_git
from indexer.common.globs import matching_paths
from indexer.common.line_diff import unified_diff
from indexer.common.paths import find_work_tree
from indexer.common.secrets.credential_files import has_secret_values, is_credential_file
from indexer.common.secrets.masking import MASK, Masker, Secret, parse_file_secrets
from indexer.common.settings import load_settings
from indexer.common.source_names import COMMITS
from indexer.common.text import decode, is_binary, pluralize, split_lines
from indexer.files.content import is_minified, skip_reason_for_name
from indexer.files.mcignore import MCIGNORE, mcignored
from indexer.passages import code_fence
from indexer.sources.generated import SUFFIX, GeneratedSource
from indexer.sources.source import NothingToSearch, RoutedRequest, SourceRequest, scope_of, with_scope
from indexer.sources.types import SourceInfo

ChangesByCommit = Mapping[str, list[TreeChange]]  # Newest commit first.
StoredChanges = dict[str, list[list[str]]]  # The same, as JSON.

_COMMITS_PER_BATCH = 200
_SHORT_ID_LENGTH = 12
_MIN_COMMITS_TO_ANNOUNCE = 200

_MAX_FILES = 100  # A commit that changes more is a bulk change. Its files are listed without diffs.
_MAX_LINES_PER_FILE = 150
_MAX_LINES_PER_COMMIT = 500
_MAX_LINE_LENGTH = 300
_MAX_MESSAGE_LENGTH = 20_000
_MAX_UTF16_FILE_BYTES = 200_000
_STATUS_SUFFIXES = {"A": " (added)", "D": " (deleted)"}
# A hunk can contain lines of a private key without the header that the masker looks for.
_PRIVATE_KEY_LINE = re.compile(r"^([ +-][ \t\"']*)[A-Za-z0-9+/]{60,}={0,2}", re.M)


class CommitSource(GeneratedSource):
    name = COMMITS
    noun = "commit"

    @cached_property
    def _limit(self) -> int:
        return load_settings(self._root).max_commits

    def route(self, request: SourceRequest) -> RoutedRequest:
        known = self._record_ids()
        history = self.update()
        if not history:
            is_git = uses_git(self._root)
            raise NothingToSearch(
                "This repository has no commits." if is_git else "This is not a git repository."
            )
        scope = scope_of(request)
        included = _commits_touching(history, scope.paths, scope.folder) if any(scope.paths) else set(history)
        chosen = included - _commits_touching(history, scope.excludes, scope.folder, exclusively=True)
        notice = " ".join(self._gap_notices(len(history), chosen))
        if not chosen:
            raise NothingToSearch("No commit changed a file that the filters keep.", notice)
        within = () if len(chosen) == len(history) else tuple(_short_id(commit) + SUFFIX for commit in chosen)
        new_count = len(self._record_ids() - known)
        announcement = ""
        if new_count >= _MIN_COMMITS_TO_ANNOUNCE:
            announcement = f"Indexing {pluralize(new_count, 'commit')}. This happens once."
        narrowed = replace(scope, paths=(), excludes=(), language="", folder="", within=within)
        return RoutedRequest(with_scope(request, narrowed), self._source_file, notice, announcement)

    def describe(self) -> SourceInfo:
        try:
            number = len(self._commit_ids())
        except GitError as error:
            return SourceInfo(name=self.name, kind="built in", about=str(error))
        newest = "the newest " if number == self._limit else ""
        return SourceInfo(name=self.name, kind="built in", about=newest + pluralize(number, "commit"))

    def update(self) -> ChangesByCommit:
        """Write the missing pages, and return each commit's changes without the hidden ones."""
        commits = self._commit_ids()
        if not commits:
            return {}
        with self._updating():
            history = _read_history(self._root, commits, self._state.get("changes", {}))
            outer = self._outer_credential_changes(commits[-1])
            hidden = hidden_paths(self._root, history)
            was_hidden = self._state.get("hidden", {})
            if any(was_hidden.get(commit, paths) != paths for commit, paths in hidden.items()):
                self._erase()
            masker = self._refresh_secrets(
                _committed_secrets(self._root, _all_changes(history) + _all_changes(outer))
            )
            written = self._record_ids()
            for name in written - set(map(_short_id, commits)):
                (self.folder / f"{name}{SUFFIX}").unlink()
            cut = history.keys() & self._state.get("cut", [])  # Their pages lack some of their text.
            state = {"hidden": hidden, "changes": _to_json(history), "outer": _to_json(outer)}
            self._save_state(**state, secrets=masker.fingerprint, cut=sorted(cut))
            unwritten = [commit for commit in commits if _short_id(commit) not in written]
            for batch in batches(unwritten, _COMMITS_PER_BATCH):
                pages = list(
                    _render_pages(self._root, {item: history[item] for item in batch}, hidden, masker)
                )
                cut.update(commit for commit, _, is_whole in pages if not is_whole)
                self._save_state(
                    cut=sorted(cut)
                )  # First, so that an interruption leaves no cut page unmarked.
                for commit, page, _ in pages:
                    self._write(_short_id(commit), page)
        return {
            commit: [change for change in changes if change.path not in hidden[commit]]
            for commit, changes in history.items()
        }

    def _gap_notices(self, count: int, chosen: set[str]) -> Iterator[str]:
        if count == self._limit:
            yield f"Only the newest {pluralize(self._limit, 'commit')} were searched (max_commits)."
        elif is_shallow(self._root):
            yield "This shallow clone lacks the older commits."
        if cut := chosen.intersection(self._state["cut"]):
            yield (
                f"Only part of {pluralize(len(cut), 'commit')}, such as {_short_id(min(cut))}, was searched: long, "
                "binary and unfetched text is left out. `git log -G PATTERN` searches every diff."
            )

    def _commit_ids(self) -> list[str]:
        return newest_commits(self._root, self._limit) if uses_git(self._root) else []

    def _outer_credential_changes(self, oldest: str) -> ChangesByCommit:
        """Return the changes to the whole work tree's credential files, if the root is only a part of it."""
        top = find_work_tree(self._root)
        if top == self._root:
            return {}
        count = len(list_commits(top, "HEAD", f"{oldest}^!")) + self._limit
        commits = list_commits(top, f"--max-count={count}", "HEAD")
        history = _read_history(top, commits, self._state.get("outer", {}))
        return {
            commit: [item for item in changes if any(map(has_secret_values, (item.old_path, item.path)))]
            for commit, changes in history.items()
        }


def _read_history(root: Path, commits: list[str], cached: StoredChanges) -> ChangesByCommit:
    known = {commit: [TreeChange(*fields) for fields in changes] for commit, changes in cached.items()}
    for batch in batches([commit for commit in commits if commit not in known], _COMMITS_PER_BATCH):
        with suppress(PartialCloneError):  # `read_patches` then fails too, which marks the pages as cut.
            known |= read_changes(root, batch)
    return {commit: known.get(commit, []) for commit in commits}


def _to_json(history: ChangesByCommit) -> StoredChanges:
    return {commit: list(map(list, changes)) for commit, changes in history.items()}


def _short_id(commit: str) -> str:
    return commit[:_SHORT_ID_LENGTH]


def _all_changes(history: ChangesByCommit) -> list[TreeChange]:
    return [change for changes in history.values() for change in changes]


def _all_paths(history: ChangesByCommit) -> set[str]:
    return {path for change in _all_changes(history) for path in (change.old_path, change.path)}


def _commits_touching(
    history: ChangesByCommit, patterns: tuple[str, ...], folder: str, exclusively: bool = False
) -> set[str]:
    """Return the commits that changed a matching file, or only such files. A pattern may also name a page."""
    paths = _all_paths(history)
    matching = set()
    for pattern in filter(None, patterns):
        is_relative = pattern.partition("/")[0] in (".", "..")
        pattern = posixpath.normpath(posixpath.join(folder, pattern) if is_relative else pattern)
        matching |= paths if pattern == "." else matching_paths(paths, pattern)
    for changes in history.values():  # Newest first, so a file is followed back through its renames.
        matching.update(change.old_path for change in changes if change.path in matching)
    quantifier = all if exclusively else any
    return {
        commit
        for commit, changes in history.items()
        if _short_id(commit) + SUFFIX in patterns
        or (changes and quantifier(matching & {change.old_path, change.path} for change in changes))
    }


# What must not be stored


def hidden_paths(root: Path, history: ChangesByCommit) -> dict[str, list[str]]:
    """Return the paths to leave out of each commit. A file renamed to a hidden path is hidden before that too."""
    paths = _all_paths(history)
    hidden = set(filter(is_credential_file, paths)) | _mcignored(root, history)
    by_commit = {}
    for commit, changes in history.items():
        hidden.update([change.old_path for change in changes if change.path in hidden])
        by_commit[commit] = [change.path for change in changes if hidden & {change.old_path, change.path}]
    return by_commit


def _committed_secrets(root: Path, changes: list[TreeChange]) -> list[Secret]:
    """Return the secrets in every committed version of a credential file. Other text may repeat them."""
    names = {
        blob: basename(path)
        for change in changes
        for path, blob in ((change.old_path, change.old_blob), (change.path, change.blob))
        if has_secret_values(path)
    }
    versions = zip(names.values(), _read_versions(root, names), strict=True)
    return [secret for name, data in versions for secret in parse_file_secrets(name, data)]


def _mcignored(root: Path, history: ChangesByCommit) -> set[str]:
    """Apply every `.mcignore` in the git work tree. A deleted folder keeps the last one that it had."""
    last_blobs = {
        dirname(change.old_path): change.old_blob if change.status in "DR" else change.blob
        for change in reversed(_all_changes(history))
        if basename(change.old_path) == MCIGNORE and not os.path.isdir(root / dirname(change.old_path))
    }
    former = dict(zip(last_blobs, _read_versions(root, last_blobs.values()), strict=True))
    return mcignored(root, _all_paths(history), former=former)


def _read_versions(root: Path, blobs: Collection[str]) -> list[bytes]:
    """Return each blob's content, or b"" if it is missing or its id is all zeros."""
    ids = [blob for blob in blobs if blob.strip("0")]
    contents = dict(zip(ids, read_blobs(root, ids), strict=True))
    return [contents.get(blob) or b"" for blob in blobs]


# Pages


def _render_pages(
    root: Path, history: ChangesByCommit, hidden: Mapping[str, list[str]], masker: Masker
) -> Iterator[tuple[str, str, bool]]:
    """Yield each commit's id, its masked page, and whether that holds all that is not hidden."""
    with_diffs = [commit for commit, changes in history.items() if len(changes) <= _MAX_FILES]
    try:
        patches = read_patches(root, with_diffs)
    except PartialCloneError:
        with_diffs, patches = [], {}
    for commit_id, commit in read_commit_headers(root, list(history)).items():
        omitted = set(hidden[commit_id])
        shown = [change for change in history[commit_id] if change.path not in omitted]
        diffs = {}
        if commit_id in with_diffs:
            diffs = {change: _diff_lines(root, change, patches, masker) for change in shown}
        # git passes on a message in a legacy encoding as it is, unless the commit names that encoding.
        author, message = (decode(os.fsencode(text)).text for text in (commit.author, commit.message))
        subject, _, body = masker.mask(message)[:_MAX_MESSAGE_LENGTH].strip().partition("\n")
        parts = [f"# {subject}", f"{commit_id}, {author}, {commit.date}", body.strip()]
        parts += _render_files(shown, diffs)
        if omitted:
            parts.append(f"Left out, as credentials or ignored: {pluralize(len(omitted), 'file')}.")
        is_whole = commit_id in with_diffs and len(message) <= _MAX_MESSAGE_LENGTH and _all_fit(diffs)
        yield commit_id, masker.mask("\n\n".join(filter(None, parts))) + "\n", is_whole


def _all_fit(diffs: Mapping[TreeChange, list[str]]) -> bool:
    """Return whether a page shows every line that a commit changed."""
    return sum(map(len, diffs.values())) <= _MAX_LINES_PER_COMMIT and all(
        len(lines) <= _MAX_LINES_PER_FILE and max(map(len, lines)) <= _MAX_LINE_LENGTH
        if lines
        else change.old_blob == change.blob or (change.status == "A" and matches_blob(b"", change.blob))
        for change, lines in diffs.items()
    )


def _render_files(changes: Sequence[TreeChange], diffs: Mapping[TreeChange, list[str]]) -> Iterator[str]:
    """Yield a section for each diff that fits, and then a list of the other files."""
    lines_left = _MAX_LINES_PER_COMMIT
    others = []
    for change in changes:
        lines = diffs.get(change, [])
        shown = lines[: min(lines_left, _MAX_LINES_PER_FILE)]
        lines_left -= len(shown)
        if not shown:
            others.append(f"- {_title(change)}")
            continue
        yield f"## {_title(change)}"
        yield code_fence("\n".join(line[:_MAX_LINE_LENGTH] for line in shown))
        if len(shown) < len(lines):
            yield f"[{pluralize(len(lines) - len(shown), 'more line')}]"
    if others:
        more = [f"[{len(others) - _MAX_FILES:,} more]"] if len(others) > _MAX_FILES else []
        yield "\n".join(["## Also changed", *others[:_MAX_FILES], *more])


def _title(change: TreeChange) -> str:
    renamed = f" (was {change.old_path})" if change.status == "R" else ""
    return " ".join(f"{change.path}{_STATUS_SUFFIXES.get(change.status, renamed)}".split())


def _diff_lines(
    root: Path, change: TreeChange, patches: Mapping[tuple[str, str], bytes], masker: Masker
) -> list[str]:
    """Return a file's masked diff, or nothing for a file that the index would skip."""
    if skip_reason_for_name(change.path):
        return []
    patch = patches.get((change.old_blob, change.blob))
    text = decode(patch).text.replace("\ufeff", "") if patch else _utf16_diff(root, change)
    if "\0" in text or is_minified(change.path, text):
        return []
    return split_lines(_PRIVATE_KEY_LINE.sub(rf"\1{MASK}", masker.mask(text)))


def _utf16_diff(root: Path, change: TreeChange) -> str:
    """Return the diff of a UTF-16 file, which git treats as binary, or "" for any other file."""
    if change.old_blob == change.blob or detect_language(change.path) == "text":
        return ""
    versions = _read_versions(root, [change.old_blob, change.blob])
    has_nul = any(b"\0" in data for data in versions)
    if not has_nul or any(is_binary(data) or len(data) > _MAX_UTF16_FILE_BYTES for data in versions):
        return ""
    before, after = (decode(data).text for data in versions)
    return unified_diff("", before, after).split("\n", 2)[-1]  # Without the two lines of file names.
