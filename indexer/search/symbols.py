"""Look up a name: the lines that have it as a whole word, or the full range of each of its definitions."""

import os
import re
from collections.abc import Collection
from difflib import get_close_matches
from functools import lru_cache

from indexer.common.errors import UsageError
from indexer.common.paths import MAX_FILE_BYTES
from indexer.common.text import replace_surrogates
from indexer.parsing.names import is_owned_by, split_qualified_name
from indexer.protocol import (
    DefinitionList,
    DefinitionMatch,
    FindDefinitions,
    FindSymbol,
    LineMatch,
    Pointer,
    Scope,
    SymbolPage,
)
from indexer.routes.finder import find_routes
from indexer.search.document import Document, document_loader, is_within, pointer_to, preamble_start
from indexer.search.grep import intersect, scan_files
from indexer.search.notices import add_scope_notice
from indexer.storage.catalog import DefinitionRow
from indexer.storage.gaps import add_notices, encoding_notice, skipped_code, skipped_files, skipped_notice
from indexer.storage.matches import MAX_PATTERN_CHARS, LineRef, MatchReader, file_order
from indexer.storage.records import Definition, ParsedFile
from indexer.storage.scope import files_in_scope
from indexer.storage.snapshot import IndexSnapshot
from indexer.storage.spelling import did_you_mean

# Characters that a name may contain besides `\w`. In PHP or a shell, `$` is not part of the name.
_EXTRA_NAME_CHARS = {
    **dict.fromkeys(["javascript", "typescript", "tsx", "vue", "astro", "java"], "$"),
    **dict.fromkeys(["clojure", "commonlisp", "elisp", "fennel", "racket", "scheme"], "-?!*"),
    **dict.fromkeys(["css", "scss"], "-"),
}
# Patterns that may only end a name, as in `save!`, `go'` and `clicks$`.
_NAME_SUFFIXES = {"ruby": "[?!](?!=)", "elixir": "[?!](?!=)", "haskell": "'", "svelte": r"\$"}
# A large file of these kinds is common, and seldom has a use of a name.
_DATA_LANGUAGES = {"text", "json", "csv", "tsv", "xml", "yaml", "markdown"}
_MAX_FILES_READ = 30  # Definitions in further files come without their preamble.
_MAX_NESTING_LOOKBACK = 12
_MAX_SUGGESTIONS = 12


def find_symbol(index: IndexSnapshot, request: FindSymbol) -> SymbolPage:
    if (routes := _find_route_definitions(index, request))["total"]:
        return routes
    *owners, name = _parse_name(request.name)
    candidates = intersect(
        files_in_scope(index, request.scope), index.keywords.files.may_contain(f" {name} ")
    )
    files = index.catalog.paths.keys() if candidates is None else candidates
    rows = (index.catalog.files[index.catalog.paths[file]] for file in files)
    offsets = scan_files(index, {row.id: _name_pattern(name, row.language) for row in rows})

    definitions = {
        _line_with_name(row, offsets): row.definition
        for row in index.catalog.definitions_named([name])
        if row.definition.name == name and row.definition.kind != "heading" and row.file in files
    }
    owned = _filter_by_owners(index, definitions, owners)
    defining = owned or list(definitions)  # In `cart.total`, `cart` may be a variable.
    defining.sort(
        key=lambda line: (definitions[line].kind == "extension", file_order(index, line.file), line)
    )
    uses = [line for line in offsets if line not in definitions]

    reader = MatchReader(index, request.columns)
    lines = (defining + uses)[request.offset :][: request.limit]
    matches = {line: reader.match(line, offsets.get(line, 0)) for line in lines}
    page = SymbolPage(
        definitions=[
            _as_definition(matches[line], definitions[line]) for line in lines if line in definitions
        ],
        uses=[matches[line] for line in lines if line not in definitions],
        total_definitions=len(defining),
        total_uses=len(uses),
        total=len(defining) + len(uses),
    )
    skipped = skipped_code(index, request.scope, lambda language: language not in _DATA_LANGUAGES)
    if skipped:
        page["skipped"] = skipped
    if not page["total"]:
        where = " that matches the filters" if any(request.scope.paths) or request.scope.excludes else ""
        hint = did_you_mean(index, name) or "This lookup is case-sensitive; a search is not."
        page["notice"] = f"`{name}` is in no indexed file{where}. {hint}"
        if skipped := skipped_files(index, request.scope):
            page["total_skipped"] = len(skipped)
    add_notices(page, skipped_notice(skipped))
    if len(definitions) > 1 and not owned:
        add_notices(page, f"No `{name}` is defined in `{'.'.join(owners)}`, so all of that name are listed.")
    if not name.isascii():
        add_notices(page, encoding_notice(index, request.scope))
    add_scope_notice(index, request.scope, page)
    return page


def _find_route_definitions(index: IndexSnapshot, request: FindSymbol) -> SymbolPage:
    """A URL is defined by its handler and its route."""
    routes = [(index.catalog.files[path].id, item) for path, item in find_routes(index, request.name)]
    scope = files_in_scope(index, request.scope) if routes else None
    reader = MatchReader(index, request.columns)
    found = [
        _as_definition(reader.match(LineRef(file, 0, definition.start), 0), definition)
        for file, definition in routes
        if scope is None or file in scope
    ]
    page = found[request.offset :][: request.limit]
    return SymbolPage(definitions=page, uses=[], total_definitions=len(found), total_uses=0, total=len(found))


def _parse_name(text: str) -> list[str]:
    """Split a request's qualified name, or raise `UsageError`."""
    parts = split_qualified_name(replace_surrogates(text))
    if not parts or len(text) > MAX_PATTERN_CHARS:
        raise UsageError("Give a name, such as parse_config or Cart.total.")
    return parts


def _filter_by_owners(
    index: IndexSnapshot, definitions: dict[LineRef, Definition], owners: list[str]
) -> list[LineRef]:
    """Keep the definitions that match the owners best."""
    paths = index.catalog.paths
    for allow_gaps in (False, True):
        owned = [
            line
            for line, definition in definitions.items()
            if is_owned_by(owners, definition.qualified, paths[line.file], allow_gaps)
        ]
        if owned:
            return owned
    return []


@lru_cache(maxsize=100)
def _name_pattern(name: str, language: str) -> re.Pattern[str]:
    """Match the whole name, by the language's rules. The literal comes first, which scans faster."""
    literal = re.escape(name)
    name_char = rf"[\w{re.escape(_EXTRA_NAME_CHARS.get(language, ''))}]"
    continuation = f"{name_char}|{_NAME_SUFFIXES[language]}" if language in _NAME_SUFFIXES else name_char
    return re.compile(rf"{literal}(?<!{name_char}{literal})(?!{continuation})")


def _line_with_name(row: DefinitionRow, matching_lines: Collection[LineRef]) -> LineRef:
    """Return the line that names a definition. Annotations may come before it."""
    numbers = range(row.definition.start, row.definition.end + 1)
    lines = [LineRef(row.file, row.cell, number) for number in numbers]
    return next((line for line in lines if line in matching_lines), lines[0])


def _as_definition(match: LineMatch, definition: Definition) -> DefinitionMatch:
    return {
        **match,
        "symbol": definition.qualified,
        "kind": definition.kind,
        "start_line": definition.start,
        "end_line": definition.end,
    }


# Whole definitions, with their decorators and doc comments


def find_definitions(index: IndexSnapshot, request: FindDefinitions) -> DefinitionList:
    """Look in the request's file or folder first, and then everywhere."""
    parts = _parse_name(request.name)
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
    hint = _suggest_names(index, documents, parts[-1]) or "Try grep or search_code."
    return DefinitionList(definitions=[], notice=f"{missing} {hint}")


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
    load = index.cached(document_loader)
    documents = [document for file in files[:_MAX_FILES_READ] for document in load(file).values()]
    unread = set(files[_MAX_FILES_READ:])
    return _find_in_documents(documents, parts) + [
        pointer_to(paths[file], cell, definition.start, definition.end, definition.qualified)
        for _, file, cell, definition in rows
        if file in unread
    ]


def parse_from_disk(index: IndexSnapshot, path: str) -> ParsedFile:
    """Parse a file now, even if it is ignored or too large to index."""
    (parsed,) = index.workers.parse(index.parse_options._replace(max_size=MAX_FILE_BYTES), {path: ""})
    return parsed


def _load_file(index: IndexSnapshot, path: str) -> list[Document]:
    file = index.catalog.files.get(path)
    if file and not file.skipped:
        return list(index.cached(document_loader)(file.id).values())
    return [Document.from_parsed(path, section) for section in parse_from_disk(index, path).sections]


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
        _, qualified, _, start, end = definition
        earlier = (item for item in document.definitions if item.start < start)
        stop_line = max((item.end if item.end < start else item.start for item in earlier), default=0)
        start = preamble_start(document.lines, start, stop_line)
        pointer = pointer_to(document.path, document.cell, start, end, qualified)
        # A class already includes a constructor of the same name.
        if not any(is_within(pointer, outer) for outer in pointers[-_MAX_NESTING_LOOKBACK:]):
            pointers.append(pointer)
    return pointers


def _find_heading(documents: list[Document], title: str) -> list[Pointer]:
    wanted = title.strip("# ").casefold()
    return [
        pointer_to(document.path, document.cell, definition.start, definition.end, definition.qualified)
        for document in documents
        for definition in document.definitions
        if definition.kind == "heading" and definition.name.casefold() == wanted
    ]


def _suggest_names(index: IndexSnapshot, documents: list[Document], name: str) -> str:
    """Suggest a file's similar or outermost names. Without any, suggest other owners or similar indexed names."""
    defined = [item for document in documents for item in document.definitions]
    if defined:
        closest = get_close_matches(name.casefold(), {item.name.casefold() for item in defined})
        similar = [item.qualified for close in closest for item in defined if item.name.casefold() == close]
    else:
        similar = [pointer["symbol"] for pointer in find_indexed_definitions(index, [name])]
    if similar:
        return f"Did you mean {_format_names(similar, ' or ')}?"
    outermost = sorted((item.qualified for item in defined), key=lambda qualified: qualified.count("."))
    return f"It defines {_format_names(outermost, ', ')}." if defined else did_you_mean(index, name)


def _format_names(names: list[str], separator: str) -> str:
    distinct = list(dict.fromkeys(names))
    listed = separator.join(f"`{name}`" for name in distinct[:_MAX_SUGGESTIONS])
    return f"{listed} and more" if len(distinct) > _MAX_SUGGESTIONS else listed
