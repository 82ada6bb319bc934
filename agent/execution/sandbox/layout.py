"""What a sandboxed command may do with each path. Both backends enforce the same rules."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path


class Access(Enum):
    HIDDEN = "hidden"
    READ = "read"
    WRITE = "write"  # A folder with this rule of its own cannot itself be moved or deleted.


@dataclass(frozen=True)
class Layout:
    """A rule holds for all below its path, down to the next rule. A path that is under no rule is hidden."""

    rules: dict[Path, Access] = field(default_factory=dict)  # By real path.
    links: dict[Path, Path] = field(default_factory=dict)  # Other names of readable paths, such as /bin.

    def granting(self, access: Access, paths: Iterable[Path]) -> "Layout":
        return replace(self, rules=self.rules | dict.fromkeys(paths, access))

    def read_only(self) -> "Layout":
        return self.granting(
            Access.READ, [path for path, access in self.rules.items() if access is Access.WRITE]
        )

    def writing_only(self, places: Iterable[Path], root: Path) -> "Layout":
        """Of what can be written in the root, only these real paths stay so."""
        kept = [place for place in places if self.access_to(place) is Access.WRITE]
        lost = [
            path
            for path, access in self.rules.items()
            if access is Access.WRITE
            and path.is_relative_to(root)
            and not any(map(path.is_relative_to, kept))
        ]
        return self.granting(Access.READ, lost).granting(Access.WRITE, kept)

    def access_to(self, path: Path) -> Access:
        """The access to a real path."""
        return next(
            (self.rules[place] for place in (path, *path.parents) if place in self.rules), Access.HIDDEN
        )

    def in_order(self) -> list[tuple[Path, Access]]:
        """The rules that make a difference now, each after those above it."""
        return [
            (path, access)
            for path, access in sorted(self.rules.items())
            if os.path.exists(path) and (access is Access.WRITE or access is not self._inherited_by(path))
        ]

    def _inherited_by(self, path: Path) -> Access:
        return self.access_to(path.parent) if path.parents else Access.HIDDEN
