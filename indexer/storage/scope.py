"""Select the catalog's files that match a request's path and language filters."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from indexer.common.errors import UsageError
from indexer.common.file_types import known_languages, resolve_language
from indexer.common.globs import matching_paths
from indexer.common.paths import is_within, parents, to_nfc
from indexer.protocol import Scope
from indexer.storage.snapshot import IndexSnapshot


def files_in_scope(index: IndexSnapshot, scope: Scope) -> set[int] | None:
    """Return the ids of the indexed files in a scope, or None if it excludes no file."""
    if not (any(scope.paths) or scope.excludes or scope.language or scope.within):
        return None
    files = [index.catalog.files[path] for path in paths_in_scope(index, scope)]
    if scope.language:
        languages = resolve_languages(scope.language)
        files = [file for file in files if file.language in languages]
    elif len(files) == len(index.catalog.files):
        return None
    return {file.id for file in files if not file.skipped}


def paths_in_scope(index: IndexSnapshot, scope: Scope) -> set[str]:
    """Return the paths that match a scope's path filters, including those of skipped files."""
    return filter_paths(index.catalog.files.keys(), index.root, scope)


def filter_paths(paths: Collection[str], root: Path, scope: Scope) -> set[str]:
    if within := set(scope.within):
        paths = [path for path in paths if is_within(path, within)]

    def match_any(patterns: Collection[str]) -> set[str]:
        return {path for pattern in patterns for path in _match(paths, pattern, root, scope.folder)}

    included = match_any(scope.paths) if scope.paths else set(paths)
    return included - match_any([pattern for pattern in scope.excludes if pattern])


def resolve_languages(name: str) -> set[str]:
    """Return the languages that a `--lang` value selects."""
    language = resolve_language(name)
    if not language:
        raise UsageError(
            f"`{name}` is not a known language. These are: {', '.join(sorted(known_languages()))}."
        )
    return {language, "tsx"} if language == "typescript" else {language}


def suffix_matches(index: IndexSnapshot, scope: Scope) -> Iterator[tuple[str, list[str]]]:
    """Yield each path filter that matched only as a suffix, with the files and folders that end with it."""
    paths = index.catalog.files.keys()
    for pattern in filter(None, scope.paths):
        if _match_anchored(paths, pattern, index.root, scope.folder) is None:
            suffix = _relative_to_root(pattern, index.root)
            if matched := _match_suffix(paths, suffix):
                yield suffix, sorted({_ancestor_ending_with(path, suffix) for path in matched})


def _match(paths: Collection[str], pattern: str, root: Path, folder: str) -> set[str]:
    matched = _match_anchored(paths, pattern, root, folder)
    return _match_suffix(paths, _relative_to_root(pattern, root)) if matched is None else matched


def _match_anchored(paths: Collection[str], pattern: str, root: Path, folder: str) -> set[str] | None:
    """Match from the current folder if the pattern starts with dots, then from the root. None if neither fits."""
    if pattern.partition("/")[0] in (".", ".."):
        absolute = Path(os.path.normpath(root / folder / pattern))
        if absolute == root:
            return set(paths)
        if absolute.is_relative_to(root):
            matched = matching_paths(paths, absolute.relative_to(root).as_posix())
            if matched or os.path.lexists(absolute):
                return matched
        elif os.path.lexists(absolute):
            raise UsageError(f"{pattern} is outside the repository, {root}.")
    pattern = _relative_to_root(pattern, root)
    return set(paths) if pattern == "." else matching_paths(paths, pattern) or None


def _match_suffix(paths: Collection[str], suffix: str) -> set[str]:
    segments = f"/{to_nfc(suffix)}/"
    return {path for path in paths if segments in f"/{to_nfc(path)}/"}


def _relative_to_root(pattern: str, root: Path) -> str:
    return os.path.normpath(f"{pattern}/".removeprefix(f"{root}/").strip("/"))


def _ancestor_ending_with(path: str, suffix: str) -> str:
    """Return the outermost parent folder whose path ends with `suffix`, or else the file itself."""
    folders = (f"{folder}/" for folder in reversed(list(parents(path))))
    return next((folder for folder in folders if f"/{to_nfc(folder)}".endswith(f"/{to_nfc(suffix)}/")), path)
