"""Which dependency defines a name. This only reads, so it can be asked before the source is ever used."""

import re

from indexer.sources.dependencies.contents import files_of
from indexer.sources.dependencies.package import FOR_DEVELOPMENT, Package
from indexer.sources.dependencies.places import place_in
from indexer.sources.dependencies.scanning import texts
from indexer.sources.types import Lead

_MOST_READ = 40_000_000  # Bytes.
_MOST_LEADS = 3
_DEFINES = re.compile(
    r"""
    [ \t]* (?: (?:export|default|declare|abstract|async|unsafe|pub(?:\(\w+\))?) [ ] )*
      (?: def | class | function\*? | interface | type | struct | enum | trait | fn | func (?:[ ]\([^()]*\))? ) [ ]
    | export [ ] (?:declare [ ])? const [ ]
    | (?:module\.)? exports\.
    """,
    re.VERBOSE,
)
_LONGEST_OPENING = 120


def find_definers(packages: list[Package], name: str) -> list[Lead]:
    """A definition in each of the nearest packages that have one, as far as a line's form can tell."""
    *_, word = "", *re.findall(r"\w+", name)
    if not word:
        return []
    pattern = re.compile(rf"{word}\b")
    leads: list[Lead] = []
    room = _MOST_READ
    for package in packages:
        if package.distance > FOR_DEVELOPMENT or len(leads) == _MOST_LEADS:
            break
        files = [file for file in files_of(package) if not file.path.endswith(".md")]
        size = sum(file.size for file in files)
        if size > room:
            continue
        room -= size
        paths = sorted((file.path for file in files), key=lambda path: path.count("/"))
        for path, text in texts(str(package.folder), paths):
            if line := _defining_line(text, pattern):
                leads.append(Lead(place_in(package, path), line))
                break
    return leads


def _defining_line(text: str, name: re.Pattern[str]) -> int:
    """0 if there is none."""
    for found in name.finditer(text):
        before = text[max(found.start() - _LONGEST_OPENING, 0) : found.start()]
        if _DEFINES.fullmatch(before.rpartition("\n")[2]):
            return text.count("\n", 0, found.start()) + 1
    return 0
