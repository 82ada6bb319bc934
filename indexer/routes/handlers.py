"""Locate the code that a route names as its handler."""

import re
from functools import partial
from os.path import commonprefix
from typing import NamedTuple

from indexer.common.file_types import detect_role
from indexer.graph.languages import LANGUAGE_RULES
from indexer.parsing.names import split_qualified_name
from indexer.routes.declarations import Reference, conventions, stems
from indexer.routes.table import text_of
from indexer.storage.records import Definition
from indexer.storage.snapshot import IndexSnapshot


class Location(NamedTuple):
    """A handler, or the declaration of a route."""

    path: str
    definition: Definition


def find_handler(index: IndexSnapshot, reference: Reference, origin: str, method: str) -> Location | None:
    """Find the function that a reference in the file `origin` names, or else its class or its file."""

    def closeness(path: str) -> tuple[bool, tuple[int, bool], int, int]:
        is_local = path == origin and not reference.module and len(reference.parts) == 1
        return is_local, reference.affinity(path), len(commonprefix([path, origin])), -len(path)

    owner, name = ("", *reference.parts)[-2:]
    find = partial(_definitions, index, reference, origin)
    is_controller = owner.endswith("_controller")  # Rails derives the class from this name.
    classes = (
        find(owner.title().replace("_", "") if is_controller else owner)
        if is_controller or owner[:1].isupper()
        else []
    )
    found = find(name)
    if classes or is_controller:
        found = [item for item in found if _is_member(item.definition, owner)] or classes
    if found:
        return _method_for(index, max(found, key=lambda item: closeness(item.path)), method)
    module = re.compile(re.escape(re.sub(r"^\W+", "/", f"/{reference.module}")) + r"(/index)?(\.\w+)?$")
    files = [path for path in index.catalog.files if module.search(f"/{path}")] if reference.module else []
    return find_export(index, max(files, key=closeness), method, name) if files else None


def find_export(index: IndexSnapshot, path: str, method: str, title: str) -> Location:
    """Return the export of a file that serves a method. Failing that, it is the whole file."""
    text = text_of(index, path)
    names = [method, *conventions()["exports"]["GET" if method == "GET" else "other"]]
    matches = (re.search(rf"^export\b[^=(\n]*\b{name}\b", text, re.M) for name in names)
    line = next((text.count("\n", 0, match.start()) + 1 for match in matches if match), 0)
    first_line = text.count("\n", 0, len(text) - len(text.lstrip())) + 1
    rest = Definition(title, title, "route", line or first_line, text.rstrip().count("\n") + 1)
    return Location(path, next((item for item in _definitions_in(index, path) if item.start == line), rest))


def _definitions(index: IndexSnapshot, reference: Reference, origin: str, name: str) -> list[Location]:
    """Return the definitions of a name that a reference may mean."""
    rows = index.catalog.definitions_named([name])
    return [
        Location(path, definition)
        for path, definition in ((index.catalog.paths[row.file], row.definition) for row in rows)
        if definition.name == name and detect_role(path) not in ("test", "docs")
        if reference.may_be_in(path) and _family(index, path) == _family(index, origin)
    ]


def _family(index: IndexSnapshot, path: str) -> str:
    rules = LANGUAGE_RULES.get(index.catalog.files[path].language)
    return rules.family if rules else ""


def _is_member(definition: Definition, owner: str) -> bool:
    return stems("".join(split_qualified_name(definition.qualified)[-2:-1])) == stems(owner)


def _method_for(index: IndexSnapshot, handler: Location, method: str) -> Location:
    """A view class may have a member for each HTTP method, or one for all."""
    names = [f"{handler.definition.qualified}.{name}" for name in (method.lower(), "__invoke")]
    members = (item for item in _definitions_in(index, handler.path) if item.qualified in names)
    return Location(handler.path, next(members, handler.definition))


def _definitions_in(index: IndexSnapshot, path: str) -> list[Definition]:
    return [row.definition for row in index.catalog.definitions_in([index.catalog.files[path].id])]
