"""The code that the likeliest code calls: its path of calls, and the signatures that it relies on."""

from collections.abc import Iterator, Sequence

from indexer.common.file_types import detect_role
from indexer.common.passages import Pointer
from indexer.context.packing import Candidate, Packer
from indexer.graph.declarations import Declaration
from indexer.graph.graph import Graph
from indexer.search.document import Excerpt, Page
from indexer.search.retriever import Evidence
from indexer.store.terms import terms

_MOST_STEPS = 5  # Functions on a path.
_ANY_CALL = 0.25  # What a call counts for if its target has nothing of the question.
_FURTHER = 0.7  # What each step from the start leaves of a function's worth.
_LEAST_WORTH = 0.1
_SHORTEST_STEP = 4  # Lines. A shorter function does what its name says.
_MOST_CALLS = 8
_POSSIBLE_CALLERS = 10
_RELIED_ON = "called above"


def call_path(
    evidence: Evidence, starts: Sequence[Candidate], others: Sequence[Candidate]
) -> list[Candidate]:
    """What the starts call, and which others call them, as far as that bears on the question."""
    worth: dict[Candidate, float] = {}
    for caller in others[:_POSSIBLE_CALLERS]:
        callees = _callees(evidence.graph, caller)
        called = [symbol for symbol in callees for start in starts if _lies_in(symbol, start)]
        if called and detect_role(caller.page.path) == "source":
            reason = f"calls {called[0].name}"
            worth[Candidate(caller.page, caller.excerpt._replace(reason=reason))] = _FURTHER
    path: list[Candidate] = []

    def follow(step: Candidate, share: float) -> None:
        for callee in _called_functions(evidence, step):
            if not any(_same_lines(callee, known) for known in (*starts, *path, *worth)):
                worth[callee] = share * _FURTHER * min(_ANY_CALL + _relevance(evidence, callee), 1)

    for start in starts:
        follow(start, 1.0)
    while len(path) < _MOST_STEPS and max(worth.values(), default=0) >= _LEAST_WORTH:
        step = max(worth, key=worth.__getitem__)
        share = worth.pop(step)
        path.append(Candidate(step.page, step.excerpt._replace(score=share * starts[0].excerpt.score)))
        follow(step, share)
    return path


def relied_on(evidence: Evidence, packer: Packer, code: Sequence[Candidate]) -> Iterator[Pointer]:
    """The definitions that the code calls and the model does not have."""
    for symbol in dict.fromkeys(
        symbol for candidate in code for symbol in _callees(evidence.graph, candidate)
    ):
        page = _page_of(evidence, symbol)
        naming_line = Excerpt(symbol.binding.line, symbol.binding.line)
        if page and not packer.holds(Candidate(page, naming_line)):
            yield page.pointer(symbol.definition, _RELIED_ON)


def _callees(graph: Graph, caller: Candidate) -> list[Declaration]:
    page, excerpt = caller
    if page.cell:  # The graph counts a notebook's lines in another way.
        return []
    return [symbol for symbol, certain in graph.callees(page.path, excerpt.start, excerpt.end) if certain]


def _called_functions(evidence: Evidence, caller: Candidate) -> Iterator[Candidate]:
    reason = f"called by {caller.excerpt.symbol or caller.page.path}"
    for symbol in _callees(evidence.graph, caller):
        page = _page_of(evidence, symbol)
        definition = symbol.definition
        is_long_enough = definition.end - definition.start + 1 >= _SHORTEST_STEP
        is_a_step = symbol.is_function and is_long_enough and not _is_everywhere(evidence, symbol)
        if page and is_a_step and not _lies_in(symbol, caller):
            yield Candidate(page, page.whole(definition, reason=reason))


def _is_everywhere(evidence: Evidence, symbol: Declaration) -> bool:
    """What its own file calls again and again is plumbing."""
    return len(evidence.graph.codebase.facts(symbol.path).uses.get(symbol.name, [])) > _MOST_CALLS


def _page_of(evidence: Evidence, symbol: Declaration) -> Page | None:
    """None for a notebook."""
    file = evidence.index.catalog.files[symbol.path].id
    return evidence.page(file) if 0 in evidence.sections(file) else None


def _relevance(evidence: Evidence, function: Candidate) -> float:
    """How well the function's name or its best chunk matches the question, from 0 to about 1."""
    page, excerpt = function
    hits = [*evidence.text_hits.items(), *evidence.vector_hits.items()]
    own = (
        score
        for chunk, score in hits
        if evidence.path(chunk.file) == page.path
        and chunk.start <= excerpt.end
        and excerpt.start <= chunk.end
    )
    name = terms(excerpt.symbol.rpartition(".")[2]).split()
    asked = [term for term in name if term in evidence.query.terms]
    return max([*own, len(asked) / max(len(name) - 1, 1)])


def _lies_in(symbol: Declaration, candidate: Candidate) -> bool:
    page, excerpt = candidate
    return symbol.path == page.path and excerpt.start <= symbol.binding.line <= excerpt.end


def _same_lines(one: Candidate, other: Candidate) -> bool:
    return one.page == other.page and one.excerpt.end == other.excerpt.end
