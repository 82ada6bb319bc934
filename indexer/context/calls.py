"""Follow the call graph from the most relevant code, to its callers and callees."""

from collections.abc import Iterator, Sequence

from indexer.common.file_types import detect_role
from indexer.context.packing import Packer, Snippet
from indexer.graph.declarations import Declaration
from indexer.graph.graph import Graph
from indexer.protocol import Pointer
from indexer.search.document import Document
from indexer.search.retriever import Retriever
from indexer.storage.terms import terms

_MAX_FUNCTIONS = 5
_BASE_RELEVANCE = 0.25  # Of a callee that does not match the question at all.
_DECAY_PER_CALL = 0.7
_MIN_PRIORITY = 0.1
_MIN_FUNCTION_LINES = 4  # A shorter function is explained by its name.
_UTILITY_CALL_COUNT = 8  # A function that its own file uses more often is a utility.
_MAX_CALLERS_CHECKED = 10


def follow_calls(
    retriever: Retriever, entry_points: Sequence[Snippet], others: Sequence[Snippet]
) -> list[Snippet]:
    """Search best-first through the entry points' callees, and those of `others` that call an entry point."""
    frontier: dict[Snippet, float] = {}
    for caller in others[:_MAX_CALLERS_CHECKED]:
        callees = _callees(retriever.graph, caller)
        called = [callee for callee in callees for entry in entry_points if _is_inside(callee, entry)]
        if called and detect_role(caller.document.path) == "source":
            excerpt = caller.excerpt._replace(reason=f"calls {called[0].name}")
            frontier[Snippet(caller.document, excerpt)] = _DECAY_PER_CALL
    selected: list[Snippet] = []

    def add_callees(caller: Snippet, priority: float) -> None:
        for callee in _callee_snippets(retriever, caller):
            if not any(_is_same_function(callee, seen) for seen in (*entry_points, *selected, *frontier)):
                relevance = min(_BASE_RELEVANCE + _relevance(retriever, callee), 1)
                frontier[callee] = priority * _DECAY_PER_CALL * relevance

    for entry in entry_points:
        add_callees(entry, 1.0)
    while len(selected) < _MAX_FUNCTIONS and max(frontier.values(), default=0) >= _MIN_PRIORITY:
        best = max(frontier, key=frontier.__getitem__)
        priority = frontier.pop(best)
        score = priority * entry_points[0].excerpt.score
        selected.append(Snippet(best.document, best.excerpt._replace(score=score)))
        add_callees(best, priority)
    return selected


def callee_pointers(retriever: Retriever, packer: Packer, callers: Sequence[Snippet]) -> Iterator[Pointer]:
    """Yield the definitions that the snippets call and that the model has not been shown."""
    for callee in dict.fromkeys(callee for caller in callers for callee in _callees(retriever.graph, caller)):
        document = _document_of(retriever, callee)
        if document and not packer.covers_line(document, callee.binding.line):
            yield document.pointer(callee.definition, "called above")


def _callees(graph: Graph, caller: Snippet) -> list[Declaration]:
    document, excerpt = caller
    if document.cell:  # The graph numbers a notebook's lines across its cells.
        return []
    return [callee for callee, certain in graph.callees(document.path, excerpt.start, excerpt.end) if certain]


def _callee_snippets(retriever: Retriever, caller: Snippet) -> Iterator[Snippet]:
    reason = f"called by {caller.excerpt.symbol or caller.document.path}"
    for callee in _callees(retriever.graph, caller):
        document = _document_of(retriever, callee)
        definition = callee.definition
        is_long_enough = definition.end - definition.start + 1 >= _MIN_FUNCTION_LINES
        is_informative = callee.is_function and is_long_enough and not _is_utility(retriever.graph, callee)
        if document and is_informative and not _is_inside(callee, caller):
            yield Snippet(document, document.excerpt_of(definition, reason=reason))


def _is_utility(graph: Graph, function: Declaration) -> bool:
    facts = graph.codebase.facts(function.path)
    return len(facts.uses.get(function.name, [])) > _UTILITY_CALL_COUNT


def _document_of(retriever: Retriever, symbol: Declaration) -> Document | None:
    """Return None for a symbol in a notebook."""
    file = retriever.file_id(symbol.path)
    return retriever.document(file) if 0 in retriever.sections(file) else None


def _relevance(retriever: Retriever, function: Snippet) -> float:
    """Score how well the function's name or its best chunk matches the question, from 0 to about 1."""
    document, excerpt = function
    file = retriever.file_id(document.path)
    chunk_scores = (
        score
        for chunk, score in (*retriever.keyword_hits.items(), *retriever.vector_hits.items())
        if chunk.file == file and chunk.start <= excerpt.end and excerpt.start <= chunk.end
    )
    name_terms = terms(excerpt.symbol.rpartition(".")[2]).split()
    matching = [term for term in name_terms if term in retriever.query.terms]
    return max([*chunk_scores, len(matching) / max(len(name_terms) - 1, 1)])


def _is_inside(symbol: Declaration, snippet: Snippet) -> bool:
    document, excerpt = snippet
    return symbol.path == document.path and excerpt.start <= symbol.binding.line <= excerpt.end


def _is_same_function(one: Snippet, other: Snippet) -> bool:
    return one.document == other.document and one.excerpt.end == other.excerpt.end
