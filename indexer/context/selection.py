"""Select the snippets that are relevant enough to justify their tokens, with what it takes to understand them.

A snippet's *density* is the probability that it is needed, per 1,000 characters.
"""

from collections.abc import Iterator, Mapping, Sequence
from heapq import nlargest
from math import inf
from operator import attrgetter

from indexer.common.file_types import detect_role
from indexer.common.words import tokenize
from indexer.context.mixture import Estimate
from indexer.context.packing import Packer
from indexer.graph.graph import current_graph
from indexer.parsing.cards import IMPORT_LINE
from indexer.passages import LIKELY_REASON
from indexer.protocol import Pointer
from indexer.search.document import Document, Snippet, preamble_start
from indexer.search.evidence import NamedDefinitions, find_origins
from indexer.search.related_tests import predict_edit, whole_name_term
from indexer.search.retriever import Retriever
from indexer.storage.catalog import ChunkRow
from indexer.storage.records import Definition

_MAX_CANDIDATES = 150
_PASSAGE_OVERHEAD_CHARS = 100  # For the heading and gap marks.
_MIN_DENSITY = {"symbol": 0.04, "question": 0.006, "report": 0.0075}
_MIN_UNWANTED_PROBABILITY = 0.5
_MIN_PROBABILITY_BESIDE_EXACT = 0.04  # A request that names its code needs little else.
_MIN_POINTER_PROBABILITY = 0.0005
_MAX_POINTER_CHARS = 6000  # A pointer into a longer function gives only the likely part.
_MIN_LEADING_PROBABILITY = 0.25  # A snippet or a file this probable is completed, as is the best one.
_HELPER_SHARE = 0.1  # Of the probability of the snippet that uses it.
_CALLEE_SHARE = 0.03
_CALLER_SHARE = 0.1
_SNIPPETS_WITH_CALLERS = 4
_MAX_NAMED_TYPE_CHARS = 6000  # Of a longer type, the ranking chooses the members.
_MAX_HANDLER_CHARS = 6000
_MAX_DEFINITIONS_PER_NAME = 2
_MAX_SMALL_FILE_CHARS = 3600
_MAX_FUNCTION_CHARS = 3000
_MAX_DESCRIBED_CHARS = 1500
_MAX_HELPER_CHARS = 700
_MAX_NAME_CHUNKS = 15
_MIN_CODE_SHARE = 0.25  # Lines with less than this outside comments only describe code.

_ORIGIN_REASONS = {
    "route": "handles that URL",
    "translation": "shows that text",
    "message": "writes that message",
}


class RelevantCode:
    """The ranked code for one request."""

    def __init__(self, retriever: Retriever, estimate: Estimate) -> None:
        self.retriever = retriever
        self.chunks, reasons = estimate
        self.edit = predict_edit(self.chunks)
        best = nlargest(_MAX_CANDIDATES, self.chunks, key=self.chunks.__getitem__)
        wanted = list(filter(self._is_wanted, best)) or best
        ranked = [retriever.snippet(chunk, self.chunks[chunk], reasons[chunk]) for chunk in wanted]
        callees = ranked[:_SNIPPETS_WITH_CALLERS] if retriever.query.is_short else []
        ranked += [caller for callee in callees for caller in _callers_of(retriever, callee)]
        self._ranked = sorted(ranked, key=attrgetter("score"), reverse=True)

    def select(self, exact: Sequence[Snippet], packer: Packer) -> list[Snippet]:
        """Return the exact matches or else the best snippet, then what is dense enough, densest first."""
        query = self.retriever.query
        code = [snippet for snippet in self._ranked if not is_only_imports(snippet)]
        first = list(exact) or [_expand(snippet) for snippet in code[:1]]
        if query.is_short:
            probable = [_expand(snippet) for snippet in code if snippet.score >= _MIN_LEADING_PROBABILITY]
            floor = _MIN_PROBABILITY_BESIDE_EXACT if exact and query.kind != "report" else 0
            selected = [
                _expand(item) for item in self._ranked if item.score >= floor and self._is_dense(item)
            ]
            for snippet in dict.fromkeys(first + probable):
                selected += filter(self._is_dense, self._completions(snippet, packer))
        else:  # For a long report, more snippets are worth more than complete ones.
            selected = list(filter(self._is_dense, self._ranked))
        # With few passages allowed, short ones must not take the places of likelier ones.
        selected.sort(key=attrgetter("score") if packer.max_passages < inf else _density, reverse=True)
        return first + _imports_after_code(selected)

    def next_likeliest(self, packer: Packer) -> Iterator[Pointer]:
        """Yield the most probable definitions that the model has not been shown, each once."""
        unshown: dict[tuple[Document, str | int], Snippet] = {}
        for snippet in self._ranked:
            if snippet.score < _MIN_POINTER_PROBABILITY or is_only_imports(snippet) or packer.covers(snippet):
                continue
            key = snippet.document, snippet.symbol or snippet.start
            joined = unshown.setdefault(key, snippet.with_whole_functions(_MAX_POINTER_CHARS)).extended_to(
                snippet
            )
            if len(joined.text) <= _MAX_POINTER_CHARS:
                unshown[key] = joined
        return (snippet.pointer(LIKELY_REASON) for snippet in unshown.values())

    def _is_wanted(self, chunk: ChunkRow) -> bool:
        """Tests, which a change gets separately, and files without logic must be asked for or very probable."""
        return (
            self.retriever.role(chunk.file) not in ("test", "locale", "generated")
            or self.retriever.role_prior(chunk.file) >= 1
            or self.chunks[chunk] >= _MIN_UNWANTED_PROBABILITY
        )

    def _is_dense(self, snippet: Snippet) -> bool:
        return _density(snippet) >= _MIN_DENSITY[self.retriever.query.kind]

    def _completions(self, snippet: Snippet, packer: Packer) -> Iterator[Snippet]:
        """Yield a leading snippet's file if that is small, the short helpers that it uses, and its callees."""
        document = snippet.document
        probability = max(snippet.score, _MIN_LEADING_PROBABILITY)
        whole = snippet._replace(start=1, end=len(document.lines), score=probability)
        if len(whole.text) <= _MAX_SMALL_FILE_CHARS and not packer.shown_earlier(document):
            yield whole

        reason = f"used by {snippet.symbol or document.path}"
        used = _names_used_in(snippet)
        for definition in document.definitions:
            if definition.name in used and definition.kind in ("function", "value"):
                helper = document.snippet_of(definition, _HELPER_SHARE * probability, reason)
                outer = (item for item in document.enclosing(definition.start) if item != definition)
                if len(helper.text) <= _MAX_HELPER_CHARS and all(item.kind != "function" for item in outer):
                    yield helper

        callees = list(_callees_of(self.retriever, snippet)) if detect_role(document.path) == "source" else []
        for other, definition in callees:
            if definition.kind == "function":
                yield other.snippet_of(definition, _CALLEE_SHARE * probability / len(callees), reason)


def named_snippets(
    retriever: Retriever, named: NamedDefinitions, files: Mapping[int, float]
) -> Iterator[Snippet]:
    """Yield each named definition whole. Of several with one name, those in the likeliest files win."""
    for pointers in named.values():
        likeliest = sorted(pointers, key=lambda item: -files.get(retriever.file_id(item["path"]), 0))
        for pointer in likeliest[:_MAX_DEFINITIONS_PER_NAME]:
            document = retriever.document_at(pointer["path"], pointer.get("cell", 0))
            start, end = pointer["start_line"], pointer["end_line"]
            yield _shorten_type(Snippet(document, start, end, pointer["symbol"], 1.0, "named in the request"))


def origin_snippets(retriever: Retriever) -> Iterator[Snippet]:
    """Yield a handler whole, unless it is long, and the code around any other origin."""
    for chunk, line, signal, symbol, end in find_origins(retriever):
        snippet = retriever.snippet(chunk, 1.0, _ORIGIN_REASONS[signal])
        if end and len(snippet.document.text(line, end)) <= _MAX_HANDLER_CHARS:
            yield snippet._replace(start=preamble_start(snippet.document.lines, line), end=end, symbol=symbol)
        elif signal != "message" or retriever.role_prior(chunk.file) >= 1:  # A test only expects the message.
            yield _expand(snippet)


def callee_pointers(retriever: Retriever, callers: list[Snippet], packer: Packer) -> Iterator[Pointer]:
    """Point to what some snippets call and the model has not been shown, and to only one of its overloads."""
    callees = (
        Snippet(document, definition.start, definition.end, definition.qualified)
        for caller in callers
        for document, definition in _callees_of(retriever, caller)
    )
    unshown = {(callee.document, callee.symbol): callee for callee in callees if not packer.covers(callee)}
    return (callee.pointer("called above") for callee in unshown.values())


def is_only_imports(snippet: Snippet) -> bool:
    """Return whether a snippet has imports and no definition. In a script, most lines must be imports."""
    if any(item.kind != "module" for item in snippet.definitions):
        return False
    import_count = len(IMPORT_LINE.findall(snippet.text))
    if snippet.document.definitions:
        return import_count > 0 and snippet.document.language != "markdown"
    return 2 * import_count > len([line for line in snippet.text.split("\n") if line.strip()])


def _expand(snippet: Snippet) -> Snippet:
    """Add the code that a header or a docstring describes, and the rest of any short function."""
    document = snippet.document
    end = snippet.end
    if snippet.code_length < _MIN_CODE_SHARE * len(snippet.text):
        for definition in document.definitions:
            is_below = definition.end > end and definition.kind != "heading"
            if is_below and len(document.text(snippet.end, definition.end)) <= _MAX_DESCRIBED_CHARS:
                end = definition.end
    return snippet._replace(end=end).with_whole_functions(_MAX_FUNCTION_CHARS)


def _shorten_type(snippet: Snippet) -> Snippet:
    """Cut a long type after its first member."""
    members = [item for item in snippet.definitions if item.qualified.startswith(f"{snippet.symbol}.")]
    is_function = any(item.kind == "function" for item in snippet.document.enclosing(snippet.end))
    if members and not is_function and len(snippet.text) > _MAX_NAMED_TYPE_CHARS:
        return snippet._replace(end=members[0].end)
    return snippet


def _callees_of(retriever: Retriever, caller: Snippet) -> Iterator[tuple[Document, Definition]]:
    """Yield the definitions that a snippet certainly calls. The graph numbers a notebook's lines differently."""
    document, start, end, *_ = caller
    calls = [] if document.cell else current_graph(retriever.index).callees(document.path, start, end)
    for callee, is_certain in calls:
        file = retriever.file_id(callee.path)
        if is_certain and retriever.in_scope(file) and 0 in retriever.documents(file):
            yield retriever.documents(file)[0], callee.definition


def _callers_of(retriever: Retriever, callee: Snippet) -> list[Snippet]:
    """Return the source that uses the name of a snippet's function, if that is rare."""
    name = next((item.name for item in callee.functions if item.qualified == callee.symbol), "")
    weights = dict.fromkeys(whole_name_term(name), 1.0)
    hits = retriever.chunk_index.search("text", weights, _MAX_NAME_CHUNKS + 1, retriever.scope)
    callers = [
        chunk
        for chunk in retriever.catalog.chunks(hits if len(hits) <= _MAX_NAME_CHUNKS else [])
        if retriever.role(chunk.file) == "source" and name in _names_used_in(retriever.snippet(chunk))
    ]
    probability = _CALLER_SHARE * callee.score
    return [retriever.snippet(chunk, probability / len(callers), f"uses {name}") for chunk in callers]


def _names_used_in(snippet: Snippet) -> set[str]:
    return set(tokenize(snippet.text)) - {item.name for item in snippet.definitions}


def _imports_after_code(snippets: list[Snippet]) -> list[Snippet]:
    """Move each file's imports behind its first code, without which they are not packed."""
    order = {snippet: float(position) for position, snippet in enumerate(snippets)}
    imports = list(filter(is_only_imports, snippets))
    for snippet in imports:
        code = (item for item in snippets if item.document == snippet.document and item not in imports)
        order[snippet] = max(order[snippet], order[next(code, snippet)] + 0.5)
    return sorted(snippets, key=order.__getitem__)


def _density(snippet: Snippet) -> float:
    return 1000 * snippet.score / (len(snippet.text) + _PASSAGE_OVERHEAD_CHARS)
