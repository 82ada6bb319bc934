"""Narrows a request to some paths or one language."""

import os
from collections.abc import Collection
from pathlib import Path

from indexer.api import GrepPage, Scope, SearchResult, SymbolPage
from indexer.common.errors import UsageError
from indexer.common.file_types import known_languages, resolve_language
from indexer.common.globs import matching_paths
from indexer.common.paths import is_within, parents, to_nfc
from indexer.index import Index

_NAMED_PLACES = 6


def files_in_scope(index: Index, scope: Scope) -> set[int] | None:
    """The ids of the indexed files in a scope, or None where it leaves no file out."""
    if not (any(scope.paths) or scope.excludes or scope.language or scope.within):
        return None
    files = [index.catalog.files[path] for path in paths_in_scope(index, scope)]
    if scope.language:
        languages = resolve_languages(scope.language)
        files = [file for file in files if file.language in languages]
    elif len(files) == len(index.catalog.files):
        return None
    return {file.id for file in files if not file.skipped}


def paths_in_scope(index: Index, scope: Scope) -> set[str]:
    """The listed paths that a scope's patterns keep, with those of skipped files."""
    return filter_paths(index.catalog.files.keys(), index.root, scope)


def filter_paths(listed: Collection[str], root: Path, scope: Scope) -> set[str]:
    if within := set(scope.within):
        listed = [path for path in listed if is_within(path, within)]

    def select(patterns: Collection[str]) -> set[str]:
        return {path for item in patterns for path in _select(listed, item, root, scope.folder)}

    kept = select(scope.paths) if scope.paths else set(listed)
    return kept - select([pattern for pattern in scope.excludes if pattern])


def _scope_notice(index: Index, scope: Scope) -> str:
    """Says where a search went, for each path that is not there as written. Otherwise ""."""
    sentences = []
    listed = index.catalog.files.keys()
    for pattern in filter(None, scope.paths):
        found = _select(listed, pattern, index.root, scope.folder)
        written = _from_root(pattern, index.root)
        from_folder = os.path.normpath(os.path.join(scope.folder, written))
        is_relative = pattern.partition("/")[0] in (".", "..")
        is_here = is_relative and (from_folder == "." or matching_paths(listed, from_folder))
        is_as_written = is_here or matching_paths(listed, written)
        if found and not is_as_written and written != ".":
            places = sorted({_place_ending(path, written) for path in found})
            more = f" and {len(places) - _NAMED_PLACES:,} more" if len(places) > _NAMED_PLACES else ""
            sentences.append(
                f"The root has no {written}, so this searched {', '.join(places[:_NAMED_PLACES])}{more}."
            )
    return " ".join(sentences)


def add_scope_notice(index: Index, scope: Scope, result: SearchResult | GrepPage | SymbolPage) -> None:
    if notice := _scope_notice(index, scope):
        result["notice"] = f"{notice} {result.get('notice', '')}".strip()


def _place_ending(path: str, ending: str) -> str:
    """The outermost folder above a file whose path ends so, or the file itself."""
    folders = (f"{folder}/" for folder in reversed(list(parents(path))))
    return next((folder for folder in folders if f"/{to_nfc(folder)}".endswith(f"/{to_nfc(ending)}/")), path)


def _from_root(pattern: str, root: Path) -> str:
    return os.path.normpath(f"{pattern}/".removeprefix(f"{root}/").strip("/"))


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
    pattern = _from_root(pattern, root)
    if pattern == ".":
        return set(listed)
    ending = f"/{to_nfc(pattern)}/"
    return matching_paths(listed, pattern) or {path for path in listed if ending in f"/{to_nfc(path)}/"}


def resolve_languages(word: str) -> set[str]:
    language = resolve_language(word)
    if not language:
        raise UsageError(
            f"`{word}` is not a known language. These are: {', '.join(sorted(known_languages()))}."
        )
    return {language, "tsx"} if language == "typescript" else {language}
