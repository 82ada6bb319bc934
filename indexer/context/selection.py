"""Select the snippets that are relevant enough to justify their tokens.

A snippet's *density* is the probability that it is needed, per 1,000 characters.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import nlargest
from math import inf

from indexer.common.file_types import detect_role
from indexer.context.expansion import (
    callee_snippets,
    caller_snippets,
    expand,
    helpers_of,
    whole_if_small,
)
from indexer.context.mixture import Estimate
from indexer.context.packing import Packer, Snippet
from indexer.parsing.cards import IMPORT_LINE
from indexer.passages import LIKELY_REASON
from indexer.protocol import Pointer
from indexer.search.document import Document, Excerpt, preamble_start
from indexer.search.evidence import NamedDefinitions
from indexer.search.origins import find_origins
from indexer.search.retriever import Retriever
from indexer.storage.catalog import ChunkRow

_MAX_CANDIDATES = 150
_PASSAGE_OVERHEAD_CHARS = 100  # For the heading and gap marks.
_MIN_DENSITY = {"symbol": 0.04, "question": 0.006, "report": 0.0075}
_MIN_UNWANTED_PROBABILITY = 0.3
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

_NAMED_REASON = "named in the request"
_ORIGIN_REASONS = {
    "route": "handles that URL",
    "translation": "shows that text",
    "message": "writes that message",
}


class RelevantCode:
    """The ranked code for one request."""

    def __init__(self, retriever: Retriever, estimate: Estimate) -> None:
        self._retriever = retriever
        self.chunks, reasons = estimate
        best = nlargest(_MAX_CANDIDATES, self.chunks, key=self.chunks.__getitem__)
        best = [
            chunk
            for chunk in best
            if not _is_unwanted(retriever, chunk.file) or self.chunks[chunk] >= _MIN_UNWANTED_PROBABILITY
        ] or best
        ranked = [Snippet.from_chunk(retriever, chunk, self.chunks[chunk], reasons[chunk]) for chunk in best]
        callers = [
            caller
            for snippet in ranked[: _SNIPPETS_WITH_CALLERS if retriever.query.is_short else 0]
            for caller in caller_snippets(retriever, snippet, _CALLER_SHARE * snippet.excerpt.score)
        ]
        self._ranked = sorted(ranked + callers, key=_probability, reverse=True)

    def select(self, exact: Sequence[Snippet], packer: Packer) -> list[Snippet]:
        """Return the exact matches or else the best snippet, then what is dense enough, densest first."""
        query = self._retriever.query
        code = [snippet for snippet in self._ranked if not is_only_imports(snippet)]
        first = list(exact) or [expand(snippet) for snippet in code[:1]]
        if query.is_short:
            probable = [expand(item) for item in code if item.excerpt.score >= _MIN_LEADING_PROBABILITY]
            completions = self._complete(list(dict.fromkeys(first + probable)), packer)
            floor = _MIN_PROBABILITY_BESIDE_EXACT if exact and query.kind != "report" else 0
            likely = (snippet for snippet in self._ranked if snippet.excerpt.score >= floor)
            selected = [
                *map(expand, self._above_threshold(likely)),
                *self._above_threshold(completions),
            ]
        else:  # For a long report, more snippets are worth more than complete ones.
            selected = self._above_threshold(self._ranked)
        # With few passages allowed, short ones must not take the places of likelier ones.
        order = _probability if packer.max_passages < inf else _density
        return first + _imports_after_code(sorted(selected, key=order, reverse=True))

    def next_likeliest(self, packer: Packer) -> Iterator[Pointer]:
        """Yield the most probable definitions that the model has not been shown, each once."""
        unshown: dict[tuple[Document, str | int], Excerpt] = {}
        for snippet in self._ranked:
            document, excerpt = snippet
            if excerpt.score < _MIN_POINTER_PROBABILITY or is_only_imports(snippet) or packer.covers(snippet):
                continue
            key = document, excerpt.symbol or excerpt.start
            best = unshown.setdefault(key, document.expand_to_functions(excerpt, _MAX_POINTER_CHARS))
            joined = best._replace(start=min(best.start, excerpt.start), end=max(best.end, excerpt.end))
            if len(document.text(joined.start, joined.end)) <= _MAX_POINTER_CHARS:
                unshown[key] = joined
        return (document.pointer(excerpt, LIKELY_REASON) for (document, _), excerpt in unshown.items())

    def _above_threshold(self, snippets: Iterable[Snippet]) -> list[Snippet]:
        threshold = _MIN_DENSITY[self._retriever.query.kind]
        return [snippet for snippet in snippets if _density(snippet) >= threshold]

    def _complete(self, leading: list[Snippet], packer: Packer) -> Iterator[Snippet]:
        """Yield the small files of the leading snippets, and the definitions that those snippets use."""
        for snippet in leading:
            document, excerpt = snippet
            probability = max(excerpt.score, _MIN_LEADING_PROBABILITY)
            if not packer.shown_earlier(document):
                yield from whole_if_small(snippet, probability)
            yield from helpers_of(snippet, _HELPER_SHARE * probability)
            if detect_role(document.path) == "source":
                yield from callee_snippets(self._retriever, snippet, _CALLEE_SHARE * probability)


def named_snippets(
    retriever: Retriever, named: NamedDefinitions, chunks: Mapping[ChunkRow, float]
) -> Iterator[Snippet]:
    """Yield each named definition whole. Of several with one name, those in the likeliest files win."""
    files: dict[str, float] = defaultdict(float)
    for chunk, probability in chunks.items():
        files[retriever.path(chunk.file)] += probability
    for pointers in named.values():
        for pointer in sorted(pointers, key=lambda item: -files[item["path"]])[:_MAX_DEFINITIONS_PER_NAME]:
            document = retriever.document(retriever.file_id(pointer["path"]), pointer.get("cell", 0))
            excerpt = Excerpt(
                pointer["start_line"], pointer["end_line"], pointer["symbol"], 1.0, _NAMED_REASON
            )
            yield Snippet(document, _shorten_type(document, excerpt))


def origin_snippets(retriever: Retriever) -> Iterator[Snippet]:
    """Yield a handler whole, unless it is long, and the code around any other origin."""
    for chunk, line, signal, symbol, end in find_origins(retriever):
        document, excerpt = snippet = Snippet.from_chunk(retriever, chunk, 1.0, _ORIGIN_REASONS[signal])
        if end and len(document.text(line, end)) <= _MAX_HANDLER_CHARS:
            start = preamble_start(document.lines, line)
            yield Snippet(document, excerpt._replace(start=start, end=end, symbol=symbol))
        elif signal != "message" or retriever.role_prior(chunk.file) >= 1:  # A test only expects the message.
            yield expand(snippet)


def _shorten_type(document: Document, excerpt: Excerpt) -> Excerpt:
    """Cut a long type after its first member."""
    members = [
        item for item in document.overlapping(excerpt) if item.qualified.startswith(f"{excerpt.symbol}.")
    ]
    is_function = any(item.kind == "function" for item in document.enclosing(excerpt.end))
    if members and not is_function and len(document.text(excerpt.start, excerpt.end)) > _MAX_NAMED_TYPE_CHARS:
        return excerpt._replace(end=members[0].end)
    return excerpt


def _imports_after_code(snippets: list[Snippet]) -> list[Snippet]:
    """Move each file's imports behind its first code, without which they are not packed."""
    order = {snippet: float(position) for position, snippet in enumerate(snippets)}
    imports = list(filter(is_only_imports, snippets))
    for snippet in imports:
        code = (item for item in snippets if item.document == snippet.document and item not in imports)
        order[snippet] = max(order[snippet], order[next(code, snippet)] + 0.5)
    return sorted(snippets, key=order.__getitem__)


def is_only_imports(snippet: Snippet) -> bool:
    """Return whether a snippet has imports and no definition. In a script, most lines must be imports."""
    document, excerpt = snippet
    if any(item.kind != "module" for item in document.overlapping(excerpt)):
        return False
    import_count = len(IMPORT_LINE.findall(snippet.text))
    if document.definitions:
        return import_count > 0 and document.language != "markdown"
    return 2 * import_count > len([line for line in snippet.text.split("\n") if line.strip()])


def _is_unwanted(retriever: Retriever, file: int) -> bool:
    """Mark tests, which a change gets separately, and files without logic, unless the request asks for them."""
    role = detect_role(retriever.path(file))
    return role in ("test", "locale", "generated") and retriever.role_prior(file) < 1


def _probability(snippet: Snippet) -> float:
    return snippet.excerpt.score


def _density(snippet: Snippet) -> float:
    return 1000 * snippet.excerpt.score / (len(snippet.text) + _PASSAGE_OVERHEAD_CHARS)
