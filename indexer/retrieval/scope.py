"""Narrows a request to some paths or one language."""

import os

from indexer.base.errors import UsageError
from indexer.base.languages import known_languages, language_named
from indexer.base.paths import matches_path
from indexer.index import Index


def files_in_scope(index: Index, path: str = "", language: str = "") -> set[int] | None:
    """The ids of the files in scope, or None where every file is."""
    pattern = path.removeprefix(f"{index.tree.root}/").removeprefix("./").strip("/")
    pattern = os.path.normpath(pattern)
    if pattern in (".", str(index.tree.root).strip("/")):
        pattern = ""
    if not pattern and not language:
        return None
    named = language_named(language)
    if language and not named:
        raise UsageError(
            f"`{language}` is not a known language. These are: {', '.join(sorted(known_languages()))}."
        )
    languages = {named, "tsx"} if named == "typescript" else {named}
    files = [file for file in index.catalog.files.values() if not file.skipped]
    if pattern:  # A path that is not there from the root may be the end of one.
        files = [file for file in files if matches_path(file.path, pattern)] or [
            file for file in files if f"/{pattern}/" in f"/{file.path}/"
        ]
    return {file.id for file in files if not language or file.language in languages}
