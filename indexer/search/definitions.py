"""Find the full line range of each definition of a name, with its decorators and doc comment."""

import os
from collections.abc import Iterator
from difflib import get_close_matches

from indexer.common.paths import MAX_FILE_BYTES
from indexer.common.text import split_lines
from indexer.parsing.names import is_owned_by
from indexer.protocol import DefinitionList, FindDefinitions, Pointer, Scope
from indexer.search.document import Document, is_within, pointer_to, preamble_start
from indexer.search.symbols import parse_requested_name
from indexer.storage.matches import file_order
from indexer.storage.records import Definition, ParsedFile, ParsedSection
from indexer.storage.scope import files_in_scope
from indexer.storage.snapshot import IndexSnapshot
from indexer.storage.spelling import did_you_mean

_MAX_FILES_READ = 30  # Definitions in further files come without their preamble.
_MAX_NESTING_LOOKBACK = 12
_MAX_SUGGESTIONS = 12


def find_definitions(index: IndexSnapshot, request: FindDefinitions) -> DefinitionList:
    """Look in the request's file or folder first, and then everywhere."""
    parts = parse_requested_name(request.name)
    if len(parts) > 1 and parts[0] in ("self", "this", index.root.name):  # The root may be a Go package.
        del parts[0]
    if os.path.isfile(index.root / request.path):
        documents = _load_file(index, request.path)
        found = _find_in_documents(documents, parts) or _find_heading(documents, request.name)
    else:
        documents = []
        found = find_indexed_definitions(index, parts, files_in_scope(index, Scope(paths=(request.path,))))
    if found:
        return DefinitionList(definitions=found)
    missing = f"`{request.name}` is not defined in {request.path or 'any indexed file'}."
    if request.path and (elsewhere := find_indexed_definitions(index, parts)):
        return DefinitionList(definitions=elsewhere, notice=f"{missing} It is defined elsewhere.")
    hint = _suggest_from_file(documents, parts[-1]) or _suggest_from_index(index, parts[-1])
    return DefinitionList(definitions=[], notice=f"{missing} {hint or 'Try grep or search_code.'}")


def find_indexed_definitions(
    index: IndexSnapshot, parts: list[str], scope: set[int] | None = None
) -> list[Pointer]:
    """Return the definitions of a split qualified name, those in source files first."""
    paths = index.catalog.paths
    rows = [
        row
        for row in index.catalog.definitions_named(parts[-1:])
        if (scope is None or row.file in scope) and _has_name(row.definition, paths[row.file], parts)
    ]
    files = sorted({row.file for row in rows}, key=lambda file: file_order(index, file))
    documents = [document for file in files[:_MAX_FILES_READ] for document in _load_indexed(index, file)]
    unread = set(files[_MAX_FILES_READ:])
    others = [pointer_to(paths[row.file], row.cell, row.definition) for row in rows if row.file in unread]
    return _find_in_documents(documents, parts) + others


def parse_from_disk(index: IndexSnapshot, path: str) -> ParsedFile:
    """Parse a file now, even if it is ignored or too large to index."""
    (parsed,) = index.workers.parse(index.parse_options._replace(max_size=MAX_FILE_BYTES), {path: ""})
    return parsed


def to_document(path: str, section: ParsedSection) -> Document:
    return Document(path, section.cell, section.language, split_lines(section.text), section.definitions)


def _load_file(index: IndexSnapshot, path: str) -> list[Document]:
    file = index.catalog.files.get(path)
    if file and not file.skipped:
        return list(_load_indexed(index, file.id))
    return [to_document(path, section) for section in parse_from_disk(index, path).sections]


def _load_indexed(index: IndexSnapshot, file: int) -> Iterator[Document]:
    rows = index.catalog.definitions_in([file])
    for cell, section in index.catalog.sections(file).items():
        definitions = [row.definition for row in rows if row.cell == cell]
        yield Document(index.catalog.paths[file], cell, section.language, section.lines, definitions)


def _has_name(definition: Definition, path: str, parts: list[str]) -> bool:
    *owners, name = parts
    if definition.kind == "heading" or definition.name != name:
        return False
    return is_owned_by(owners, definition.qualified, path, allow_gaps=True)


def _find_in_documents(documents: list[Document], parts: list[str]) -> list[Pointer]:
    named = [
        (document, definition)
        for document in documents
        for definition in document.definitions
        if _has_name(definition, document.path, parts)
    ]
    named.sort(key=lambda pair: pair[1].kind == "extension")  # Rust's `impl` comes after the type itself.
    pointers: list[Pointer] = []
    for document, definition in named:
        pointer = pointer_to(document.path, document.cell, _with_preamble(document, definition))
        # A class already includes a constructor of the same name.
        if not any(is_within(pointer, outer) for outer in pointers[-_MAX_NESTING_LOOKBACK:]):
            pointers.append(pointer)
    return pointers


def _find_heading(documents: list[Document], title: str) -> list[Pointer]:
    wanted = title.strip("# ").casefold()
    return [
        pointer_to(document.path, document.cell, definition)
        for document in documents
        for definition in document.definitions
        if definition.kind == "heading" and definition.name.casefold() == wanted
    ]


def _with_preamble(document: Document, definition: Definition) -> Definition:
    earlier = [item for item in document.definitions if item.start < definition.start]
    stop_line = max((item.end if item.end < definition.start else item.start for item in earlier), default=0)
    return definition._replace(start=preamble_start(document.lines, definition.start, stop_line))


def _suggest_from_file(documents: list[Document], name: str) -> str:
    """Suggest the file's most similar names, or else list its outermost ones."""
    defined = [item for document in documents for item in document.definitions]
    closest = get_close_matches(name.casefold(), {item.name.casefold() for item in defined})
    if similar := [item.qualified for close in closest for item in defined if item.name.casefold() == close]:
        return f"Did you mean {_format_names(similar, ' or ')}?"
    outermost = [item.qualified for item in sorted(defined, key=lambda item: item.qualified.count("."))]
    return f"It defines {_format_names(outermost, ', ')}." if defined else ""


def _suggest_from_index(index: IndexSnapshot, name: str) -> str:
    """Suggest the same name under other owners, or else similar names."""
    if same_name := [pointer["symbol"] for pointer in find_indexed_definitions(index, [name])]:
        return f"Did you mean {_format_names(same_name, ' or ')}?"
    return did_you_mean(index, name)


def _format_names(names: list[str], separator: str) -> str:
    distinct = list(dict.fromkeys(names))
    listed = separator.join(f"`{name}`" for name in distinct[:_MAX_SUGGESTIONS])
    return f"{listed} and more" if len(distinct) > _MAX_SUGGESTIONS else listed
