"""Build a request's context: its pins first, then the code that it needs. The budget is only a ceiling."""

from collections.abc import Iterable
from itertools import islice

from indexer.common.settings import Settings
from indexer.common.text import replace_surrogates
from indexer.context.mixture import estimate, estimate_with_terms
from indexer.context.nearest_tests import nearest_tests
from indexer.context.overview import is_overview_request, readme_snippets, repository_map
from indexer.context.packing import Packer
from indexer.context.pins import pack_pins
from indexer.context.references import pack_references
from indexer.context.selection import (
    RelevantCode,
    callee_pointers,
    is_only_imports,
    named_snippets,
    origin_snippets,
)
from indexer.protocol import CodeContext, GetContext, Search, SearchResult
from indexer.search.document import Snippet
from indexer.search.evidence import (
    NamedDefinitions,
    asks_for_references,
    is_written_as_code,
    named_definitions,
    names_in,
    needs_code,
)
from indexer.search.intent import is_question, mentions_rename, requested_roles, without_closing_words
from indexer.search.notices import incomplete_index_notice, weak_context_notice
from indexer.search.query import Query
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

_SNIPPETS_WITH_CALLEE_POINTERS = 2
_MAX_CALLEE_POINTERS = 6
_MAX_LIKELY_POINTERS = {"symbol": 10, "question": 40, "report": 10}


def build_context(index: IndexSnapshot, request: GetContext) -> CodeContext:
    query = without_closing_words(parse_masked_query(index, request.question))
    tokens = request.budget or Settings.budget
    if request.free_tokens is not None:
        tokens = min(tokens, request.free_tokens)
    packer = Packer(tokens, request.already_shown)
    if index.pending_files:
        packer.add_notice(incomplete_index_notice(index))
    pack_pins(index, query, request.pins, packer)
    if request.budget:
        _pack_retrieved(Retriever(index, query), request, packer)
    return {**packer.finish(), "complete": not index.pending_files}


def search_for_model(index: IndexSnapshot, request: Search) -> SearchResult:
    """Answer a model's search with the passages and pointers that a context would have."""
    query = parse_masked_query(index, request.query)
    retriever = Retriever(index, query, files_in_scope(index, request.scope))
    packer = Packer(Settings.budget, max_passages=request.limit)
    code = RelevantCode(retriever, estimate(retriever))
    exact = _pack_code(code, named_definitions(retriever), packer, request.limit * _CHARS_PER_SEARCH_HIT)
    packer.add_pointers(code.next_likeliest(packer), 3 * request.limit)
    context = packer.finish()
    result = search_result(retriever, request.scope, context["passages"], bool(exact))
    return {**result, "pointers": context["pointers"]}


def _pack_retrieved(retriever: Retriever, request: GetContext, packer: Packer) -> None:
    """Decide what the request needs, and pack that."""
    index, query = retriever.index, retriever.query
    if is_overview_request(index, query, bool(request.earlier_text)):
        if not request.pins:  # With a pin, "explain this" refers to the pin.
            packer.add_map(repository_map(index, min(packer.remaining // 2, _MAX_MAP_CHARS)))
            _pack(readme_snippets(retriever), packer, truncate_for=query)
        return

    recent_text = request.earlier_text[-_MAX_EARLIER_CHARS:]
    named = named_definitions(retriever) or _implied_name(retriever, f"{request.terms} {recent_text}")
    # A lower-case word may only happen to be a name, so it does not replace the ranking.
    certain = (name for name in named if is_written_as_code(name) or not name.islower())
    if any(asks_for_references(retriever, name) for name in certain):
        _pack(named_snippets(retriever, named, {}), packer, packer.remaining // 3, truncate_for=query)
        pack_references(retriever, named, packer)
    elif request.terms.strip() or named or needs_code(retriever, request.earlier_text):
        _pack_ranked(retriever, request, named, packer)
    elif "docs" in requested_roles(query.text) and recent_text.strip():
        docs = {file for file in index.catalog.paths if retriever.role(file) == "docs"}
        in_docs = _retriever_for(index, recent_text, docs)
        snippets = RelevantCode(in_docs, estimate(in_docs)).select([], packer)
        _pack(snippets, packer, packer.reserve_all_but(_MAX_FOLLOW_UP_CHARS))


def _implied_name(retriever: Retriever, text: str) -> NamedDefinitions:
    """Resolve the `it` of `who calls it?` to the most frequent name in the terms and the conversation."""
    query = retriever.query
    if (is_question(query) or mentions_rename(query)) and asks_for_references(retriever, ""):
        return dict(islice(names_in(retriever, text).items(), 1))
    return {}


def _retriever_for(index: IndexSnapshot, text: str, scope: set[int] | None = None) -> Retriever:
    return Retriever(index, Query.one_line(index.parse_options.masker.mask(replace_surrogates(text))), scope)


def _pack_ranked(retriever: Retriever, request: GetContext, named: NamedDefinitions, packer: Packer) -> None:
    """Pack the code, its references, and for a possible change its tests. Then point to more."""
    query = retriever.query
    terms = _retriever_for(retriever.index, request.terms) if request.terms.strip() else None
    if terms and needs_code(retriever, request.earlier_text):
        code = RelevantCode(retriever, estimate_with_terms(retriever, terms))
    else:
        code = RelevantCode(retriever, estimate(terms or retriever))
    may_change_code = query.kind != "symbol" and not is_question(query) and code.chunks
    tests = nearest_tests(retriever, code.edit) if may_change_code else []
    code_chars = max(packer.remaining - sum(map(packer.cost, tests)), _CODE_BEFORE_TESTS_CHARS)
    exact = _pack_code(code, named, packer, min(code_chars, _MAX_CODE_CHARS[query.kind]))
    pack_references(retriever, named, packer)
    _pack(tests, packer)
    if not exact and not request.pins:
        packer.add_notice(weak_context_notice(terms or retriever, code.chunks.values()))
    if may_change_code:
        callers = code.select(exact, packer)[:_SNIPPETS_WITH_CALLEE_POINTERS]
        packer.add_pointers(callee_pointers(retriever, callers, packer), _MAX_CALLEE_POINTERS)
    packer.add_pointers(code.next_likeliest(packer), _MAX_LIKELY_POINTERS[query.kind])


def _pack_code(code: RelevantCode, named: NamedDefinitions, packer: Packer, max_chars: int) -> list[Snippet]:
    """Pack the exact matches and return them. Other code follows, up to `max_chars` in all."""
    retriever = code.retriever
    reserve = packer.reserve_all_but(max_chars)
    exact = [*origin_snippets(retriever), *named_snippets(retriever, named, code.edit.files)]
    _pack(exact, packer, truncate_for=retriever.query)
    _pack(code.select(exact, packer), packer, reserve, truncate_for=None if exact else retriever.query)
    return exact


def _pack(
    snippets: Iterable[Snippet], packer: Packer, reserve: int = 0, truncate_for: Query | None = None
) -> None:
    """Add each snippet that fits. With `truncate_for`, the first ignores the reserve, and is cut to fit."""
    for position, snippet in enumerate(snippets):
        if is_only_imports(snippet) and not packer.has_document(snippet.document):
            continue
        if position > 0 or not truncate_for:
            packer.add_if_new(snippet, reserve)
        elif not packer.add_if_new(snippet):
            packer.add_truncated(snippet, truncate_for)
