"""`mc refs`: from a name or a line to a definition, and from there to the lines that use it."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from indexer import api
from indexer.common.errors import UsageError
from indexer.common.text import pluralize, replace_surrogates
from indexer.graph import reach
from indexer.graph.declarations import Declaration, identities
from indexer.graph.graph import Graph, current_graph, reference_to
from indexer.graph.reach import Reach, Step
from indexer.index import Index
from indexer.storage.matches import MAX_PATTERN_CHARS, LineRef, MatchReader, file_order
from indexer.storage.scope import paths_in_scope
from indexer.storage.spelling import did_you_mean

_PLACE = re.compile(r"(?P<path>.+?):(?P<line>\d{1,9})(:(?P<column>\d{1,9}))?")
_NAMED_FILES = 3


def find_references(index: Index, request: api.FindReferences) -> api.ReferencePage:
    graph = current_graph(index)
    index.facts.plan_backlog(graph.sources.has_facts)
    kept = (
        paths_in_scope(index, request.scope) if any(request.scope.paths) or request.scope.excludes else None
    )
    targets = _targets(index, graph, request)
    if request.near:
        near = paths_in_scope(index, api.Scope(paths=(request.near,)))
        defined_there = [target for target in targets if target.path in near]
        if defined_there:
            targets = defined_there
        else:
            kept = near
    found = _follow(graph, targets, request)
    steps = [step for step in found.steps if kept is None or step.reference.path in kept]
    writer = ReferenceWriter(index, request.columns)
    rows = writer.in_order(steps)
    page = api.ReferencePage(
        definitions=[writer.definition(target) for target in targets],
        references=[writer.reference(step) for step in rows[request.offset :][: request.limit]],
        total=len(rows),
    )
    notices = gaps(graph, found) if targets else [_why_no_definition(index, request.name)]
    if len(identities(targets)) > 1:
        places = ", ".join("{path}:{line}".format(**row) for row in page["definitions"][:_NAMED_FILES])
        notices.append(
            f"{len(targets):,} definitions have this name. Choose one by its place, such as {places}."
        )
    if notices:
        page["notice"] = " ".join(notices)
    return page


def gaps(graph: Graph, found: Reach) -> list[str]:
    """What an answer from the graph may lack."""
    notices = []
    if not found.complete:
        notices.append(f"Only the nearest {reach.MOST_FOLLOWED} symbols were followed further.")
    if unparsed := sorted(graph.sources.unparsed):
        notices.append(
            f"{pluralize(len(unparsed), 'file')} could not be parsed: {', '.join(unparsed[:_NAMED_FILES])}."
        )
    return notices


class ReferenceWriter:
    """Turns what the graph found into the rows of a result."""

    def __init__(self, index: Index, columns: bool = False) -> None:
        self._index = index
        self._reader = MatchReader(index)
        self._columns = columns

    def in_order(self, steps: Iterable[Step]) -> list[Step]:
        """One step for each line. The nearest come first, then the certain, then source before tests."""

        def order(step: Step) -> tuple[object, ...]:
            path, line, column, kind, certain = step.reference
            file = file_order(self._index, self._index.catalog.files[path].id)
            return step.depth, not certain, file, line, kind == "use", column

        lines: dict[tuple[str, int], Step] = {}
        for step in sorted(steps, key=order):
            lines.setdefault((step.reference.path, step.reference.line), step)
        return list(lines.values())

    def reference(self, step: Step) -> api.Reference:
        path, line, column, kind, certain = step.reference
        return {**self.match(path, line, column), "kind": kind, "certain": certain, "depth": step.depth}

    def definition(self, symbol: Declaration) -> api.DefinitionMatch:
        _, qualified, kind, start, end = symbol.definition
        return {
            **self.match(symbol.path, symbol.binding.line, symbol.binding.column),
            "symbol": qualified,
            "kind": kind,
            "start_line": self._line(symbol.path, start).number,
            "end_line": self._line(symbol.path, end).number,
        }

    def place(self, symbol: Declaration) -> api.Place:
        line = self._line(symbol.path, symbol.binding.line)
        place = api.Place(path=symbol.path, line=line.number, symbol=symbol.definition.qualified)
        if line.cell:
            place["cell"] = line.cell
        return place

    def match(self, path: str, line: int, column: int) -> api.Match:
        match = self._reader.match(self._line(path, line), offset=column - 1)
        if self._columns:
            match["column"] = column
        return match

    def _line(self, path: str, number: int) -> LineRef:
        """The graph counts a notebook's lines through all its code cells."""
        file = self._index.catalog.files[path]
        for cell, section in self._reader.sections(file.id).items():
            if section.language == file.language:
                if number <= len(section.lines):
                    return LineRef(file.id, cell, number)
                number -= len(section.lines)
        return LineRef(file.id, cell, len(section.lines))  # A broken definition can run past the last line.


def _follow(graph: Graph, targets: list[Declaration], request: api.FindReferences) -> Reach:
    if request.callees:
        return reach.callees(graph, targets, request.depth)
    found = reach.callers(graph, targets, request.depth)
    bases = [base for target in targets for base in graph.hierarchy.overridden(target) if base not in targets]
    found.steps.extend(Step(reference_to(base, certain=False), depth=1) for base in bases)
    return found


def _targets(index: Index, graph: Graph, request: api.FindReferences) -> list[Declaration]:
    text = replace_surrogates(request.name).strip()
    if not text or len(text) > MAX_PATTERN_CHARS:
        raise UsageError("Give a name or a place, such as Cart.total or shop/cart.py:12.")
    place = _PLACE.fullmatch(text)
    if place:
        path = _file_named(index, graph, place["path"], request.scope.folder)
        return _targets_at(graph, path, int(place["line"]), int(place["column"] or 0))
    *owners, name = _name_parts(text)
    named = [symbol for symbol in graph.sources.symbols_named(name) if _is_owned_by(symbol, owners)]
    if not named and name.isidentifier():
        return [field for field in graph.sources.fields_named(name) if _is_owned_by(field, owners)]
    # `Cart` is the class, not also its constructor.
    return [symbol for symbol in named if not graph.hierarchy.is_constructor(symbol)] or named


def _name_parts(text: str) -> list[str]:
    """The words of `Cart.total()`, `Cart::total`, `(*Cart).Total` and their like."""
    return [part.strip("(*&)") for part in re.split(r"::|->|[.#\\/:]", text.removesuffix("()"))]


def _is_owned_by(symbol: Declaration, owners: list[str]) -> bool:
    """Owners are types, and before them modules: a file, or a folder with or without its file."""
    *types, _ = symbol.definition.qualified.split(".")
    file = PurePosixPath(symbol.path)
    places = [file.with_suffix("").parts, file.parent.parts, (*file.with_suffix("").parts, file.suffix[1:])]
    wanted = [owner for owner in owners if owner not in ("", "crate")]
    return not wanted or any([*place, *types][-len(wanted) :] == wanted for place in places)


def _file_named(index: Index, graph: Graph, pattern: str, folder: str) -> str:
    paths = sorted(paths_in_scope(index, api.Scope(paths=(pattern,), folder=folder)))
    if not paths:
        raise UsageError(f"{pattern} is not an indexed file. `mc status {pattern}` says why.")
    if len(paths) > 1:
        raise UsageError(
            f"{pattern} names {len(paths):,} files, such as {paths[0]} and {paths[1]}. Give one."
        )
    file = index.catalog.files[paths[0]]
    if not graph.sources.has_facts(file.path):
        reason = file.skipped or f"references are not resolved in {file.language}"
        raise UsageError(f"{file.path} has no references: {reason}. `mc symbol NAME` lists every mention.")
    return file.path


def _targets_at(graph: Graph, path: str, line: int, column: int) -> list[Declaration]:
    """The definition that is used at the column, else the one that starts on the line or holds it."""
    uses = graph.uses_in(path, line, line)
    pointed = [use for use in uses if use.column <= column < use.column + len(use.expression.text.encode())]
    if used := [symbol for use in pointed for symbol, _ in graph.targets(path, use)]:
        return used
    around = graph.symbol_at(path, line)
    starting = [
        symbol for symbol in graph.symbols_in(path) if line in (symbol.binding.line, symbol.definition.start)
    ]
    if around and not around.is_function:
        starting += [field for field in graph.sources.fields_in(path) if field.binding.line == line]
    if starting:
        return [
            next((symbol for symbol in reversed(starting) if symbol.binding.column <= column), starting[0])
        ]
    if around:
        return [around]
    if used := [symbol for use in uses for symbol, certain in graph.targets(path, use) if certain]:
        return used[:1]
    raise UsageError(f"No definition holds line {line} of {path}. Give a definition's line, or its name.")


def _why_no_definition(index: Index, text: str) -> str:
    *owners, name = _name_parts(replace_surrogates(text).strip())
    rows = [row for row in index.catalog.definitions_named([name]) if row.definition.name == name]
    others = sorted({f"`{row.definition.qualified}`" for row in rows})
    if owners and others:
        return f"Nothing defines `{text}`. Did you mean {' or '.join(others[:_NAMED_FILES])}?"
    if others:
        return f"`{name}` is defined only in languages without references. `mc symbol` lists every mention."
    hint = did_you_mean(index, name) or "For a variable or a library's name, try `mc symbol`."
    return f"Nothing in the repository defines `{text}`. {hint}"
