"""Select the snippets that are relevant enough to justify their tokens.

A snippet's *density* is the probability that it is needed, per 1,000 characters.
"""

from collections.abc import Iterator

from indexer.common.file_types import detect_role
from indexer.context.packing import Packer, Snippet
from indexer.parsing.cards import IMPORT_LINE
from indexer.protocol import Pointer
from indexer.search.error_messages import find_message_origin
from indexer.search.query import Query
from indexer.search.ranking import MAX_CONTEXT_FILES, Scored, rank_chunks, rank_files, softmax
from indexer.search.retriever import Retriever
from indexer.storage.catalog import ChunkRow, DefinitionRow

_CLEAR_ANSWER_PROBABILITY = 0.5  # Of the top file.
_PASSAGE_OVERHEAD_CHARS = 150  # For the heading and gap marks.
# A report has the lowest threshold, because a change needs every place that it touches.
_MIN_DENSITY = {"symbol": 0.04, "question": 0.015, "report": 0.005}
_MIN_DENSITY_FOR_SHORT_REPORT = 0.0125  # A short report usually describes a small change.
_MIN_DENSITY_FOR_TASK = 0.0175
_MIN_POINTER_PROBABILITY = 0.01
_MAX_EXPANDED_FUNCTION_CHARS = 3000
_MAX_EXPANDED_ENTRY_POINT_CHARS = 8000
_MAX_NAMED_FUNCTIONS = 4

_NAMED_REASON = "named in the request"
# A passage's reason comes from the first of these signals that contributed to its score.
_REASONS = {
    "line": "the request points here",
    "defines": _NAMED_REASON,
    "named": _NAMED_REASON,
    "quoted": "has text that the request quotes",
    "text": "matches the request",
}


class RelevantCode:
    """The ranked code for one request. `snippets` has what should be packed, in order of priority."""

    def __init__(self, retriever: Retriever) -> None:
        self._retriever = retriever
        self._query = retriever.query
        self.files = _file_probabilities(retriever)
        self.chunks = rank_chunks(retriever, list(self.files))
        self._ranked = sorted(self._score_chunks(), key=lambda snippet: -snippet.excerpt.score)
        self.named_functions = self._find_named_functions()
        exact = [*self._find_message_origin(), *self.named_functions]
        top_probability = max(self.files.values(), default=0)
        self.has_clear_answer = bool(exact) or top_probability >= _CLEAR_ANSWER_PROBABILITY
        self.snippets = (exact or self._top_snippet()) + self._select_by_density()

    def entry_points(self, limit: int) -> list[Snippet]:
        """Return the functions that an explanation starts from. Source code is preferred to tests and docs."""
        source = (
            list(filter(_is_source_code, self.snippets)) or list(filter(_is_source_code, self._ranked))[:1]
        )
        best = (source or self.snippets)[:limit]
        return [self._expand(snippet, _MAX_EXPANDED_ENTRY_POINT_CHARS) for snippet in best]

    def runner_up_pointers(self, packer: Packer) -> Iterator[Pointer]:
        """Yield the most probable definitions that the model has not been shown."""
        for document, excerpt in self._ranked:
            if excerpt.score < _MIN_POINTER_PROBABILITY:
                return
            named = (item for item in document.overlapping(excerpt) if item.qualified == excerpt.symbol)
            definition = next(named, None)
            if (
                definition
                and definition.kind != "heading"
                and not packer.covers_line(document, definition.start)
            ):
                yield document.pointer(definition, "may be relevant")

    def _score_chunks(self) -> Iterator[Snippet]:
        """Give each matching chunk its file's probability, times its own within the file."""
        for file, chunks in self.chunks.items():
            matching = [chunk for chunk in chunks if chunk.contributions] or chunks[:1]
            probabilities = softmax(matching)
            for chunk in matching:
                probability = self.files[file] * probabilities[chunk.item]
                yield Snippet.from_chunk(
                    self._retriever, chunk.item, probability, _reason(self._query, chunk)
                )

    def _top_snippet(self) -> list[Snippet]:
        code = [snippet for snippet in self._ranked if not is_only_imports(snippet)]
        return [self._expand(snippet) for snippet in code[:1]]

    def _select_by_density(self) -> list[Snippet]:
        """Return the snippets above the density threshold, densest first. Imports follow their file's code."""
        threshold = _min_density(self._query)
        selected = [snippet for snippet in self._ranked if _density(snippet) >= threshold]
        selected.sort(key=_density, reverse=True)
        order = {snippet: float(position) for position, snippet in enumerate(selected)}
        for imports in filter(is_only_imports, selected):
            code = (
                item for item in selected if item.document == imports.document and not is_only_imports(item)
            )
            order[imports] = max(order[imports], order[next(code, imports)] + 0.5)
        selected.sort(key=order.__getitem__)
        # For a long report, more snippets are worth more than whole functions.
        return [self._expand(snippet) for snippet in selected] if self._query.is_short else selected

    def _expand(self, snippet: Snippet, max_chars: int = _MAX_EXPANDED_FUNCTION_CHARS) -> Snippet:
        document, excerpt = snippet
        return Snippet(
            document, document.expand_to_functions(excerpt, self._query.requested_names, max_chars)
        )

    def _find_message_origin(self) -> Iterator[Snippet]:
        origin = find_message_origin(self._retriever)
        if origin and self._retriever.role_prior(origin.chunk.file) >= 1:  # A test only expects the message.
            yield self._expand(Snippet.from_chunk(self._retriever, origin.chunk, 1.0, "writes that message"))

    def _find_named_functions(self) -> list[Snippet]:
        """Return the whole function for each identifier of a short request, from the most probable file."""
        query = self._query
        names = query.requested_names if query.kind == "symbol" else query.requested_names & query.identifiers
        rows = [row for row in self._retriever.definitions if row.definition.name in names]
        rows = [row for row in rows if row.definition.kind == "function" and row.file in self.files]

        def order(row: DefinitionRow) -> tuple[bool, float]:
            is_fully_named = set(row.definition.qualified.split(".")) <= query.names
            return not is_fully_named, -self.files[row.file]

        by_name: dict[str, Snippet] = {}
        for row in sorted(rows, key=order):
            document = self._retriever.document(row.file, row.cell)
            excerpt = document.excerpt_of(row.definition, 1.0, _NAMED_REASON)
            by_name.setdefault(row.definition.name, Snippet(document, excerpt))
        return list(by_name.values())[:_MAX_NAMED_FUNCTIONS]


def is_only_imports(snippet: Snippet) -> bool:
    """Return whether a snippet has imports and no definition. In a script, most lines must be imports."""
    document, excerpt = snippet
    if any(item.kind != "module" for item in document.overlapping(excerpt)):
        return False
    import_count = len(IMPORT_LINE.findall(snippet.text))
    if document.definitions:
        return import_count > 0 and document.language != "markdown"
    return 2 * import_count > len([line for line in snippet.text.split("\n") if line.strip()])


def _file_probabilities(retriever: Retriever) -> dict[int, float]:
    """Rank the files, and drop tests that were not asked for: a change gets its nearest tests separately."""
    files = softmax(rank_files(retriever)[:MAX_CONTEXT_FILES])
    for file in list(files)[1:]:
        if detect_role(retriever.path(file)) == "test" and retriever.role_prior(file) < 1:
            del files[file]
    return files


def _is_source_code(snippet: Snippet) -> bool:
    return detect_role(snippet.document.path) == "source" and not is_only_imports(snippet)


def _density(snippet: Snippet) -> float:
    return 1000 * snippet.excerpt.score / (len(snippet.text) + _PASSAGE_OVERHEAD_CHARS)


def _min_density(query: Query) -> float:
    if query.is_task:
        return _MIN_DENSITY_FOR_TASK
    if query.kind == "report" and query.is_short:
        return _MIN_DENSITY_FOR_SHORT_REPORT
    return _MIN_DENSITY[query.kind]


def _reason(query: Query, chunk: Scored[ChunkRow]) -> str:
    # An English word that happens to equal a definition's name does not count as naming it.
    is_named = query.kind == "symbol" or not query.identifiers.isdisjoint(chunk.item.symbol.split("."))
    for signal, reason in _REASONS.items():
        if signal in chunk.contributions and (is_named or reason != _NAMED_REASON):
            return reason
    return "near in meaning"
