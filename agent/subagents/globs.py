"""Globs of which it can be decided whether two share a path, even one that does not exist yet."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import PurePosixPath
from typing import TypeVar

from agent.errors import ToolError
from agent.workspace.files import Files
from indexer.common.paths import to_nfc

Item = TypeVar("Item")
# Any number of items is None: `*` among the characters of a name, and `**` among the names of a path.
Name = tuple[str | None, ...]

_ANY_CHARACTER = ""
_WILDCARDS = {"*": None, "?": _ANY_CHARACTER}


@dataclass(frozen=True)
class Glob:
    text: str  # As the model wrote it.
    base: str  # The real path that comes before the first wildcard. Empty for the root.
    names: tuple[Name | None, ...]
    is_folder: bool  # It means `base` and all below it.
    file_name: str  # For fnmatch, which rules out most files of a large tree far sooner.

    @classmethod
    def read(cls, text: str, files: Files) -> "Glob":
        """Brackets are plain characters, as in the folder `[id]`."""
        parts = text.split("/")
        plain = list(takewhile(lambda part: _WILDCARDS.keys().isdisjoint(part), parts))
        wild = [part for part in parts[len(plain) :] if part not in ("", ".")]
        if not text or ".." in wild or text.startswith("!"):
            raise ToolError(
                f"{text!r} is not a path to edit. Give a file, a folder, or a glob such as web/*.js."
            )
        base = files.resolve("/".join([*plain, ""] if wild else plain), writing=True)
        base = "" if base == "." else base
        if wild[-1:] == ["*"] or (wild and text.endswith("/")):
            wild.append("**")
        is_folder = set(wild) <= {"*", "**"} and "**" in wild and wild.count("*") <= 1
        if not wild:
            is_folder = text.endswith("/") or os.path.isdir(files.root / base)
        may_become_folder = not (wild or os.path.lexists(files.root / base) or PurePosixPath(base).suffix)
        below = ["**"] if is_folder or may_become_folder else wild
        file_name = to_nfc(below[-1]).replace("[", "[[]") if below else "*"
        return cls(text, base, (*_plain_names(base), *map(_wild_name, below)), is_folder, file_name)

    def matches(self, path: str) -> bool:
        has_the_name = fnmatchcase(to_nfc(os.path.basename(path)), self.file_name)
        return has_the_name and _share_a_path(self.names, _plain_names(path), str)

    def overlaps(self, other: "Glob") -> bool:
        """Whether some path matches both. Case does not count, as on macOS it would be the same file."""
        return _share_a_path(self.names, other.names, str.casefold)

    def reaches_into(self, folder: str) -> bool:
        return _share_a_path(self.names, (*_plain_names(folder), None), str.casefold)


def _plain_names(path: str) -> list[Name]:
    return [tuple(name) for name in PurePosixPath(to_nfc(path)).parts]


def _wild_name(part: str) -> Name | None:
    return None if part == "**" else tuple(_WILDCARDS.get(letter, letter) for letter in to_nfc(part))


def _share_a_path(
    one: Sequence[Name | None], other: Sequence[Name | None], fold: Callable[[str], str]
) -> bool:
    def share_a_character(first: str, second: str) -> bool:
        return _ANY_CHARACTER in (first, second) or fold(first) == fold(second)

    return _meet(one, other, lambda first, second: _meet(first, second, share_a_character))


def _meet(
    one: Sequence[Item | None], other: Sequence[Item | None], agree: Callable[[Item, Item], bool]
) -> bool:
    """Whether some sequence fits both patterns. This walks the pairs of positions that a common start can reach."""
    seen = set()
    to_visit = [(0, 0)]
    while to_visit:
        here, there = to_visit.pop()
        if (here, there) in seen or here > len(one) or there > len(other):
            continue
        seen.add((here, there))
        pair = [*one[here : here + 1], *other[there : there + 1]]
        match pair:
            case []:
                return True
            case _ if None in pair:  # It ends here, or takes in the other's next item.
                to_visit += [(here + 1, there), (here, there + 1)]
            case [first, second] if first is not None and second is not None and agree(first, second):
                to_visit.append((here + 1, there + 1))
    return False
