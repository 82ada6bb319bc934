"""Paths as people and models write them."""

import re
from fnmatch import fnmatchcase

from indexer.files.listing import parents


def matches_path(path: str, pattern: str) -> bool:
    """A file, a folder or a glob. Without a slash, a glob may also match the file's name."""
    if choice := re.search(r"\{([^{}]*,[^{}]*)\}", pattern):
        return any(
            matches_path(path, pattern.replace(choice[0], option, 1)) for option in choice[1].split(",")
        )
    if not any(mark in pattern for mark in "*?["):
        return f"{path}/".startswith(f"{pattern}/")
    places = [path, *parents(path), path.rpartition("/")[2]]
    globs = {pattern, pattern.replace("**/", "")}
    return pattern in places or any(fnmatchcase(place, glob) for place in places for glob in globs)
