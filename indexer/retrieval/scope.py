"""Narrows a request to some paths or one language."""

import os
from collections.abc import Collection
from pathlib import Path

from indexer.api import Scope
from indexer.base.errors import UsageError
from indexer.base.globs import composed, matching_paths
from indexer.base.languages import known_languages, language_named
from indexer.index import Index


def files_in_scope(index: Index, scope: Scope) -> set[int] | None:
    """The ids of the indexed files in a scope, or None where it leaves no file out."""
    if not (any(scope.paths) or scope.excludes or scope.language):
        return None
    files = [index.catalog.files[path] for path in paths_in_scope(index, scope)]
    if scope.language:
        languages = _languages(scope.language)
        files = [file for file in files if file.language in languages]
    elif len(files) == len(index.catalog.files):
        return None
    return {file.id for file in files if not file.skipped}


def paths_in_scope(index: Index, scope: Scope) -> set[str]:
    """The listed paths that a scope's patterns keep, with those of skipped files."""
    listed = index.catalog.files.keys()

    def select(patterns: Collection[str]) -> set[str]:
        return {path for item in patterns for path in _select(listed, item, index.tree.root, scope.folder)}

    kept = select(scope.paths) if scope.paths else set(listed)
    return kept - select([pattern for pattern in scope.excludes if pattern])


def _select(listed: Collection[str], pattern: str, root: Path, folder: str) -> set[str]:
    first_part, _, _ = pattern.partition("/")
    if first_part in (".", ".."):
        place = Path(os.path.normpath(root / folder / pattern))
        if place == root:
            return set(listed)
        if place.is_relative_to(root):
            found = matching_paths(listed, place.relative_to(root).as_posix())
            if found or os.path.lexists(place):
                return found
        elif os.path.lexists(place):
            raise UsageError(f"{pattern} is outside the repository, {root}.")
    return _select_from_root(listed, pattern, root)


def _select_from_root(listed: Collection[str], pattern: str, root: Path) -> set[str]:
    """A path that is not there from the root may be the end of one."""
    pattern = os.path.normpath(f"{pattern}/".removeprefix(f"{root}/").strip("/"))
    if pattern == ".":
        return set(listed)
    ending = f"/{composed(pattern)}/"
    return matching_paths(listed, pattern) or {path for path in listed if ending in f"/{composed(path)}/"}


def _languages(word: str) -> set[str]:
    language = language_named(word)
    if not language:
        raise UsageError(
            f"`{word}` is not a known language. These are: {', '.join(sorted(known_languages()))}."
        )
    return {language, "tsx"} if language == "typescript" else {language}
