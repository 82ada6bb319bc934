"""Find a name's definitions, and every other line that has it as a whole word."""

import re
from collections.abc import Collection
from functools import lru_cache

from indexer.common.errors import UsageError
from indexer.common.text import replace_surrogates
from indexer.parsing.names import is_owned_by, split_qualified_name
from indexer.protocol import DefinitionMatch, FindSymbol, LineMatch, SymbolPage
from indexer.routes.finder import find_routes
from indexer.search.grep import intersect, scan_files
from indexer.search.notices import add_scope_notice, missing_name_notice
from indexer.storage.catalog import DefinitionRow
from indexer.storage.gaps import add_notices, encoding_notice, skipped_code, skipped_files, skipped_notice
from indexer.storage.matches import MAX_PATTERN_CHARS, LineRef, MatchReader, file_order
from indexer.storage.records import Definition
from indexer.storage.scope import files_in_scope
from indexer.storage.snapshot import IndexSnapshot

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


def find_symbol(index: IndexSnapshot, request: FindSymbol) -> SymbolPage:
    if (routes := _find_route_definitions(index, request))["total"]:
        return routes
    *owners, name = parse_requested_name(request.name)
    candidates = intersect(
        files_in_scope(index, request.scope), index.keywords.files.may_contain(f" {name} ")
    )
    files = index.catalog.paths.keys() if candidates is None else candidates
    offsets = scan_files(index, {file: _name_pattern(name, _language(index, file)) for file in files})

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
        page["notice"] = missing_name_notice(index, name, request.scope)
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


def parse_requested_name(text: str) -> list[str]:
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


def _language(index: IndexSnapshot, file: int) -> str:
    return index.catalog.files[index.catalog.paths[file]].language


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
