"""Find a name's definitions among the installed packages, without an index."""

import re
from contextlib import suppress

from indexer.parsing.names import split_qualified_name
from indexer.search.scanning import read_texts
from indexer.sources.dependencies.packages import DEV_DISTANCE, Package, indexable_files
from indexer.sources.types import DependencyDefinition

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
                    found.append(DependencyDefinition(package.source_file(path), line))
                    break
    return found


def _definition_line(text: str, name: re.Pattern[str]) -> int | None:
    for match in name.finditer(text):
        before = text[max(match.start() - _MAX_DEFINITION_PREFIX_CHARS, 0) : match.start()]
        if _DEFINITION_PREFIX.fullmatch(before.rpartition("\n")[2]):
            return text.count("\n", 0, match.start()) + 1
    return None
