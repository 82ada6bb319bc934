"""Find packages, files and definitions among the installed packages, without an index."""

import os
import re
from contextlib import suppress
from pathlib import Path

from indexer.common.globs import matching_paths
from indexer.common.paths import real_path
from indexer.common.source_names import DEPENDENCIES
from indexer.parsing.names import split_qualified_name
from indexer.search.scanning import read_texts
from indexer.sources.dependencies.packages import DEV_DISTANCE, Package, canonical_name, indexable_files
from indexer.sources.types import DependencyDefinition, SourceFile

_INSTALL_FOLDER = re.compile(r".*(?:^|/)(?:(?:site|dist)-packages|node_modules)/")
_MAX_READ_BYTES = 40_000_000
_MAX_DEFINITIONS = 3
_MAX_DEFINITION_PREFIX_CHARS = 120
_DEFINITION_PREFIX = re.compile(
    r"""
    [ \t]* (?: (?:export|default|declare|abstract|async|unsafe|pub(?:\(\w+\))?) [ ] )*
      (?: def | class | function\*? | interface | type | struct | enum | trait | fn | func (?:[ ]\([^()]*\))? ) [ ]
    | export [ ] (?:declare [ ])? const [ ]
    | (?:module\.)? exports\.
    """,
    re.VERBOSE,
)


def source_file(package: Package, path: str) -> SourceFile:
    return SourceFile(DEPENDENCIES, package.prefix + path, package.folder / path, package.title)


def to_result_path(root: Path, packages: list[Package], path: str) -> str:
    """Convert an installed file's path, even one from another machine, to the form that results show."""
    file = real_path(root / path)
    if containing := [package for package in packages if file.is_relative_to(package.folder)]:
        package = max(containing, key=lambda package: len(package.folder.parts))
        return os.path.normpath(package.prefix + str(file.relative_to(package.folder)))
    return os.path.normpath(_INSTALL_FOLDER.sub("", path))


def find_file(root: Path, packages: list[Package], path: str) -> SourceFile | None:
    """Find any file of a package, indexed or not, unless it is behind a symlink."""
    path = to_result_path(root, packages, path)
    for package in packages:
        may_contain = path.startswith(package.prefix) if package.files is None else path in package.files
        if may_contain:
            found = source_file(package, path.removeprefix(package.prefix))
            if os.path.isfile(found.file) and real_path(found.file) == found.file:
                return found
    return None


def packages_named(packages: list[Package], name: str) -> list[Package]:
    """Return the packages that a name such as `PyYAML`, `gin` or `debug@2.6.9` refers to."""
    wanted = canonical_name(name)
    exact = [item for item in packages if canonical_name(item.name) == wanted or item.prefix == f"{name}/"]
    return exact or [item for item in packages if not item.files and wanted in item.aliases]


def packages_at(packages: list[Package], path: str) -> list[Package]:
    """Return the packages that contain a path or glob, or that it contains, as `@babel` does `@babel/core`."""
    top, _, _ = path.partition("/")
    return [
        package
        for package in packages
        if (package.prefix and (path.startswith(package.prefix) or package.prefix.startswith(f"{path}/")))
        or any(file == top or file.startswith(f"{top}/") for file in package.files or ())
    ]


def matches_any_pattern(package: Package, patterns: list[str]) -> bool:
    """Return whether any pattern names the package, or matches the end of a path in it."""
    if any(packages_named([package], pattern) for pattern in patterns):
        return True
    paths = [f"/{package.prefix}{file.path}" for file in indexable_files(package)]
    return any(matching_paths(paths, f"*/{pattern}") for pattern in patterns)


def scan_for_definitions(packages: list[Package], qualified_name: str) -> list[DependencyDefinition]:
    """Find one definition in each of the nearest packages that has one, by the keywords before the name."""
    parts = split_qualified_name(qualified_name)
    if not parts:
        return []
    name = re.compile(rf"{re.escape(parts[-1])}\b")
    found: list[DependencyDefinition] = []
    remaining_bytes = _MAX_READ_BYTES
    for package in packages:
        if package.distance > DEV_DISTANCE or len(found) == _MAX_DEFINITIONS:
            break
        files = [file for file in indexable_files(package) if not file.path.endswith(".md")]
        size = sum(file.size for file in files)
        if size > remaining_bytes:
            continue
        remaining_bytes -= size
        paths = sorted((file.path for file in files), key=lambda path: path.count("/"))
        with suppress(OSError):  # Only a hint, so an unreadable package may be missed.
            for path, text in read_texts(package.folder, paths):
                if line := _definition_line(text, name):
                    found.append(DependencyDefinition(source_file(package, path), line))
                    break
    return found


def _definition_line(text: str, name: re.Pattern[str]) -> int | None:
    for match in name.finditer(text):
        before = text[max(match.start() - _MAX_DEFINITION_PREFIX_CHARS, 0) : match.start()]
        if _DEFINITION_PREFIX.fullmatch(before.rpartition("\n")[2]):
            return text.count("\n", 0, match.start()) + 1
    return None
