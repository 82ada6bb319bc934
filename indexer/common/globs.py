"""Which paths a pattern means. A part of it that names an existing file or folder is taken as it stands."""

import glob
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase, translate
from itertools import islice
from os.path import basename, dirname

from indexer.common.errors import UsageError
from indexer.common.paths import parents, to_nfc

_WILDCARD = re.compile(r"[*?\[]")
_SPECIAL = re.compile(r"[*?\[{]")
_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MOST_ALTERNATIVES = 1000


def matching_paths(paths: Collection[str], pattern: str) -> set[str]:
    """The paths under a file, a folder or a glob. Without a slash, a glob may also match a file's name.

    `paths` also says what exists: `app/[id]/*.ts` means the folder `[id]` if `app` has one.
    """
    pattern = to_nfc(pattern)
    spellings = {path: to_nfc(path) for path in paths}
    lookalikes = _named_like_patterns(spellings.values()) if _SPECIAL.search(pattern) else set()
    patterns = list(islice(expand_braces(pattern, set(map(basename, lookalikes))), _MOST_ALTERNATIVES + 1))
    if len(patterns) > _MOST_ALTERNATIVES:
        raise UsageError(f"The braces in {pattern} give over {_MOST_ALTERNATIVES:,} choices. Use `*`.")
    matcher = re.compile("|".join(_regex(alternative, lookalikes) for alternative in patterns))
    by_name = re.compile("|".join(_regex(item, lookalikes) for item in patterns if _WILDCARD.search(item)))
    return {
        path
        for path, spelling in spellings.items()
        if matcher.fullmatch(spelling) or by_name.fullmatch(basename(spelling))
    }


def matches_path(path: str, pattern: str) -> bool:
    return bool(matching_paths([path], pattern))


def _named_like_patterns(paths: Collection[str]) -> set[str]:
    """The files and folders whose own names hold a wildcard or a brace."""
    odd = (path for path in paths if _SPECIAL.search(path))
    return {place for path in odd for place in (path, *parents(path)) if _SPECIAL.search(basename(place))}


def expand_braces(pattern: str, names: Collection[str] = ()) -> Iterator[str]:
    """The patterns that `{a,b}` stands for, except inside a part that is one of the `names`."""
    for choice in _CHOICE.finditer(pattern):
        before = pattern[: choice.start()]
        after = pattern[choice.end() :]
        rest_of_part, _, _ = after.partition("/")
        if basename(before) + choice[0] + rest_of_part not in names:
            for option in choice[1].split(","):
                yield from expand_braces(before + option + after, names)
            return
    yield pattern


def _regex(pattern: str, lookalikes: set[str]) -> str:
    """Matches a path or a folder above it. `**/` also stands for no folder at all."""
    forms = {pattern, pattern.replace("**/", "")}
    globs = [_escape_existing(form, lookalikes) for form in forms]
    return "|".join(f"{translate(item)}|{translate(f'{item}/*')}" for item in globs)


def _escape_existing(pattern: str, lookalikes: set[str]) -> str:
    parts: list[str] = []
    for part in pattern.split("/"):
        folders = [dirname(place) for place in lookalikes if basename(place) == part]
        exists = any(not parts or fnmatchcase(folder, "/".join(parts)) for folder in folders)
        parts.append(glob.escape(part) if exists else part)
    return "/".join(parts)
