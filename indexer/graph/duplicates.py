"""Finds new functions that nearly duplicate an existing one, whatever their variables are called."""

import re
from collections.abc import Iterator

from rapidfuzz.distance import Indel

from indexer.common.file_types import detect_role
from indexer.graph.declarations import Declaration
from indexer.graph.diff import CodeDiff
from indexer.graph.graph import Graph
from indexer.graph.impact import INLINE_TEST
from indexer.storage.terms import terms

_MIN_SIMILARITY = 0.85
_MIN_SIMILARITY_IN_SAME_FILE = 0.97  # Neighbors are often alike on purpose, like `read_int` and `read_long`.
_MIN_TOKENS = 30
_MAX_TOKENS = 1500
_MAX_NEW_FUNCTIONS = 20
_MAX_CANDIDATE_CHUNKS = 12
_TOKEN = re.compile(
    r"""(?P<comment>(?m:^[ \t]*)(?:\"\"\".*?\"\"\"|'''.*?''')|/\*.*?\*/|(?:^|\s)(?://|#\s)[^\n]*)"""
    r"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n]){0,200}'|\w+|[^\w\s,;]""",
    re.S,
)


def find_duplicates(diff: CodeDiff) -> Iterator[tuple[Declaration, Declaration]]:
    """Yield each added function that duplicates an existing one, paired with the most similar such function."""
    added = diff.symbols("added")
    removed_names = {symbol.name for symbol in diff.symbols("removed")}
    functions = [symbol for symbol in filter(_is_source_function, added) if symbol.name not in removed_names]
    for symbol in functions[:_MAX_NEW_FUNCTIONS]:
        tokens = _normalized_tokens(diff, symbol)
        is_comparable = _MIN_TOKENS <= len(tokens) <= _MAX_TOKENS
        if not is_comparable or _is_constructor_or_override(diff.new_graph, symbol):
            continue
        candidates = [other for other in _find_candidates(diff, symbol) if other not in added]
        scores = {other: _similarity(tokens, _normalized_tokens(diff, other)) for other in candidates}
        originals = [
            other
            for other in candidates
            if scores[other]
            >= (_MIN_SIMILARITY_IN_SAME_FILE if other.path == symbol.path else _MIN_SIMILARITY)
            and not _have_different_callees(diff.new_graph, symbol, other)
        ]
        if originals:
            yield symbol, max(originals, key=scores.__getitem__)


def _is_source_function(symbol: Declaration) -> bool:
    """Exclude tests and examples, which repeat themselves on purpose."""
    is_inline_test = INLINE_TEST.search(symbol.definition.qualified)
    return symbol.is_function and detect_role(symbol.path) == "source" and not is_inline_test


def _is_constructor_or_override(graph: Graph, symbol: Declaration) -> bool:
    """Return whether a type needs the method, however similar it is to another type's."""
    return graph.hierarchy.is_constructor(symbol) or bool(graph.hierarchy.base_methods_of(symbol))


def _find_candidates(diff: CodeDiff, symbol: Declaration) -> list[Declaration]:
    """Return the functions in the chunks that share the most words with a function."""
    index = diff.index
    graph = diff.new_graph
    weights = dict.fromkeys(terms(symbol.text(diff.lines_after(symbol.path))).split(), 1.0)
    family = graph.store.rules(symbol.path).family
    found = []
    for chunk in index.catalog.chunks(index.keywords.chunks.search("text", weights, _MAX_CANDIDATE_CHUNKS)):
        path = index.catalog.paths[chunk.file]
        if graph.store.is_in_family(path, family) and detect_role(path) == "source":
            found += [
                other
                for other in graph.symbols_in(path)
                if chunk.cell or (other.definition.start <= chunk.end and chunk.start <= other.definition.end)
            ]
    functions = filter(_is_source_function, dict.fromkeys(found))
    return [other for other in functions if not other.contains(symbol.path, symbol.binding.line)]


def _normalized_tokens(diff: CodeDiff, symbol: Declaration) -> list[str]:
    """Return a function's tokens without comments, and with "" for every name that it binds itself."""
    _, _, _, start, end = symbol.definition
    bindings = diff.new_graph.store.facts(symbol.path).bindings
    matches = _TOKEN.finditer(symbol.text(diff.lines_after(symbol.path)))
    normalized: list[str] = []
    for token in [match[0] for match in matches if not match["comment"]]:
        is_member = normalized[-1:] == ["."]
        is_local = not is_member and any(start <= binding.line <= end for binding in bindings.get(token, []))
        normalized.append("" if is_local else token.replace("'", '"'))
    return normalized


def _similarity(one: list[str], other: list[str]) -> float:
    """Compare two token lists, from 0 to 1. They must be similar both with and without punctuation."""
    words_only = Indel.normalized_similarity(_without_punctuation(one), _without_punctuation(other))
    return min(words_only, Indel.normalized_similarity(one, other))


def _without_punctuation(tokens: list[str]) -> list[str]:
    return [token for token in tokens if len(token) > 1 or token.isalnum()]


def _have_different_callees(graph: Graph, one: Declaration, other: Declaration) -> bool:
    """Return whether each calls a symbol that the other does not, as `save_csv` and `save_json` do."""
    first = _callee_names(graph, one)
    second = _callee_names(graph, other)
    return bool(first - second and second - first)


def _callee_names(graph: Graph, symbol: Declaration) -> set[str]:
    callees = graph.callees(symbol.path, symbol.definition.start, symbol.definition.end)
    return {callee.symbol.name for callee in callees if callee.certain} - {symbol.name}
