"""Where a name is defined, with all the lines that belong to each definition."""

import os
import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from indexer.api import Definitions, FindDefinitions, Scope
from indexer.common.errors import UsageError
from indexer.common.passages import Pointer
from indexer.common.paths import MAX_FILE_BYTES
from indexer.common.text import split_lines
from indexer.index import Index
from indexer.search.document import preamble_start
from indexer.storage.matches import MAX_PATTERN_CHARS, file_order
from indexer.storage.scope import files_in_scope
from indexer.storage.spelling import did_you_mean
from indexer.store.records import Definition

_MOST_FILES = 30  # That are read for one name.
_MOST_OFFERED = 12


class _Section(NamedTuple):
    """One file or notebook cell."""

    path: str
    cell: int
    lines: list[str]
    definitions: Sequence[Definition]


def find_definitions(index: Index, request: FindDefinitions) -> Definitions:
    """The definitions in the request's file or folder, or failing that, anywhere."""
    parts = name_parts(request.name)
    if not parts or len(request.name) > MAX_PATTERN_CHARS:
        raise UsageError("Give a name, such as parse_config or Cart.total.")
    if len(parts) > 1 and parts[0] in ("self", "this", index.root.name):  # The root may be a Go package.
        del parts[0]
    if os.path.isfile(index.root / request.path):
        sections = _parsed(index, request.path)
        found = _in_sections(sections, parts) or _under_heading(sections, request.name)
    else:
        sections = []
        found = definitions_of(index, parts, files_in_scope(index, Scope(paths=(request.path,))))
    if found:
        return Definitions(definitions=found)
    missing = f"`{request.name}` is not defined in {request.path or 'any indexed file'}."
    elsewhere = definitions_of(index, parts) if request.path else []
    if elsewhere:
        return Definitions(definitions=elsewhere, notice=f"{missing} It is defined elsewhere.")
    hint = _offer_from(sections, parts) or _offer_from_index(index, parts)
    return Definitions(definitions=[], notice=f"{missing} {hint or 'Try grep or search_code.'}")


def name_parts(name: str) -> list[str]:
    """`Cart` and `total` for `Cart.total`, `Cart::total()`, `Cart#total` or Go's `(*Cart).total`."""
    parts = (part.strip("(*) ") for part in re.split(r"::|->|[.#\\]", name))
    return [part for part in parts if part]


def definitions_of(index: Index, parts: list[str], files: set[int] | None = None) -> list[Pointer]:
    """The definitions of a name among the indexed files, those in source first."""
    rows = [
        row
        for row in index.catalog.definitions_named(parts[-1:])
        if (files is None or row.file in files)
        and _is_named(row.definition, index.catalog.paths[row.file], parts)
    ]
    holders = sorted({row.file for row in rows}, key=lambda file: file_order(index, file))
    sections = [section for file in holders[:_MOST_FILES] for section in _indexed(index, file)]
    unread = set(holders[_MOST_FILES:])
    others = [
        _pointer(index.catalog.paths[row.file], row.cell, row.definition)
        for row in rows
        if row.file in unread
    ]
    return _in_sections(sections, parts) + others


def _is_named(definition: Definition, path: str, parts: list[str]) -> bool:
    """An owner may also be the definition's module or package, as in `json.loads`."""
    if definition.kind == "heading" or definition.name != parts[-1]:
        return False
    owners = [*re.split(r"[/.]", path), *definition.qualified.split(".")[:-1]]
    remaining = iter(owners)
    return all(owner in remaining for owner in parts[:-1])


def _in_sections(sections: list[_Section], parts: list[str]) -> list[Pointer]:
    """A block that only adds to a type, such as Rust's `impl`, comes after the type itself."""
    named = [
        (section, item)
        for section in sections
        for item in section.definitions
        if _is_named(item, section.path, parts)
    ]
    named.sort(key=lambda pair: pair[1].kind == "extension")
    pointers: list[Pointer] = []
    for section, item in named:
        whole = _pointer(section.path, section.cell, _with_preamble(section, item))
        if not any(
            _contains(outer, whole) for outer in pointers[-_MOST_OFFERED:]
        ):  # A class has its constructor.
            pointers.append(whole)
    return pointers


def _contains(outer: Pointer, inner: Pointer) -> bool:
    is_same_page = outer["path"] == inner["path"] and outer.get("cell") == inner.get("cell")
    return (
        is_same_page and outer["start_line"] <= inner["start_line"] <= inner["end_line"] <= outer["end_line"]
    )


def _under_heading(sections: list[_Section], title: str) -> list[Pointer]:
    wanted = title.strip("# ").casefold()
    return [
        _pointer(section.path, section.cell, item)
        for section in sections
        for item in section.definitions
        if item.kind == "heading" and item.name.casefold() == wanted
    ]


def _with_preamble(section: _Section, definition: Definition) -> Definition:
    earlier = [item for item in section.definitions if item.start < definition.start]
    floor = max((item.end if item.end < definition.start else item.start for item in earlier), default=0)
    return definition._replace(start=preamble_start(section.lines, definition.start, floor))


def _pointer(path: str, cell: int, definition: Definition) -> Pointer:
    pointer = Pointer(
        path=path, start_line=definition.start, end_line=definition.end, symbol=definition.qualified
    )
    if cell:
        pointer["cell"] = cell
    return pointer


def _indexed(index: Index, file: int) -> Iterator[_Section]:
    rows = index.catalog.definitions_in([file])
    for cell, section in index.catalog.sections(file).items():
        definitions = [row.definition for row in rows if row.cell == cell]
        yield _Section(index.catalog.paths[file], cell, section.lines, definitions)


def _parsed(index: Index, path: str) -> list[_Section]:
    """A file that is ignored, or too large to index, is parsed now."""
    file = index.catalog.files.get(path)
    if file and not file.skipped:
        return list(_indexed(index, file.id))
    (parsed,) = index.workers.parse(index.job._replace(max_size=MAX_FILE_BYTES), {path: ""})
    return [_Section(path, item.cell, split_lines(item.text), item.definitions) for item in parsed.sections]


def _offer_from(sections: list[_Section], parts: list[str]) -> str:
    """The nearest names in one file, or failing that, its first ones."""
    defined = [item for section in sections for item in section.definitions]
    near = get_close_matches(parts[-1].casefold(), {item.name.casefold() for item in defined})
    nearest = [item.qualified for name in near for item in defined if item.name.casefold() == name]
    if nearest:
        return f"Did you mean {_in_backticks(nearest, ' or ')}?"
    outermost = [item.qualified for item in sorted(defined, key=lambda item: item.qualified.count("."))]
    return f"It defines {_in_backticks(outermost, ', ')}." if defined else ""


def _offer_from_index(index: Index, parts: list[str]) -> str:
    """The same name under other owners, or the nearest names."""
    namesakes = [pointer["symbol"] for pointer in definitions_of(index, parts[-1:])]
    return (
        f"Did you mean {_in_backticks(namesakes, ' or ')}?" if namesakes else did_you_mean(index, parts[-1])
    )


def _in_backticks(names: list[str], separator: str) -> str:
    distinct = list(dict.fromkeys(names))
    listed = separator.join(f"`{name}`" for name in distinct[:_MOST_OFFERED])
    return f"{listed} and more" if len(distinct) > _MOST_OFFERED else listed
