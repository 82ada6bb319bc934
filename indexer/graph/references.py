"""`mc refs`: finds the definition that a name or a position means, and lists its references."""

import re
from collections.abc import Collection, Iterable, Iterator

from indexer import protocol
from indexer.common.errors import UsageError
from indexer.common.file_types import known_languages
from indexer.common.text import replace_surrogates
from indexer.graph.declarations import Declaration, symbol_keys
from indexer.graph.graph import MAX_TRAVERSED_SYMBOLS, Graph, Hop, Traversal, start_prefetch_and_get_graph
from indexer.graph.languages import LANGUAGE_RULES
from indexer.graph.mentions import find_mentions, unresolved_symbols
from indexer.graph.reference_finder import ReferenceSite
from indexer.parsing.names import is_owned_by, split_qualified_name
from indexer.storage.catalog import FileRow
from indexer.storage.gaps import add_notices, list_files, skipped_code, skipped_notice
from indexer.storage.matches import MAX_PATTERN_CHARS, LineRef, MatchReader, file_order
from indexer.storage.scope import paths_in_scope
from indexer.storage.snapshot import IndexSnapshot
from indexer.storage.spelling import did_you_mean

POSITION = re.compile(r"(?P<path>.+?):(?P<line>\d{1,9})(:(?P<column>\d{1,9}))?")
# A large file of these kinds is common, and seldom uses a name.
_DATA_LANGUAGES = {"text", "json", "xml", "yaml", "markdown", "css", "sql"}
_MAX_EXAMPLES = 3  # In a notice.


def find_references(index: IndexSnapshot, request: protocol.FindReferences) -> protocol.ReferencePage:
    graph = start_prefetch_and_get_graph(index)
    is_scoped = any(request.scope.paths) or request.scope.excludes
    listed_paths = paths_in_scope(index, request.scope) if is_scoped else None
    near = paths_in_scope(index, protocol.Scope(paths=(request.near,))) if request.near else None
    targets = find_targets(index, graph, request.name, request.scope.folder, near)
    if near is not None and not any(target.path in near for target in targets):
        targets = find_targets(index, graph, request.name, request.scope.folder)
        listed_paths = near
    traversal = _trace(index, graph, targets, request)
    rows = ResultBuilder(index, request.columns)
    hops = rows.sort_and_dedupe(
        hop for hop in traversal.hops if listed_paths is None or hop.site.path in listed_paths
    )
    page = protocol.ReferencePage(
        definitions=[rows.definition(target) for target in targets],
        references=[rows.reference(hop) for hop in hops[request.offset :][: request.limit]],
        total=len(hops),
    )
    if not targets:
        add_notices(page, explain_missing_definition(index, request.name))
    paths = [target.path for target in targets if request.callees or graph.store.is_supported(target.path)]
    add_notices(page, *gap_notices(index, graph, paths, traversal.complete))
    if len(symbol_keys(targets)) > 1:
        examples = ", ".join("{path}:{line}".format(**row) for row in page["definitions"][:_MAX_EXAMPLES])
        advice = f"Choose one by its location, such as {examples}."
        add_notices(page, f"{len(targets):,} definitions have this name. {advice}")
    return page


def gap_notices(
    index: IndexSnapshot, graph: Graph, paths: Collection[str], is_complete: bool
) -> Iterator[str]:
    """Say why the references to symbols in these files may be incomplete. No paths means any language."""
    if not is_complete:
        yield f"Only the nearest {MAX_TRAVERSED_SYMBOLS} symbols were followed further."
    yield list_files("{} could not be parsed", sorted(graph.store.crashed_parser))
    supported = set(filter(graph.store.is_supported, paths))
    catalog = index.catalog
    others = [catalog.files[path].id for path in filter(graph.store.exists, set(paths) - supported)]
    with_functions = {row.file for row in catalog.definitions_in(others) if row.definition.kind == "function"}
    untraced = sorted(catalog.paths[file] for file in with_functions)
    yield list_files("Callers and tests are not traced in the language of {}", untraced)
    families = {graph.store.rules(path).family for path in supported}
    languages = {name for name, rules in LANGUAGE_RULES.items() if rules.family in families or not families}
    languages |= known_languages() - LANGUAGE_RULES.keys() - _DATA_LANGUAGES
    yield skipped_notice(skipped_code(index, protocol.Scope(), languages.__contains__))


class ResultBuilder:
    """Converts the graph's symbols and reference sites to the rows of a result."""

    def __init__(self, index: IndexSnapshot, columns: bool = False) -> None:
        self.index = index
        self._reader = MatchReader(index)
        self._columns = columns

    def sort_and_dedupe(self, hops: Iterable[Hop]) -> list[Hop]:
        """Keep one hop for each line. Sort the nearest first, then the certain, then source before tests."""

        def order(hop: Hop) -> tuple[object, ...]:
            path, line, column, kind, certain = hop.site
            file = file_order(self.index, self.index.catalog.files[path].id)
            return hop.depth, not certain, file, line, kind == "use", column

        by_line: dict[tuple[str, int], Hop] = {}
        for hop in sorted(hops, key=order):
            by_line.setdefault((hop.site.path, hop.site.line), hop)
        return list(by_line.values())

    def references(self, sites: Iterable[ReferenceSite]) -> list[protocol.ReferenceMatch]:
        return [self.reference(hop) for hop in self.sort_and_dedupe(map(Hop, sites))]

    def reference(self, hop: Hop) -> protocol.ReferenceMatch:
        path, line, column, kind, certain = hop.site
        return {**self.match(path, line, column), "kind": kind, "certain": certain, "depth": hop.depth}

    def definition(self, symbol: Declaration) -> protocol.DefinitionMatch:
        _, qualified, kind, start, end = symbol.definition
        return {
            **self.match(symbol.path, *symbol.position),
            "symbol": qualified,
            "kind": kind,
            "start_line": self.locate_line(symbol.path, start).number,
            "end_line": self.locate_line(symbol.path, end).number,
        }

    def location(self, symbol: Declaration) -> protocol.SymbolLocation:
        line = self.locate_line(symbol.path, symbol.binding.line)
        location = protocol.SymbolLocation(
            path=symbol.path, line=line.number, symbol=symbol.definition.qualified
        )
        if line.cell:
            location["cell"] = line.cell
        return location

    def match(self, path: str, line: int, column: int) -> protocol.LineMatch:
        match = self._reader.match(self.locate_line(path, line), offset=column - 1)
        if self._columns:
            match["column"] = column
        return match

    def locate_line(self, path: str, number: int) -> LineRef:
        """Convert a line number to a cell and line. The graph numbers a notebook's code cells as one text."""
        file = self.index.catalog.files[path]
        for cell, section in self._reader.sections(file.id).items():
            if section.language == file.language:
                if number <= len(section.lines):
                    return LineRef(file.id, cell, number)
                number -= len(section.lines)
        return LineRef(file.id, cell, len(section.lines))  # A broken definition can run past the last line.


def _trace(
    index: IndexSnapshot, graph: Graph, targets: list[Declaration], request: protocol.FindReferences
) -> Traversal:
    resolved = [target for target in targets if graph.store.is_supported(target.path)]
    if request.callees:
        return graph.trace_callees(resolved, request.depth)
    traversal = graph.trace_callers(resolved, request.depth)
    traversal.hops.extend(map(Hop, find_mentions(index, graph, targets)))
    bases = [
        base for item in resolved for base in graph.hierarchy.base_methods_of(item) if base not in targets
    ]
    traversal.hops.extend(Hop(ReferenceSite.at_definition(base, certain=False)) for base in bases)
    return traversal


def find_targets(
    index: IndexSnapshot, graph: Graph, text: str, folder: str = "", within: Collection[str] | None = None
) -> list[Declaration]:
    """Return the symbols that a name or a position means. A name is only looked for in the paths `within`."""
    text = replace_surrogates(text).strip()
    if not text or len(text) > MAX_PATTERN_CHARS:
        raise UsageError("Give a name or a location, such as Cart.total or shop/cart.py:12.")
    if position := POSITION.fullmatch(text):
        file = _resolve_path(index, position["path"], folder)
        line = int(position["line"])
        if graph.store.is_supported(file.path):
            found = _targets_at(graph, file.path, line, int(position["column"] or 0))
        else:
            rows = [
                row
                for row in index.catalog.definitions_in([file.id])
                if row.definition.start <= line <= row.definition.end
            ]
            found = unresolved_symbols(index, graph.store, rows)[-1:]
        if not found:
            raise UsageError(
                f"No definition contains line {line} of {file.path}. Give a definition's line, or its name."
            )
        return found
    owners, name = split_target(text)

    def is_meant(symbol: Declaration) -> bool:
        is_within = within is None or symbol.path in within
        return is_within and is_owned_by(owners, symbol.definition.qualified, symbol.path)

    named = list(filter(is_meant, graph.store.symbols_named(name)))
    if not named and name.isidentifier():
        named = list(filter(is_meant, graph.store.fields_named(name)))
    # `Cart` means the class, and not also its constructor.
    named = [symbol for symbol in named if not graph.hierarchy.is_constructor(symbol)] or named
    rows = [row for row in index.catalog.definitions_named([name]) if row.definition.name == name]
    return named + list(filter(is_meant, unresolved_symbols(index, graph.store, rows)))


def split_target(text: str) -> tuple[list[str], str]:
    """Return a target's owners and name. Here a path can be an owner too, as in `shop/cart.py:total`."""
    *owners, name = split_qualified_name(
        text if text.endswith((":", "]")) else re.sub(r"[/:]", ".", text)
    ) or [""]
    return owners, name


def _resolve_path(index: IndexSnapshot, pattern: str, folder: str) -> FileRow:
    paths = sorted(paths_in_scope(index, protocol.Scope(paths=(pattern,), folder=folder)))
    if not paths:
        raise UsageError(f"{pattern} is not an indexed file. `mc status {pattern}` says why.")
    if len(paths) > 1:
        raise UsageError(
            f"{pattern} names {len(paths):,} files, such as {paths[0]} and {paths[1]}. Give one."
        )
    file = index.catalog.files[paths[0]]
    if file.skipped:
        raise UsageError(
            f"{file.path} has no references: {file.skipped}. `mc symbol NAME` lists every mention."
        )
    return file


def _targets_at(graph: Graph, path: str, line: int, column: int) -> list[Declaration]:
    """Return the symbol that is used at the column, else the one that starts on the line or contains it."""
    uses = graph.uses_in(path, line, line)
    at_column = [use for use in uses if 0 <= column - use.column < len(use.expression.text.encode())]
    if used := [symbol for use in at_column for symbol, _ in graph.resolve(path, use)]:
        return used
    enclosing = graph.symbol_at(path, line)
    starting = [item for item in graph.symbols_in(path) if line in (item.binding.line, item.definition.start)]
    if enclosing and not enclosing.is_function:
        starting += [field for field in graph.store.fields_in(path) if field.binding.line == line]
    if starting:
        before_column = [symbol for symbol in starting if symbol.binding.column <= column]
        return before_column[-1:] or starting[:1]
    if enclosing:
        return [enclosing]
    return [symbol for use in uses for symbol, certain in graph.resolve(path, use) if certain][:1]


def explain_missing_definition(index: IndexSnapshot, text: str) -> str:
    owners, name = split_target(replace_surrogates(text).strip())
    rows = [row for row in index.catalog.definitions_named([name]) if row.definition.name == name]
    others = sorted({f"`{row.definition.qualified}`" for row in rows})
    if owners and others:
        return f"Nothing defines `{text}`. Did you mean {' or '.join(others[:_MAX_EXAMPLES])}?"
    hint = did_you_mean(index, name) or "For a variable or a library's name, try `mc symbol`."
    return f"Nothing in the repository defines `{text}`. {hint}"
