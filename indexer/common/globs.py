"""Match paths against a file name, a folder or a glob.

`*` also matches `/`, and `{a,b}` gives alternatives. A segment that names an existing file or folder is literal,
so `app/[id]/*.ts` finds the folder `[id]` of a Next.js project. Glob libraries read that as a character class.
"""

import glob
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase, translate
from itertools import islice
from os.path import basename, dirname

from indexer.common.errors import UsageError
from indexer.common.paths import parents, to_nfc

_WILDCARD = re.compile(r"[*?\[]")
_WILDCARD_OR_BRACE = re.compile(r"[*?\[{]")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MAX_EXPANSIONS = 1000


def matching_paths(paths: Collection[str], pattern: str) -> set[str]:
    """Return the paths at or below a match. A glob with no slash may also match a file's name."""
    pattern = to_nfc(pattern)
    normalized = {path: to_nfc(path) for path in paths}
    literals = _paths_named_like_globs(normalized.values()) if _WILDCARD_OR_BRACE.search(pattern) else set()
    globs = list(islice(expand_braces(pattern, set(map(basename, literals))), _MAX_EXPANSIONS + 1))
    if len(globs) > _MAX_EXPANSIONS:
        raise UsageError(f"The braces in {pattern} give over {_MAX_EXPANSIONS:,} choices. Use `*`.")
    path_regex = re.compile("|".join(_to_regex(item, literals) for item in globs))
    name_regex = re.compile("|".join(_to_regex(item, literals) for item in globs if _WILDCARD.search(item)))
    return {
        path
        for path, nfc in normalized.items()
        if path_regex.fullmatch(nfc) or name_regex.fullmatch(basename(nfc))
    }


def matches_path(path: str, pattern: str) -> bool:
    return bool(matching_paths([path], pattern))


def expand_braces(pattern: str, literal_names: Collection[str] = ()) -> Iterator[str]:
    """Yield each expansion of `{a,b}`, except in a segment that is one of `literal_names`."""
    for braces in _BRACES.finditer(pattern):
        before = pattern[: braces.start()]
        after = pattern[braces.end() :]
        segment = basename(before) + braces[0] + after.partition("/")[0]
        if segment not in literal_names:
            for option in braces[1].split(","):
                yield from expand_braces(before + option + after, literal_names)
            return
    yield pattern


def _paths_named_like_globs(paths: Collection[str]) -> set[str]:
    """Return the files and folders whose own names contain a wildcard or a brace."""
    return {
        prefix
        for path in filter(_WILDCARD_OR_BRACE.search, paths)
        for prefix in (path, *parents(path))
        if _WILDCARD_OR_BRACE.search(basename(prefix))
    }


def _to_regex(pattern: str, literals: set[str]) -> str:
    """Return a regex for the matching paths and all below them. `**/` may also match no folder."""
    globs = [_escape_literals(variant, literals) for variant in {pattern, pattern.replace("**/", "")}]
    return "|".join(f"{translate(item)}|{translate(f'{item}/*')}" for item in globs)


def _escape_literals(pattern: str, literals: set[str]) -> str:
    segments: list[str] = []
    for segment in pattern.split("/"):
        folders = [dirname(path) for path in literals if basename(path) == segment]
        exists = any(not segments or fnmatchcase(folder, "/".join(segments)) for folder in folders)
        segments.append(glob.escape(segment) if exists else segment)
    return "/".join(segments)
