"""Build a request's context: its pins first, then the code that it needs. The budget is only a ceiling."""

from collections.abc import Iterable
from itertools import islice
from math import ceil

from indexer.common.file_types import detect_role
from indexer.common.settings import Settings
from indexer.common.text import replace_surrogates
from indexer.context.expansion import callees_of
from indexer.context.mixture import estimate, estimate_with_terms
from indexer.context.nearest_tests import nearest_tests
from indexer.context.overview import is_overview_request, readme_snippets, repository_map
from indexer.context.packing import Packer, Snippet
from indexer.context.pins import pack_pins
from indexer.context.references import pack_references
from indexer.context.selection import (
    RelevantCode,
    is_only_imports,
    named_snippets,
    origin_snippets,
)
from indexer.passages import CHARACTERS_PER_TOKEN, empty_context, render_context
from indexer.protocol import CodeContext, GetContext, Search, SearchResult
from indexer.search.document import Excerpt
from indexer.search.evidence import (
    NamedDefinitions,
    asks_for_references,
    is_written_as_code,
    named_definitions,
    names_in,
    needs_code,
    references_to,
)
from indexer.search.intent import is_question, mentions_rename, requested_roles, without_closing_words
from indexer.search.notices import incomplete_index_notice, weak_context_notice
from indexer.search.query import Query
from indexer.search.related_tests import predict_edit
from indexer.search.retriever import Retriever, parse_masked_query
from indexer.search.search import search_result
from indexer.storage.scope import files_in_scope
from indexer.storage.snapshot import IndexSnapshot

_MAX_CODE_CHARS = {"symbol": 6000, "question": 10_400, "report": 22_000}  # Beside what is named.
_CODE_BEFORE_TESTS_CHARS = 12_000  # The code to change gets this much before any is reserved for its tests.
_CHARS_PER_SEARCH_HIT = 1500
_MAX_MAP_CHARS = 8000
_MAX_EARLIER_CHARS = 2000  # The end of the conversation, which a follow-up refers to.
_MAX_FOLLOW_UP_CHARS = 3000

_MAX_NAMES_WITH_REFERENCES = 2
_SNIPPETS_WITH_CALLEE_POINTERS = 2
_MAX_CALLEE_POINTERS = 6
_MAX_LIKELY_POINTERS = {"symbol": 10, "question": 40, "report": 10}


def build_context(index: IndexSnapshot, request: GetContext) -> CodeContext:
    query = without_closing_words(parse_masked_query(index, request.question))
    tokens = request.budget or Settings.budget
    if request.free_tokens is not None:
        tokens = min(tokens, request.free_tokens)
    packer = Packer(tokens * CHARACTERS_PER_TOKEN, request.already_shown)
    builder = _ContextBuilder(Retriever(index, query), packer)
    context = builder.context

    if index.pending_files:
        builder.add_notice(incomplete_index_notice(index))
    context["outlines"] = pack_pins(index, query, request.pins, packer)
    if request.budget:
        builder.add_retrieved_code(request)

    context["complete"] = not index.pending_files
    context["passages"] = packer.passages()
    context["pointers"] = packer.pointers
    context["tokens"] = ceil(len(render_context(context)) / CHARACTERS_PER_TOKEN)
    return context


def search_for_model(index: IndexSnapshot, request: Search) -> SearchResult:
    """Answer a model's search with the passages and pointers that a context would have."""
    query = parse_masked_query(index, request.query)
    retriever = Retriever(index, query, files_in_scope(index, request.scope))
    packer = Packer(Settings.budget * CHARACTERS_PER_TOKEN, max_passages=request.limit)
    code = RelevantCode(retriever, estimate(retriever))
    builder = _ContextBuilder(retriever, packer)
    exact = builder.add_code(code, named_definitions(retriever), request.limit * _CHARS_PER_SEARCH_HIT)
    packer.add_pointers(code.next_likeliest(packer), 3 * request.limit)
    result = search_result(retriever, request.scope, packer.passages(), bool(exact))
    return {**result, "pointers": packer.pointers}


class _ContextBuilder:
    def __init__(self, retriever: Retriever, packer: Packer) -> None:
        self.context = empty_context()
        self._retriever = retriever
        self._query = retriever.query
        self._packer = packer

    def add_retrieved_code(self, request: GetContext) -> None:
        """Decide what the request needs, and pack that."""
        retriever = self._retriever
        index = retriever.index
        if is_overview_request(index, self._query, bool(request.earlier_text)):
            if not request.pins:  # With a pin, "explain this" refers to the pin.
                self._add_overview()
            return

        terms = self._retriever_for(request.terms) if request.terms.strip() else None
        recent_text = request.earlier_text[-_MAX_EARLIER_CHARS:]
        named = named_definitions(retriever) or self._implied_name(f"{request.terms} {recent_text}")
        # A lower-case word may only happen to be a name, so it does not replace the ranking.
        certain = (name for name in named if is_written_as_code(name) or not name.islower())
        if any(asks_for_references(retriever, name) for name in certain):
            self._pack(named_snippets(retriever, named, {}), self._packer.remaining // 3, force_first=True)
            self._add_references(named)
        elif terms or named or needs_code(retriever, request.earlier_text):
            self._add_ranked_code(request, terms, named)
        elif "docs" in requested_roles(self._query.text) and recent_text.strip():
            self._add_docs_about(recent_text)

    def add_code(self, code: RelevantCode, named: NamedDefinitions, max_chars: int) -> list[Snippet]:
        """Pack the exact matches and return them. Other code follows, up to `max_chars` in all."""
        reserve = self._packer.reserve_all_but(max_chars)
        exact = [*origin_snippets(self._retriever), *named_snippets(self._retriever, named, code.chunks)]
        self._pack(exact, force_first=True)
        self._pack(code.select(exact, self._packer), reserve, force_first=not exact)
        return exact

    def add_notice(self, notice: str) -> None:
        """Add a line to the notice, if it fits."""
        if notice and len(notice) < self._packer.remaining:
            self._packer.charge(notice)
            self.context["notice"] = f"{self.context.get('notice', '')}\n{notice}".lstrip()

    def _retriever_for(self, text: str, scope: set[int] | None = None) -> Retriever:
        index = self._retriever.index
        masked = index.parse_options.masker.mask(replace_surrogates(text))
        return Retriever(index, Query.one_line(masked), scope)

    def _implied_name(self, text: str) -> NamedDefinitions:
        """Resolve the `it` of `who calls it?` to the most frequent name in the terms and the conversation."""
        query = self._query
        if (is_question(query) or mentions_rename(query)) and asks_for_references(self._retriever, ""):
            return dict(islice(names_in(self._retriever, text).items(), 1))
        return {}

    def _add_overview(self) -> None:
        max_chars = min(self._packer.remaining // 2, _MAX_MAP_CHARS)
        self.context["map"] = repository_map(self._retriever.index, max_chars)
        self._packer.charge(render_context({**empty_context(), "map": self.context["map"]}))
        self._pack(readme_snippets(self._retriever), force_first=True)

    def _add_docs_about(self, text: str) -> None:
        docs = {file for file, path in self._retriever.catalog.paths.items() if detect_role(path) == "docs"}
        retriever = self._retriever_for(text, docs)
        snippets = RelevantCode(retriever, estimate(retriever)).select([], self._packer)
        self._pack(snippets, self._packer.reserve_all_but(_MAX_FOLLOW_UP_CHARS))

    def _add_ranked_code(self, request: GetContext, terms: Retriever | None, named: NamedDefinitions) -> None:
        """Pack the code, its references, and for a possible change its tests. Then point to more."""
        retriever = self._retriever
        packer = self._packer
        kind = self._query.kind
        if terms and needs_code(retriever, request.earlier_text):
            code = RelevantCode(retriever, estimate_with_terms(retriever, terms))
        else:
            code = RelevantCode(retriever, estimate(terms or retriever))
        may_change_code = kind != "symbol" and not is_question(self._query) and code.chunks
        tests = nearest_tests(retriever, predict_edit(code.chunks)) if may_change_code else []
        test_chars = sum(map(packer.cost, tests))
        max_chars = min(max(packer.remaining - test_chars, _CODE_BEFORE_TESTS_CHARS), _MAX_CODE_CHARS[kind])
        exact = self.add_code(code, named, max_chars)
        self._add_references(named)
        self._pack(tests)
        if not exact and not request.pins:
            self.add_notice(weak_context_notice(terms or retriever, code.chunks.values()))
        if may_change_code:
            self._add_callee_pointers(code.select(exact, self._packer)[:_SNIPPETS_WITH_CALLEE_POINTERS])
        packer.add_pointers(code.next_likeliest(packer), _MAX_LIKELY_POINTERS[kind])

    def _add_references(self, named: NamedDefinitions) -> None:
        for name, definitions in islice(named.items(), _MAX_NAMES_WITH_REFERENCES):
            references = references_to(self._retriever, name, definitions)
            if references.lines or definitions:
                is_requested = asks_for_references(self._retriever, name)
                self.add_notice(pack_references(self._retriever, references, self._packer, is_requested))

    def _add_callee_pointers(self, callers: list[Snippet]) -> None:
        callees = (
            Snippet(document, Excerpt(definition.start, definition.end, definition.qualified))
            for caller in callers
            for document, definition in callees_of(self._retriever, caller)
        )
        # Keep one of several overloads.
        unshown = {
            (item.document, item.excerpt.symbol): item for item in callees if not self._packer.covers(item)
        }
        pointers = (document.pointer(excerpt, "called above") for document, excerpt in unshown.values())
        self._packer.add_pointers(pointers, _MAX_CALLEE_POINTERS)

    def _pack(self, snippets: Iterable[Snippet], reserve: int = 0, force_first: bool = False) -> None:
        """Add each snippet that fits. With `force_first`, the first ignores the reserve and may be truncated."""
        for position, snippet in enumerate(snippets):
            if is_only_imports(snippet) and not self._packer.has_document(snippet.document):
                continue
            if position > 0 or not force_first:
                self._packer.add_if_new(snippet, reserve)
            elif not self._packer.add_if_new(snippet):
                self._packer.add_truncated(snippet, self._query)
