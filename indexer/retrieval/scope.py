"""Narrows a request to some paths or one language."""

from fnmatch import fnmatchcase

from indexer.chunking.languages import known_languages, language_named
from indexer.errors import UsageError
from indexer.files.listing import parents
from indexer.index import Index


def files_in_scope(index: Index, path: str = "", language: str = "") -> set[int] | None:
    """None where every file is."""
    pattern = path.removeprefix(f"{index.tree.root}/").removeprefix("./").strip("/")
    if pattern in ("", ".", str(index.tree.root).strip("/")):
        pattern = ""
    if not pattern and not language:
        return None
    named = language_named(language)
    if language and not named:
        raise UsageError(
            f"`{language}` is not a known language. These are: {', '.join(sorted(known_languages()))}."
        )
    languages = {named, "tsx"} if named == "typescript" else {named}
    return {
        file.id
        for file in index.catalog.files.values()
        if (not language or file.language in languages) and (not pattern or _matches(file.path, pattern))
    }


def _matches(path: str, pattern: str) -> bool:
    """A file, a folder or a glob. Without a slash, a glob may also match the file's name."""
    if not any(mark in pattern for mark in "*?["):
        return f"{path}/".startswith(f"{pattern}/") or path.endswith(f"/{pattern}")
    places = [path, *parents(path), path.rpartition("/")[2]]
    globs = {pattern, pattern.replace("**/", "")}
    return pattern in places or any(fnmatchcase(place, glob) for place in places for glob in globs)
