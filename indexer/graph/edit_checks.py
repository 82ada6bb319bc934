"""Finds what an edit left unfinished: uses of a removed name, calls with old arguments, duplicated code."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from rapidfuzz.distance import Indel

from indexer import protocol
from indexer.common.words import tokenize
from indexer.graph.declarations import Declaration
from indexer.graph.diff import CodeDiff, diff_since_edits
from indexer.graph.duplicates import find_duplicates
from indexer.graph.fact_store import owner_name
from indexer.graph.graph import Hop
from indexer.graph.impact import find_tests
from indexer.graph.reference_finder import ReferenceSite
from indexer.graph.references import ResultBuilder
from indexer.graph.signatures import CallArguments, Position, Signature
from indexer.storage.fact_cache import SourceText
from indexer.storage.snapshot import IndexSnapshot

_MAX_LINES = 50
_MAX_TESTS = 20
_MAX_TEST_DEPTH = 2  # Hops between a definition and a test.
_MIN_RENAME_SIMILARITY = 0.7
_MAX_RENAME_CANDIDATES = 50
_MAX_COMPARED_TOKENS = 300
_MAX_RECEIVER_BYTES = 200
_RECEIVER = re.compile(r"[\w$.:>-]*$")
_TYPE_RECEIVER = re.compile(r"::$|(^|\.)_?[A-Z]\w*[a-z]\w*\.$")  # As in `Cart.total(cart)`.
_MULTIWORD_NAME = re.compile(r"[^\W_]_[^\W_]|[a-z\d][A-Z]")
_OVERRIDE_KEYWORD = re.compile(r"\b(super|[Oo]verride|base\.|parent::)")


class _EditIssue(NamedTuple):
    """A changed symbol, and the places that still need an update."""

    kind: protocol.UnfinishedEditKind
    symbol: Declaration  # From the old version, unless it is new.
    detail: str
    sites: list[ReferenceSite]


def find_unfinished_edits(
    index: IndexSnapshot, request: protocol.FindUnfinishedEdits
) -> protocol.UnfinishedEditsResult:
    diff = diff_since_edits(index, request.before)
    issues = [*_check_removals(diff), *_check_signatures(diff), *_check_duplicates(diff)]
    # A syntax error can hide definitions that are still there.
    paths = sorted({issue.symbol.path for issue in issues})
    broken = [path for path in paths if _has_new_syntax_errors(diff, path)]
    findings = [_to_finding(diff, issue) for issue in issues if issue.symbol.path not in broken]
    return protocol.UnfinishedEditsResult(findings=findings, broken=broken)


def _has_new_syntax_errors(diff: CodeDiff, path: str) -> bool:
    _, old, new, _ = diff.files[path]
    return bool(diff.index.workers.signature_parsers.call("has_new_syntax_errors", path, old.text, new.text))


def _to_finding(diff: CodeDiff, issue: _EditIssue) -> protocol.UnfinishedEdit:
    rows = ResultBuilder(diff.index)
    sites = [hop.site for hop in rows.sort_and_dedupe(map(Hop, issue.sites))]
    return protocol.UnfinishedEdit(
        kind=issue.kind,
        path=issue.symbol.path,
        symbol=issue.symbol.definition.qualified,
        detail=issue.detail,
        lines=[rows.match(site.path, site.line, site.column) for site in sites[:_MAX_LINES]],
        total=len(sites),
        certain=all(site.certain for site in sites),
        tests=[] if issue.kind == "repeat" else _tests_before_edit(diff, rows, issue.symbol)[:_MAX_TESTS],
    )


def _tests_before_edit(
    diff: CodeDiff, rows: ResultBuilder, symbol: Declaration
) -> list[protocol.SymbolLocation]:
    graph = diff.old_graph
    callers = graph.trace_callers(graph.overloads(symbol), _MAX_TEST_DEPTH)
    return find_tests(graph, rows, callers.hops, {symbol.path})


def _check_duplicates(diff: CodeDiff) -> Iterator[_EditIssue]:
    for copy, original in find_duplicates(diff):
        sites = [ReferenceSite.at_definition(original)]
        yield _EditIssue("repeat", copy, original.definition.qualified, sites)


def _receiver_text(site: ReferenceSite, lines: list[str]) -> str:
    """Return what is written before a name, such as `self.cart.` or `Cart::`."""
    before = lines[site.line - 1].encode()[: site.column - 1][-_MAX_RECEIVER_BYTES:]
    found = _RECEIVER.search(before.decode(errors="ignore"))
    return found[0] if found else ""


def _is_multiword_name(name: str) -> bool:
    """Return whether a library is unlikely to have the same name, unlike `get` or `close`."""
    return _MULTIWORD_NAME.search(name) is not None


def _has_unique_name(diff: CodeDiff, symbol: Declaration) -> bool:
    """Return whether a use of the name, even on an unknown receiver, could mean no other current definition."""
    store = diff.new_graph.store
    others = store.symbols_named(symbol.name, diff.old_graph.store.rules(symbol.path).family)
    return _is_multiword_name(symbol.name) and all(other.key == symbol.key for other in others)


# Symbols that were removed, renamed or moved


def _check_removals(diff: CodeDiff) -> Iterator[_EditIssue]:
    removed = {(symbol.path, symbol.definition.qualified): symbol for symbol in diff.symbols("removed")}
    for symbol in removed.values():
        if (symbol.path, owner_name(symbol.definition)) in removed:
            continue
        family = diff.old_graph.store.rules(symbol.path).family
        # An import of a deleted file looks like an import of a library.
        is_deleted = not diff.new_graph.store.exists(symbol.path)
        unresolved = list(diff.new_graph.unresolved_uses(symbol.name, family, or_external=is_deleted))
        overrides = _overrides_with_old_name(diff, symbol)
        if not (unresolved or overrides) or _is_newly_quoted(diff, symbol):
            continue
        kind, detail = _classify_removal(diff, symbol)
        sites = _dangling_uses(diff, symbol, kind, unresolved) + (overrides if kind == "renamed" else [])
        if sites:
            yield _EditIssue(kind, symbol, detail, sites)


def _is_newly_quoted(diff: CodeDiff, symbol: Declaration) -> bool:
    """Return whether the edit added the name as a string, as when a `__getattr__` still serves it."""
    quoted = re.compile(rf"[\"']{re.escape(symbol.name)}[\"']")
    file = diff.files[symbol.path]
    return len(quoted.findall(file.new.text)) > len(quoted.findall(file.old.text))


def _classify_removal(diff: CodeDiff, symbol: Declaration) -> tuple[protocol.UnfinishedEditKind, str]:
    """Return whether a symbol was renamed, moved or removed, with its new name or path."""
    added = [other for other in diff.symbols("added") if other.definition.kind == symbol.definition.kind]
    if same_name := next((other for other in added if other.name == symbol.name), None):
        if same_name.path == symbol.path:
            return "renamed", same_name.definition.qualified
        return "moved", same_name.path
    old_tokens = _tokens_without_name(symbol, diff.lines_before(symbol.path))

    def similarity(other: Declaration) -> float:
        new_tokens = _tokens_without_name(other, diff.lines_after(other.path))
        return Indel.normalized_similarity(old_tokens, new_tokens)

    owner = owner_name(symbol.definition)
    siblings = [item for item in added if item.path == symbol.path and owner_name(item.definition) == owner]
    siblings.sort(key=lambda other: abs(other.binding.line - symbol.binding.line))  # The nearest wins a tie.
    best = max(siblings[:_MAX_RENAME_CANDIDATES], key=similarity, default=None)
    if best and similarity(best) >= _MIN_RENAME_SIMILARITY:
        return "renamed", best.name
    return "removed", ""


def _tokens_without_name(symbol: Declaration, lines: list[str]) -> list[str]:
    tokens = tokenize(symbol.text(lines))[:_MAX_COMPARED_TOKENS]
    return ["" if token == symbol.name else token for token in tokens]


def _dangling_uses(
    diff: CodeDiff, symbol: Declaration, kind: protocol.UnfinishedEditKind, unresolved: list[ReferenceSite]
) -> list[ReferenceSite]:
    """Return the unresolved uses that have the same file and receiver as a former reference to the symbol."""
    old_graph = diff.old_graph
    # A base outside the index may have a method of the same name, which then takes over.
    may_be_inherited = kind != "renamed" and old_graph.hierarchy.has_external_base(symbol)
    if may_be_inherited and _looks_like_override(diff, symbol):
        return []
    is_unique_name = _has_unique_name(diff, symbol)
    certainty: dict[tuple[str, str], bool] = {}
    for old in old_graph.references(old_graph.overloads(symbol)):
        if old.certain or is_unique_name:
            key = (old.path, _receiver_text(old, diff.lines_before(old.path)))
            certainty[key] = old.certain or certainty.get(key, False)
    dangling = []
    for site in unresolved:
        key = (site.path, _receiver_text(site, diff.lines_after(site.path)))
        if key in certainty:
            dangling.append(site._replace(certain=certainty[key] and not may_be_inherited))
    return dangling


def _looks_like_override(diff: CodeDiff, symbol: Declaration) -> bool:
    text = symbol.text(diff.lines_before(symbol.path))
    return not _is_multiword_name(symbol.name) or _OVERRIDE_KEYWORD.search(text) is not None


def _overrides_with_old_name(diff: CodeDiff, symbol: Declaration) -> list[ReferenceSite]:
    """Return the base methods, or else the overrides, of a renamed method that still have its old name."""
    hierarchy = diff.old_graph.hierarchy
    related = hierarchy.base_methods_of(symbol) or hierarchy.overriding_methods_of([symbol])
    methods = [method for old in related for method in diff.new_graph.overloads(old)]
    return list(map(ReferenceSite.at_definition, methods))


# Functions whose parameters changed


def _check_signatures(diff: CodeDiff) -> Iterator[_EditIssue]:
    old_overloads = diff.old_graph.overloads
    new_overloads = diff.new_graph.overloads
    modified = [symbol for symbol in diff.symbols("modified") if symbol.is_function]
    for path, group in groupby(modified, lambda symbol: symbol.path):
        functions = {symbol.definition.qualified: symbol for symbol in group}.values()
        old_functions = [overload for symbol in functions for overload in old_overloads(symbol)]
        new_functions = [overload for symbol in functions for overload in new_overloads(symbol)]
        before = _parse_signatures(diff.index, diff.files[path].old.source, old_functions)
        after = _parse_signatures(diff.index, diff.files[path].new.source, new_functions)
        for symbol in functions:
            old = [before[overload] for overload in old_overloads(symbol) if overload in before]
            new = [after[overload] for overload in new_overloads(symbol) if overload in after]
            if not old or len(new) < len(new_overloads(symbol)) or _without_text(old) == _without_text(new):
                continue
            if sites := [*_broken_calls(diff, symbol, old, new), *_broken_overrides(diff, symbol, old, new)]:
                changed = next((signature for signature in new if signature not in old), new[0])
                yield _EditIssue("signature", old_overloads(symbol)[0], changed.text, sites)


def _parse_signatures(
    index: IndexSnapshot, source: SourceText, functions: list[Declaration]
) -> dict[Declaration, Signature]:
    by_position = {function.position: function for function in functions}
    parsed = index.workers.signature_parsers.call("parse_signatures", *source, list(by_position))
    return {by_position[position]: signature for position, signature in parsed.items()}


def _without_text(signatures: list[Signature]) -> set[Signature]:
    """Drop each signature's text, so that a change of types or default values does not count."""
    return {signature._replace(text="") for signature in signatures}


def _broken_calls(
    diff: CodeDiff, symbol: Declaration, old: list[Signature], new: list[Signature]
) -> Iterator[ReferenceSite]:
    graph = diff.new_graph
    sites = graph.references(graph.overloads(symbol))
    is_unique_name = _has_unique_name(diff, symbol)
    calls = [site for site in sites if site.kind == "call" and (site.certain or is_unique_name)]
    for path, group in groupby(calls, lambda call: call.path):
        by_position = {(call.line, call.column): call for call in group}
        parsed: dict[Position, CallArguments] = diff.index.workers.signature_parsers.call(
            "parse_calls", *diff.index.facts.source(path), list(by_position)
        )
        old_text = " ".join(" ".join(diff.lines_before(path)).split())
        for position, arguments in parsed.items():
            call = by_position[position]
            passes_receiver = _is_called_on_type(call, symbol.name, diff.lines_after(path))
            if _is_broken_call(arguments, old, new, passes_receiver, is_unedited=arguments.text in old_text):
                yield call


def _is_called_on_type(call: ReferenceSite, name: str, lines: list[str]) -> bool:
    """Return whether a method is called by its own name on its type, so its receiver is the first argument."""
    is_own_name = lines[call.line - 1].encode().startswith(name.encode(), call.column - 1)
    return is_own_name and _TYPE_RECEIVER.search(_receiver_text(call, lines)) is not None


def _is_broken_call(
    call: CallArguments, old: list[Signature], new: list[Signature], passes_receiver: bool, is_unedited: bool
) -> bool:
    """Return whether a call matched an old signature and matches no new one, or has its arguments swapped."""

    def matches(signature: Signature) -> bool:
        if passes_receiver and signature.has_receiver:
            return signature.accepts(call._replace(positional=max(call.positional - 1, 0)))
        return signature.accepts(call)

    if not any(map(matches, old)):  # The call was probably misread.
        return False
    if not any(map(matches, new)):
        return True
    return is_unedited and not passes_receiver and len(old) == len(new) == 1 and new[0].reorders(old[0], call)


def _broken_overrides(
    diff: CodeDiff, symbol: Declaration, old: list[Signature], new: list[Signature]
) -> Iterator[ReferenceSite]:
    """Yield the overrides and base methods that were compatible with the old signature and no longer are."""
    if len(old) > 1 or len(new) > 1:
        return
    graph = diff.new_graph
    overrides = graph.hierarchy.overriding_methods_of([symbol])
    for method in [*overrides, *graph.hierarchy.base_methods_of(symbol)]:
        if len(graph.overloads(method)) > 1:
            continue
        source = diff.index.facts.source(method.path)
        for signature in _parse_signatures(diff.index, source, [method]).values():
            if method in overrides:
                is_broken = signature.can_override(old[0]) and not signature.can_override(new[0])
            else:
                is_broken = old[0].can_override(signature) and not new[0].can_override(signature)
            if is_broken:
                yield ReferenceSite.at_definition(method)
