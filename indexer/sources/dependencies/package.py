"""An installed package, and how far it stands from the project."""

import json
import os
import re
import tomllib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from indexer.common.errors import raise_if_transient
from indexer.common.lenient_json import LenientJson
from indexer.common.text import decode

# Distances. One that the project requires has 0, what that requires has 1, and so on.
FOR_DEVELOPMENT = 1000
UNRELATED = 2000


@dataclass(frozen=True)
class Package:
    ecosystem: str
    name: str
    version: str
    folder: Path  # With no link in it.
    prefix: str  # Before a path within the folder, this gives the path that is shown.
    home: Path  # It exists while the package is installed.
    requires: tuple[str, ...] = ()
    files: tuple[str, ...] | None = None  # Given where packages share a folder, as Python's do.
    distance: int = UNRELATED

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}".strip()

    @property
    def aliases(self) -> set[str]:
        """What people call it: its name, and the names by which it is imported."""
        modules = {path.partition("/")[0].removesuffix(".py") for path in self.files or ()}
        unscoped = self.name.removeprefix("@types/")
        if self.ecosystem == "go":
            unscoped = os.path.basename(re.sub(r"[/.]v\d+$", "", self.name))
        return {canonical(name) for name in (self.name, unscoped, *modules)}


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def with_distances(
    packages: Collection[Package], direct: Iterable[str], for_development: Iterable[str] = ()
) -> list[Package]:
    """What only a tool for development requires stays unrelated: a linter brings hundreds of packages."""
    distances = dict.fromkeys(for_development, FOR_DEVELOPMENT)
    reached: set[str] = set()
    level = set(direct)
    distance = 0
    while level:
        distances |= dict.fromkeys(level, distance)
        reached |= level
        level = {name for package in packages if package.name in level for name in package.requires} - reached
        distance += 1
    return [replace(package, distance=distances.get(package.name, UNRELATED)) for package in packages]


def named(root: Path, listed: Iterable[str], name: str) -> list[Path]:
    """The root's file of this name, even if it is ignored or missing, then the listed ones, outermost first."""
    inner = [path for path in listed if path.endswith(f"/{name}") and "node_modules/" not in path]
    return [root / path for path in (name, *sorted(inner, key=lambda path: (path.count("/"), path)))]


def read_text(file: Path) -> str:
    """Empty for a file that is missing or cannot be read."""
    try:
        data = file.read_bytes() if file.is_file() else b""
    except OSError as error:
        raise_if_transient(error, file)
        return ""
    return data.decode().replace("\r\n", "\n") if data.isascii() else decode(data).text


def read_table(file: Path) -> LenientJson:
    """A JSON or TOML file. One that is half written reads as empty."""
    try:
        return LenientJson((json.loads if file.suffix == ".json" else tomllib.loads)(read_text(file)))
    except (ValueError, RecursionError):
        return LenientJson()
