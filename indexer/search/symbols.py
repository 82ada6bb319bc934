"""A name's definitions, and every other line that holds it as a whole word."""

import re
from collections.abc import Collection
from functools import lru_cache

from indexer.api import DefinitionMatch, FindSymbol, Match, SymbolPage
from indexer.common.errors import UsageError
from indexer.common.text import replace_surrogates
from indexer.index import Index
from indexer.search.grep import both
from indexer.search.notices import missing_name_notice
from indexer.storage.matches import MAX_PATTERN_CHARS, LineRef, MatchReader, file_order, scan
from indexer.storage.scope import add_scope_notice, files_in_scope
from indexer.store.catalog import DefinitionRow
from indexer.store.records import Definition

# What names may hold besides letters, digits and `_`. In PHP or a shell, `$` only marks a use of a name.
_NAME_MARKS = {
    **dict.fromkeys(["javascript", "typescript", "tsx", "vue", "astro", "java"], "$"),
    **dict.fromkeys(["clojure", "commonlisp", "elisp", "fennel", "racket", "scheme"], "-?!*"),
    **dict.fromkeys(["css", "scss"], "-"),
}
# What a name may only end with, as in `save!`, `go'` and `clicks$`.
_NAME_ENDINGS = {"ruby": "[?!](?!=)", "elixir": "[?!](?!=)", "haskell": "'", "svelte": r"\$"}


def find_symbol(index: Index, request: FindSymbol) -> SymbolPage:
    *owners, name = re.split(r"::|->|[.#\\]", replace_surrogates(request.name).strip().removesuffix("()"))
    if not name or len(request.name) > MAX_PATTERN_CHARS:
        raise UsageError("Give a name, such as parse_config or Cart.total.")
    narrowed = both(files_in_scope(index, request.scope), index.keywords.files.may_hold(f" {name} "))
    files = index.catalog.paths.keys() if narrowed is None else narrowed
    mentions = scan(index, {file: _whole_word(name, _language(index, file)) for file in files})
    defining = _defining_lines(index, name, files, mentions)
    suffix = "." + ".".join([*owners, name])
    # An owner may also be a module, which is no part of a qualified name.
    wanted = [line for line in defining if f".{defining[line].qualified}".endswith(suffix)] or list(defining)
    wanted.sort(key=lambda line: (defining[line].kind == "extension", file_order(index, line.file), line))
    uses = [line for line in mentions if line not in defining]
    reader = MatchReader(index, request.columns)
    lines = (wanted + uses)[request.offset :][: request.limit]
    shown = {line: reader.match(line, mentions.get(line, 0)) for line in lines}
    page = SymbolPage(
        definitions=[_as_definition(shown[line], defining[line]) for line in shown if line in defining],
        uses=[shown[line] for line in shown if line not in defining],
        total_definitions=len(wanted),
        total_uses=len(uses),
        total=len(wanted) + len(uses),
    )
    if not page["total"]:
        page["notice"] = missing_name_notice(index, name, request.scope)
    add_scope_notice(index, request.scope, page)
    return page


def _language(index: Index, file: int) -> str:
    return index.catalog.files[index.catalog.paths[file]].language


@lru_cache(maxsize=100)
def _whole_word(name: str, language: str) -> re.Pattern[str]:
    literal = re.escape(name)
    letter = rf"[\w{re.escape(_NAME_MARKS.get(language, ''))}]"
    follower = f"{letter}|{_NAME_ENDINGS[language]}" if language in _NAME_ENDINGS else letter
    return re.compile(rf"{literal}(?<!{letter}{literal})(?!{follower})")  # A leading literal scans fast.


def _defining_lines(
    index: Index, name: str, files: Collection[int], mentions: Collection[LineRef]
) -> dict[LineRef, Definition]:
    return {
        _line_with_name(row, mentions): row.definition
        for row in index.catalog.definitions_named([name])
        if row.definition.name == name and row.definition.kind != "heading" and row.file in files
    }


def _line_with_name(row: DefinitionRow, mentions: Collection[LineRef]) -> LineRef:
    """The line that names a definition, which can open with annotations."""
    numbers = range(row.definition.start, row.definition.end + 1)
    lines = [LineRef(row.file, row.cell, number) for number in numbers]
    return next((line for line in lines if line in mentions), lines[0])


def _as_definition(match: Match, definition: Definition) -> DefinitionMatch:
    return {
        **match,
        "symbol": definition.qualified,
        "kind": definition.kind,
        "start_line": definition.start,
        "end_line": definition.end,
    }
