"""Which files each subagent may change.

Two subagents must not share a path, even one that does not exist yet. Glob libraries only match a pattern
against a path, so `PathPattern` implements the test of whether two patterns overlap.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import combinations, islice, product, takewhile
from pathlib import PurePosixPath
from typing import TypeVar

from agent.errors import ToolError
from agent.execution.sandbox.sandbox import Sandbox
from agent.workspace.files import Files
from indexer.common.globs import expand_braces
from indexer.common.paths import is_within, parents, to_nfc
from indexer.files.tree import WorkingTree

Item = TypeVar("Item")
# A pattern is a sequence of segments, and a segment is a sequence of characters.
# In both, None matches any number of items: it is `**` in a pattern, and `*` in a segment.
Segment = tuple[str | None, ...]

_ANY_CHARACTER = ""
_WILDCARDS = {"*": None, "?": _ANY_CHARACTER}
_MAX_PATTERNS = 50
_MAX_MOUNTS = 200  # For files, and again for build folders. Each mount slows the start of a command.
_NEVER_MOUNTED = ("__pycache__", ".git", ".hg", ".svn", ".jj")


@dataclass(frozen=True)
class PathPattern:
    """A file, a folder or a glob. Brackets are literal, as in the folder `[id]`."""

    text: str  # As the model wrote it.
    base: str  # The resolved path before the first wildcard. Empty for the root.
    segments: tuple[Segment | None, ...]
    is_folder: bool  # It matches `base` and everything below it.
    name_filter: str  # An fnmatch pattern for the file name, which rejects most paths cheaply.

    @classmethod
    def parse(cls, text: str, files: Files) -> "PathPattern":
        parts = text.split("/")
        literal = list(takewhile(lambda part: _WILDCARDS.keys().isdisjoint(part), parts))
        rest = [part for part in parts[len(literal) :] if part not in ("", ".")]
        if not text or ".." in rest or text.startswith("!"):
            raise ToolError(
                f"{text!r} is not a path to edit. Give a file, a folder, or a glob such as web/*.js."
            )
        base = files.resolve("/".join([*literal, ""] if rest else literal), writing=True)
        base = "" if base == "." else base
        if rest[-1:] == ["*"] or (rest and text.endswith("/")):
            rest.append("**")
        is_folder = set(rest) <= {"*", "**"} and "**" in rest and rest.count("*") <= 1
        if not rest:
            is_folder = text.endswith("/") or os.path.isdir(files.root / base)
        may_become_folder = not (rest or os.path.lexists(files.root / base) or PurePosixPath(base).suffix)
        below = ["**"] if is_folder or may_become_folder else rest
        name_filter = to_nfc(below[-1]).replace("[", "[[]") if below else "*"
        return cls(text, base, (*_literal_segments(base), *map(_glob_segment, below)), is_folder, name_filter)

    def matches(self, path: str) -> bool:
        name_matches = fnmatchcase(to_nfc(os.path.basename(path)), self.name_filter)
        return name_matches and _patterns_overlap(self.segments, _literal_segments(path), str)

    def overlaps(self, other: "PathPattern") -> bool:
        """Return whether some path matches both patterns. Case is ignored, as it is on macOS."""
        return _patterns_overlap(self.segments, other.segments, str.casefold)

    def overlaps_folder(self, folder: str) -> bool:
        return _patterns_overlap(self.segments, (*_literal_segments(folder), None), str.casefold)


class PathOwners(dict[str, list[PathPattern]]):
    """The patterns of each subagent, by name. No path has two owners."""

    @classmethod
    def parse(cls, paths: dict[str, list[str]], files: Files) -> "PathOwners":
        owners = cls()
        for name, texts in paths.items():
            expanded = (option for text in texts for option in expand_braces(text.strip()))
            owners[name] = [PathPattern.parse(text, files) for text in islice(expanded, _MAX_PATTERNS + 1)]
            if len(owners[name]) > _MAX_PATTERNS:
                raise ToolError(f"{name} has over {_MAX_PATTERNS} paths. Give whole folders.")
        for one, other in combinations(owners, 2):
            for first, second in product(owners[one], owners[other]):
                if first.overlaps(second):
                    raise ToolError(
                        f"The paths overlap: a file could be in both {first.text} ({one}) and {second.text} "
                        f"({other}). No helper was started. Give each file to one helper."
                    )
        return owners

    def owner_of(self, path: str) -> str | None:
        return next((name for name in self if any(pattern.matches(path) for pattern in self[name])), None)

    def describe(self, name: str) -> str:
        return ", ".join(pattern.text for pattern in self[name]) or "no files"


@dataclass(frozen=True)
class OwnedPaths:
    """The `WriteRestriction` of one subagent, which the executor enforces for its edits and commands."""

    name: str
    owners: PathOwners
    tree: WorkingTree

    def check_writable(self, path: str) -> None:
        owner = self.owners.owner_of(path)
        if owner != self.name:
            advice = (
                f"It belongs to {owner}: use send_message." if owner else "Say in your report what it needs."
            )
            raise ToolError(f"{path} is outside your paths ({self.owners.describe(self.name)}). {advice}")

    def restrict_sandbox(self, sandbox: Sandbox) -> Sandbox:
        return sandbox.restricted_to(self.tree, self._writable_mounts)

    def _writable_mounts(self) -> list[str]:
        """Return the paths to mount as writable. A sandbox has no globs, so this may allow less than they do."""
        patterns = self.owners[self.name]
        for pattern in patterns:
            folder = self.tree.root / pattern.base
            # A command may have replaced a parent with a symlink.
            if pattern.is_folder and os.path.realpath(folder) == str(folder):
                with suppress(OSError):
                    folder.mkdir(parents=True, exist_ok=True)
        fully_owned = {pattern.base for pattern in patterns if self._covers_its_base(pattern)}
        globs = [pattern for pattern in patterns if pattern.base not in fully_owned]
        files = (
            path
            for path in sorted(self.tree.files if globs else ())
            if any(is_within(path, [glob.base]) and glob.matches(path) for glob in globs)
        )
        mounts = {*fully_owned, *islice(files, _MAX_MOUNTS), *self._build_folders()[:_MAX_MOUNTS]}
        # A path inside a writable folder needs no mount of its own, which would prevent renaming it.
        return [path for path in mounts if fully_owned.isdisjoint(parents(path))]

    def _covers_its_base(self, pattern: PathPattern) -> bool:
        """Return whether a pattern matches its base path, and everything that is now below it."""
        is_recursive = pattern.segments[-1:] == (None,)
        is_folder = os.path.isdir(self.tree.root / pattern.base)
        return pattern.matches(pattern.base) and (is_recursive or not is_folder)

    def _build_folders(self) -> list[str]:
        """Return the ignored folders that no other subagent owns, outermost first. Builds and tests write there."""
        others = [
            pattern for name, patterns in self.owners.items() if name != self.name for pattern in patterns
        ]
        ignored = self.tree.entries() - self.tree.files - set(self.tree.folders)
        return [
            path
            for path in sorted(ignored, key=lambda path: (path.count("/"), path))
            if os.path.basename(path) not in _NEVER_MOUNTED
            and os.path.isdir(self.tree.root / path)
            and not any(pattern.overlaps_folder(path) for pattern in others)
        ]


def _literal_segments(path: str) -> list[Segment]:
    return [tuple(name) for name in PurePosixPath(to_nfc(path)).parts]


def _glob_segment(part: str) -> Segment | None:
    return None if part == "**" else tuple(_WILDCARDS.get(letter, letter) for letter in to_nfc(part))


def _patterns_overlap(
    one: Sequence[Segment | None], other: Sequence[Segment | None], normalize: Callable[[str], str]
) -> bool:
    def characters_overlap(first: str, second: str) -> bool:
        return _ANY_CHARACTER in (first, second) or normalize(first) == normalize(second)

    return _sequences_overlap(
        one, other, lambda first, second: _sequences_overlap(first, second, characters_overlap)
    )


def _sequences_overlap(
    one: Sequence[Item | None], other: Sequence[Item | None], items_overlap: Callable[[Item, Item], bool]
) -> bool:
    """Return whether some sequence matches both, by a search over the pairs of positions in them."""
    seen = set()
    stack = [(0, 0)]
    while stack:
        left, right = stack.pop()
        if (left, right) in seen or left > len(one) or right > len(other):
            continue
        seen.add((left, right))
        pair = [*one[left : left + 1], *other[right : right + 1]]
        match pair:
            case []:
                return True
            case _ if None in pair:  # The wildcard either ends here, or consumes the other side's next item.
                stack += [(left + 1, right), (left, right + 1)]
            case [first, second] if first is not None and second is not None and items_overlap(first, second):
                stack.append((left + 1, right + 1))
    return False
