"""New functions that nearly repeat one which was there, whatever their variables are called."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from indexer.common.file_types import detect_role
from indexer.graph.declarations import Declaration
from indexer.graph.graph import reference_to
from indexer.store.terms import terms
from indexer.unfinished.change import Change, Leftover, body_of

_LIKENESS = 0.85
_LIKENESS_IN_ONE_FILE = 0.97  # Neighbours are often alike on purpose, as `read_int` and `read_long` are.
_FEWEST_TOKENS = 30
_MOST_TOKENS = 1500
_MOST_FUNCTIONS = 20  # New ones that are looked up.
_CANDIDATES = 12  # Chunks.
_TOKEN = re.compile(
    r"""(?P<comment>(?m:^[ \t]*)(?:\"\"\".*?\"\"\"|'''.*?''')|/\*.*?\*/|(?:^|\s)(?://|#\s)[^\n]*)"""
    r"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n]){0,200}'|\w+|[^\w\s,;]""",
    re.S,
)


def find_repeats(change: Change) -> Iterator[Leftover]:
    added = change.symbols("added")
    removed_names = {symbol.name for symbol in change.symbols("removed")}
    functions = [symbol for symbol in added if _is_own_code(symbol) and symbol.name not in removed_names]
    for symbol in functions[:_MOST_FUNCTIONS]:
        shape = _shape(change, symbol)
        if not _FEWEST_TOKENS <= len(shape) <= _MOST_TOKENS or _is_required(change, symbol):
            continue
        others = [other for other in _candidates(change, symbol) if other not in added]
        likeness = {other: _likeness(shape, _shape(change, other)) for other in others}
        twins = [
            other
            for other in others
            if likeness[other] >= (_LIKENESS_IN_ONE_FILE if other.path == symbol.path else _LIKENESS)
            and not _are_parallel(change, symbol, other)
        ]
        if twins:
            twin = max(twins, key=likeness.__getitem__)
            yield Leftover("repeat", symbol, twin.definition.qualified, [reference_to(twin, certain=True)])


def _is_own_code(symbol: Declaration) -> bool:
    """Tests and examples repeat themselves on purpose. Rust has its tests in a module of the source."""
    is_inline_test = re.search(r"(^|\.)tests?\.", symbol.definition.qualified)
    return symbol.is_function and detect_role(symbol.path) == "source" and not is_inline_test


def _is_required(change: Change, symbol: Declaration) -> bool:
    """Whether a type must have the method, however like another type's it is."""
    hierarchy = change.now.hierarchy
    return hierarchy.is_constructor(symbol) or bool(hierarchy.overridden(symbol))


def _candidates(change: Change, symbol: Declaration) -> list[Declaration]:
    """The functions in the chunks that share the most words with a function."""
    catalog = change.index.catalog
    sources = change.now.sources
    weights = dict.fromkeys(terms(body_of(symbol, change.lines(symbol.path))).split(), 1.0)
    family = sources.rules(symbol.path).family
    found = []
    for chunk in catalog.chunks(change.index.keywords.chunks.search("text", weights, _CANDIDATES)):
        path = catalog.paths[chunk.file]
        if sources.has_facts(path) and sources.rules(path).family == family and detect_role(path) == "source":
            found += [
                other
                for other in change.now.symbols_in(path)
                if chunk.cell or (other.definition.start <= chunk.end and chunk.start <= other.definition.end)
            ]
    return [other for other in dict.fromkeys(found) if _is_own_code(other) and not _holds(other, symbol)]


def _holds(outer: Declaration, inner: Declaration) -> bool:
    return outer.path == inner.path and outer.definition.start <= inner.binding.line <= outer.definition.end


def _shape(change: Change, symbol: Declaration) -> list[str]:
    """A function's tokens, less its comments, with one token for every name that it binds itself."""
    _, _, _, start, end = symbol.definition
    bindings = change.now.sources.facts(symbol.path).bindings
    found = _TOKEN.finditer(body_of(symbol, change.lines(symbol.path)))
    shape: list[str] = []
    for token in [match[0] for match in found if not match["comment"]]:
        is_member = shape[-1:] == ["."]
        is_own = not is_member and any(start <= item.line <= end for item in bindings.get(token, []))
        shape.append("" if is_own else token.replace("'", '"'))
    return shape


def _likeness(one: list[str], other: list[str]) -> float:
    """How alike two shapes are, from 0 to 1. Alike punctuation alone counts for nothing."""
    matchers = [
        SequenceMatcher(None, _words(one), _words(other), autojunk=False),
        SequenceMatcher(None, one, other, autojunk=False),
    ]
    if any(matcher.quick_ratio() < _LIKENESS for matcher in matchers):
        return 0
    return min(matcher.ratio() for matcher in matchers)


def _words(shape: list[str]) -> list[str]:
    return [token for token in shape if len(token) > 1 or token.isalnum()]


def _are_parallel(change: Change, one: Declaration, other: Declaration) -> bool:
    """Whether each calls something of the repository's that the other does not, as `save_csv` and `save_json` do."""
    first = _callees(change, one)
    second = _callees(change, other)
    return bool(first - second and second - first)


def _callees(change: Change, symbol: Declaration) -> set[str]:
    callees = change.now.callees(symbol.path, symbol.definition.start, symbol.definition.end)
    return {callee.symbol.name for callee in callees if callee.certain} - {symbol.name}
