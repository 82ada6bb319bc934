"""Applies `.mcignore` files, which have the syntax of `.gitignore`, to paths that need not exist."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from indexer.common.errors import raise_if_transient
from indexer.common.folders import main_checkouts
from indexer.common.globs import expand_braces
from indexer.common.paths import find_work_tree
from indexer.common.text import decode, split_lines

MCIGNORE = ".mcignore"
MCIGNORED_REASON = "a `.mcignore` rule excludes it"

_MAX_EXPANSIONS = 900  # Of a rule's braces.
_RULE = re.compile(r"(?P<negated>!?)(?P<glob>(?:\\.|[^\\])+?)(?P<folders_only>/?) *")


class _Rule(NamedTuple):
    pattern: re.Pattern[str]
    offset: int | None  # Where the pattern starts in an absolute path. None if it matches a name.
    folders_only: bool
    excludes: bool


def mcignored(
    root: Path, paths: Iterable[str], is_folder: bool = False, former: Mapping[str, bytes] = {}
) -> set[str]:
    """Return the paths that a `.mcignore` in the git work tree excludes, even one above the root.

    In a linked worktree, so does one in the main checkout, which may not be committed.
    `former` gives the content of `.mcignore` files that are no longer on disk, by folder.
    """
    paths = list(paths)
    checkouts = (root, *main_checkouts(root))
    return {path for checkout in checkouts for path in _excluded(checkout, paths, is_folder, former)}


def _excluded(root: Path, paths: Collection[str], is_folder: bool, former: Mapping[str, bytes]) -> set[str]:
    top = str(find_work_tree(root))
    former = {os.path.normpath(root / folder): data for folder, data in former.items()}

    @cache
    def rules_in(folder: str) -> list[_Rule] | None:
        """Return the rules for a folder's entries, strongest first, or None if the folder is excluded."""
        is_top = len(folder) <= len(top)
        if not is_top and is_excluded(folder, True):
            return None
        inherited = None if is_top else rules_in(os.path.dirname(folder))
        return _parse(folder, former.get(folder) or _read(folder)) + (inherited or [])

    def is_excluded(path: str, is_folder: bool) -> bool:
        folder, _, name = path.rpartition("/")
        rules = rules_in(folder)
        for pattern, offset, folders_only, excludes in rules or ():
            if (is_folder or not folders_only) and pattern.match(name if offset is None else path[offset:]):
                return excludes
        return rules is None

    absolute = {path: os.path.normpath(f"{root}/{path}") for path in paths}
    return {path for path, full in absolute.items() if full != top and is_excluded(full, is_folder)}


def _read(folder: str) -> bytes:
    file = f"{folder}/{MCIGNORE}"
    try:
        return Path(file).read_bytes() if os.access(file, os.F_OK) and Path(file).is_file() else b""
    except OSError as error:
        raise_if_transient(error, file)
        return b""


def _parse(folder: str, data: bytes) -> list[_Rule]:
    rules = []
    for line in reversed(split_lines(decode(data).text)):
        if not line.startswith("#") and (rule := _RULE.fullmatch(line)):
            from wcmatch import glob  # Slow to import, and most repositories have no rules.

            flags = glob.GLOBSTAR | glob.DOTGLOB | glob.CASE
            text = rule["glob"].removeprefix("/")
            patterns, _ = glob.translate([text, *islice(expand_braces(text), _MAX_EXPANSIONS)], flags=flags)
            offset = len(folder) + 1 if "/" in rule["glob"] else None
            pattern = re.compile("|".join(patterns) or "(?!)")
            rules.append(_Rule(pattern, offset, bool(rule["folders_only"]), not rule["negated"]))
    return rules
