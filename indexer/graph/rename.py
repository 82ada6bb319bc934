"""Plans a rename: the edits that are certain, and the lines that keep the old name and may need one too."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import filterfalse
from posixpath import basename, dirname

from indexer import protocol
from indexer.common.errors import UsageError
from indexer.common.file_types import detect_role
from indexer.graph.declarations import Declaration, Referent, Unresolved, only_declarations, symbol_keys
from indexer.graph.facts import FILE_SCOPE, Member, Use
from indexer.graph.graph import Graph, Hop, start_prefetch_and_get_graph
from indexer.graph.mentions import find_mentions, find_word
from indexer.graph.reference_finder import ReferenceSite
from indexer.graph.references import (
    POSITION,
    ResultBuilder,
    explain_missing_definition,
    find_targets,
    gap_notices,
)
from indexer.graph.rename_checks import check_conflicts, check_new_name, check_renamable
from indexer.graph.spellings import respell
from indexer.storage.gaps import add_notices
from indexer.storage.scope import paths_in_scope
from indexer.storage.snapshot import IndexSnapshot

Place = tuple[str, int, int]  # A path, a line and a column in bytes.

_MAX_CANDIDATES = 10
# How a name may be written: as Svelte's store, Ruby's symbol or Vue's tag.
_WRITTEN_FORMS = ("{name}", "${name}", ":{name}", "{kebab}")


def plan_rename(index: IndexSnapshot, request: protocol.PlanRename) -> protocol.RenamePlan:
    graph = start_prefetch_and_get_graph(index)
    new_name = request.new_name.strip()
    symbols = _choose_symbols(index, graph, request)
    symbol = symbols[0]
    check_renamable(graph, symbols, index.facts.source(symbol.path).text.split("\n"))
    check_new_name(graph, symbol, new_name)
    renamer = _Renamer(index, graph, symbols, new_name)
    check_conflicts(graph, symbols, [(path, use) for (path, _, _), use in renamer.uses.items()], new_name)
    plan = protocol.RenamePlan(
        symbol=symbol.definition.qualified, lines=list(renamer.lines()), uncertain=renamer.uncertain()
    )
    add_notices(plan, *gap_notices(index, graph, [symbol.path], is_complete=True))
    has_external_base = any(map(graph.hierarchy.has_external_base, symbols))
    if symbol.is_function and (has_external_base or not renamer.uses):
        add_notices(plan, "If a library or a framework calls it by its old name, rename it back.")
    if basename(symbol.path).partition(".")[0] == symbol.name:
        add_notices(plan, f"{symbol.path} keeps its name.")
    return plan


def _choose_symbols(index: IndexSnapshot, graph: Graph, request: protocol.PlanRename) -> list[Declaration]:
    """Return the symbol that a request means, and then all that must have the same name."""
    within = paths_in_scope(index, protocol.Scope(paths=(request.path,))) if request.path else None
    targets = find_targets(index, graph, request.name, within=within)
    if position := POSITION.fullmatch(request.name.strip()):
        # To `find_references`, any line of a function means that function. Here it may mean a local variable.
        targets = [item for item in targets if _is_named_at(item, position)]
    if not targets:
        reason = f"`{request.name}` is not defined {f'in {request.path}' if request.path else 'there'}."
        if not (request.path or position):
            reason = explain_missing_definition(index, request.name)
        raise UsageError(f"{reason} To rename a local variable or a parameter, use edit_file.")
    first = targets[0]
    related = _related_symbols(graph, first) if graph.store.is_supported(first.path) else []
    if not symbol_keys(targets) <= symbol_keys([first, *related]):
        places = [f"{item.definition.qualified} ({item.path}:{item.binding.line})" for item in targets]
        found = f"{len(targets):,} definitions have this name: {', '.join(places[:_MAX_CANDIDATES])}."
        raise UsageError(f"{found} Give path, or file:line as the name.")
    if not related:
        raise UsageError(
            f"No reference to a name in {first.path} is certain. Edit what find_references lists."
        )
    return related


def _is_named_at(symbol: Declaration, position: re.Match[str]) -> bool:
    line, column = symbol.position
    offset = int(position["column"] or column) - column
    return line == int(position["line"]) and 0 <= offset < len(symbol.name.encode())


def _related_symbols(graph: Graph, symbol: Declaration) -> list[Declaration]:
    """Return a symbol with its overloads, overrides, bases and constructors, and theirs in turn."""
    related = [symbol]
    for item in related:
        found = graph.hierarchy.base_methods_of(item) + graph.hierarchy.overriding_methods_of([item])
        found += _redeclarations(graph, item)
        related += [
            other for other in dict.fromkeys(map(graph.store.as_symbol, found)) if other not in related
        ]
    return related


def _redeclarations(graph: Graph, symbol: Declaration) -> list[Declaration]:
    """Return the other declarations of one thing, such as its overloads, its prototype and its constructors."""
    resolver = graph.resolver
    if graph.hierarchy.is_member(symbol):
        owners = [symbol.owner, *resolver.extended_types(symbol.owner)]
        members = (item for owner in owners for item in resolver.member(owner, symbol.name, symbol.use_kind))
        return [item for item in only_declarations(members) if item.name == symbol.name]
    found = [item for item in resolver.own_members(symbol.owner, symbol.name) if item.binding.kind != "alias"]
    for other in graph.store.symbols_named(symbol.name, graph.store.rules(symbol.path).family):
        is_global = other.binding.scope == symbol.binding.scope == FILE_SCOPE
        is_variant = is_global and _module(other.path) == _module(symbol.path)
        if is_variant or symbol in graph.hierarchy.types_of_constructor(other):
            found.append(other)
    return found


def _module(path: str) -> str:
    """Return what a stub shares with its source, and a Go file with its versions for other platforms."""
    return dirname(path) if path.endswith(".go") else re.sub(r"\.d\.ts$", ".js", path).replace(".pyi", ".py")


class _Renamer:
    def __init__(self, index: IndexSnapshot, graph: Graph, symbols: list[Declaration], new_name: str) -> None:
        self._index = index
        self._graph = graph
        self._symbols = symbols
        self._name = symbols[0].name
        self._new_name = new_name
        self._rows = ResultBuilder(index)
        self._lines = cache(lambda path: index.facts.source(path).text.split("\n"))
        self._uses_by_position = cache(
            lambda path: {(use.line, use.column): use for use in graph.uses_in(path)}
        )
        self._is_member = graph.hierarchy.is_member(symbols[0])
        accessors = graph.hierarchy.accessors_of(symbols[0])
        forms = reversed((*_WRITTEN_FORMS, *accessors))  # If two give the same text, the first counts.
        self._spellings = {respell(form, self._name): respell(form, new_name) for form in forms}
        self._names = {respell(form, self._name) for form in ("{name}", "${name}", *accessors)}
        sites = graph.references(symbols)
        self._possible = [site for site in sites if not site.certain]
        self.uses = dict(self._certain_uses(sites))
        self._bindings = {(item.path, *item.position) for item in [*symbols, *self._aliases(sites)]}
        self._edits = {place: self._edit_at(place) for place in sorted({*self.uses, *self._bindings})}

    def lines(self) -> Iterator[protocol.RenamedLine]:
        by_line = defaultdict(list)
        for (path, line, _), edit in self._edits.items():
            if edit:
                by_line[path, line].append(edit)
        for (path, line), edits in by_line.items():
            _, cell, number = self._rows.locate_line(path, line)
            text = self._lines(path)[line - 1]
            yield protocol.RenamedLine(path=path, cell=cell, line=number, text=text, replacements=edits)

    def uncertain(self) -> list[protocol.LineMatch]:
        """Return the possible references, and then the other text that has the name, such as strings."""
        unwritten = [
            ReferenceSite(*place, "use", certain=False) for place, edit in self._edits.items() if not edit
        ]
        mentions = find_mentions(self._index, self._graph, self._symbols)
        groups = [unwritten + self._possible, mentions, self._unexplained_words()]
        hops = [Hop(site, rank) for rank, sites in enumerate(groups) for site in sites]
        hops = [Hop(hop.site, len(groups)) if self._is_prose(hop.site) else hop for hop in hops]
        kept = self._rows.sort_and_dedupe(hop for hop in hops if not self._is_edited(*hop.site[:3]))
        return [self._rows.match(*hop.site[:3]) for hop in kept]

    def _is_prose(self, site: ReferenceSite) -> bool:
        """Return whether the name is an ordinary word here, which follows another in a sentence."""
        line = self._lines(site.path)[site.line - 1].encode()
        is_plain_word = self._name.isalpha() and self._name[1:].islower()
        end = site.column - 1 + len(self._name.encode())
        is_in_sentence = re.search(rb"[a-z,] $", line[: site.column - 1]) and re.match(
            rb"[ ,]|\.? *$|\. ", line[end:]
        )
        return is_plain_word and bool(is_in_sentence)

    def _is_edited(self, path: str, line: int, column: int) -> bool:
        """Allow for a sigil before the name, as in `@total`."""
        return any(self._edits.get((path, line, start)) for start in (column, column - 1))

    def _certain_uses(self, sites: list[ReferenceSite]) -> Iterator[tuple[Place, Use]]:
        """Yield the uses that spell the name. One that goes through an alias keeps the alias."""
        for path, line, column, _, certain in sites:
            use = self._uses_by_position(path).get((line, column))
            if certain and use and use.expression.text in self._names:
                yield (path, line, column), use

    def _aliases(self, sites: list[ReferenceSite]) -> Iterator[Declaration]:
        """Yield the imports and exports that pass the symbol on under its own name."""
        keys = symbol_keys(self._symbols)
        for path in dict.fromkeys(site.path for site in sites):
            for alias in self._graph.store.declarations(path, self._name):
                targets = symbol_keys(self._graph.resolver.follow_aliases([alias], "import"))
                if alias.binding.kind == "alias" and targets and targets <= keys:
                    yield alias

    def _edit_at(self, place: Place) -> tuple[int, int, str] | None:
        """Return the replacement of the name at a place, or None if it cannot simply be replaced."""
        path, line, column = place
        text = self._lines(path)[line - 1]
        start = len(text.encode()[: column - 1].decode(errors="ignore"))
        written = (
            word for word in self._spellings if re.compile(rf"{re.escape(word)}(?!\w)").match(text, start)
        )
        old = max(written, key=len, default=None)
        if old is None:
            return None
        new = self._spellings[old]
        use = self.uses.get(place)
        long_form = self._shorthand(place, old)
        if long_form is not None and not (use and place in self._bindings):
            is_key = isinstance(use.expression, Member) if use else self._is_member
            new = long_form.format(key=new if is_key else old, value=old if is_key else self._new_name)
        return (start, start + len(old), new) if new else None

    def _shorthand(self, place: Place, word: str) -> str | None:
        path, line, column = place
        return self._graph.store.facts(path).shorthands.get((line, column + len(word.encode())))

    def _unexplained_words(self) -> Iterator[ReferenceSite]:
        """Yield the name's occurrences in docs and in its language, except those known to mean something else."""
        store = self._graph.store
        symbol = self._symbols[0]
        rules = store.rules(symbol.path)
        pattern = (rules.derived_names if self._is_member else "{}").format(re.escape(self._name))
        is_local = self._graph.hierarchy.is_local(symbol)
        for path in [symbol.path] if is_local else store.all_files_containing(self._name):
            is_code = store.is_in_family(path, rules.family)
            if is_code or detect_role(path) == "docs":
                words = find_word(self._index, path, pattern)
                is_unrelated = self._means_something_else if is_code else self._is_prose
                yield from filterfalse(is_unrelated, words)

    def _means_something_else(self, site: ReferenceSite) -> bool:
        place = path, line, column = site[:3]
        if self._is_member and self._shorthand(place, self._name) is not None:
            return False
        declared = self._graph.store.declarations(path, self._name)
        referents: list[Referent] = [item for item in declared if item.position == (line, column)]
        if use := self._uses_by_position(path).get((line, column)):
            referents += self._graph.resolver.resolve_use(path, use)
        return bool(referents) and not any(map(self._may_stand_for_symbol, referents))

    def _may_stand_for_symbol(self, referent: Referent) -> bool:
        if not isinstance(referent, Declaration):  # A library's generic type may wrap the symbol's.
            return referent is Unresolved.UNKNOWN or (
                self._is_member and referent is Unresolved.EXTERNAL_OBJECT
            )
        owner = self._graph.store.scope(referent.owner)
        if self._is_member:  # An object without a declared type may be passed as the symbol's.
            return owner.kind == "type" and not owner.name
        return (
            owner.kind == "function" and not self.uses
        )  # It may be injected by name, as a pytest fixture is.
