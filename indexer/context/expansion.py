"""Complete a snippet with what it takes to understand it: the rest of its code, its helpers and its callers."""

from collections.abc import Iterator

from indexer.common.file_types import detect_role
from indexer.common.words import tokenize
from indexer.context.packing import Snippet
from indexer.search.document import Document
from indexer.search.retriever import Retriever
from indexer.storage.records import Definition
from indexer.storage.terms import terms

_MAX_SMALL_FILE_CHARS = 3600
_MAX_FUNCTION_CHARS = 3000
_MAX_DESCRIBED_CHARS = 1500
_MAX_HELPER_CHARS = 700
_MAX_NAME_CHUNKS = 15
_MIN_CODE_SHARE = 0.25  # Lines with less than this outside comments only describe code.


def whole_if_small(snippet: Snippet, probability: float) -> Iterator[Snippet]:
    document, excerpt = snippet
    whole = Snippet(document, excerpt._replace(start=1, end=len(document.lines), score=probability))
    if len(whole.text) <= _MAX_SMALL_FILE_CHARS:
        yield whole


def expand(snippet: Snippet) -> Snippet:
    """Add the code that a header or a docstring describes, and the rest of any short function."""
    document, excerpt = snippet
    if document.code_length(excerpt.start, excerpt.end) < _MIN_CODE_SHARE * len(snippet.text):
        for definition in document.definitions:
            is_below = definition.end > excerpt.end and definition.kind != "heading"
            if is_below and len(document.text(snippet.excerpt.end, definition.end)) <= _MAX_DESCRIBED_CHARS:
                excerpt = excerpt._replace(end=definition.end)
    return Snippet(document, document.expand_to_functions(excerpt, _MAX_FUNCTION_CHARS))


def helpers_of(user: Snippet, probability: float) -> Iterator[Snippet]:
    """Yield the short functions and constants of a snippet's own file that it uses."""
    document, excerpt = user
    inside = {item.name for item in document.overlapping(excerpt)}
    used = set(tokenize(user.text)) - inside
    for definition in document.definitions:
        if definition.name in used and definition.kind in ("function", "value"):
            helper = Snippet(document, document.excerpt_of(definition, probability, _used_by(user)))
            if len(helper.text) <= _MAX_HELPER_CHARS and not _is_local(document, definition):
                yield helper


def callees_of(retriever: Retriever, caller: Snippet) -> Iterator[tuple[Document, Definition]]:
    """Yield the definitions that a snippet certainly calls. The graph numbers a notebook's lines differently."""
    document, excerpt = caller
    calls = [] if document.cell else retriever.graph.callees(document.path, excerpt.start, excerpt.end)
    for callee, is_certain in calls:
        file = retriever.file_id(callee.path)
        if is_certain and retriever.in_scope(file) and 0 in retriever.sections(file):
            yield retriever.document(file), callee.definition


def callee_snippets(retriever: Retriever, caller: Snippet, probability: float) -> Iterator[Snippet]:
    """Yield the functions that a snippet calls, which share the probability."""
    callees = list(callees_of(retriever, caller))
    for document, definition in callees:
        if definition.kind == "function":
            yield Snippet(
                document, document.excerpt_of(definition, probability / len(callees), _used_by(caller))
            )


def caller_snippets(retriever: Retriever, callee: Snippet, probability: float) -> Iterator[Snippet]:
    """Yield the code that has the name of a snippet's function, if that is rare. They share the probability."""
    document, excerpt = callee
    functions = (item for item in document.overlapping(excerpt) if item.kind == "function")
    name = next((item.name for item in functions if item.qualified == excerpt.symbol), "")
    whole_name = dict.fromkeys(terms(name).split()[-1:], 1.0)
    hits = retriever.chunk_index.search("text", whole_name, _MAX_NAME_CHUNKS + 1, retriever.scope)
    callers = []
    for chunk in retriever.catalog.chunks(hits if len(hits) <= _MAX_NAME_CHUNKS else []):
        caller = Snippet.from_chunk(retriever, chunk, probability, f"uses {name}")
        defined = {item.name for item in caller.document.overlapping(caller.excerpt)}
        if name in set(tokenize(caller.text)) - defined and detect_role(caller.document.path) == "source":
            callers.append(caller)
    return (
        Snippet(item.document, item.excerpt._replace(score=probability / len(callers))) for item in callers
    )


def _used_by(user: Snippet) -> str:
    return f"used by {user.excerpt.symbol or user.document.path}"


def _is_local(document: Document, definition: Definition) -> bool:
    return any(
        item.kind == "function" and item != definition for item in document.enclosing(definition.start)
    )
