"""Find the code that a request points to, without ranking: by a name, a path, a URL, a label or a message."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from indexer.common.file_types import detect_role
from indexer.graph.references import find_references
from indexer.parsing.names import split_qualified_name
from indexer.protocol import FindReferences, FindSymbol, HasFirmEvidence, LineMatch, Pointer
from indexer.routes.finder import find_routes
from indexer.search.error_messages import find_message_origin
from indexer.search.intent import is_question, mentions_references, mentions_rename, topic_words
from indexer.search.query import looks_like_code
from indexer.search.retriever import Retriever, parse_masked_query
from indexer.search.symbols import find_indexed_definitions, find_symbol
from indexer.search.translations import find_key_uses
from indexer.storage.catalog import ChunkRow
from indexer.storage.gaps import skipped_notice
from indexer.storage.snapshot import IndexSnapshot
from indexer.storage.terms import stem, terms

_MAX_NAMES = 4
_MAX_KEY_USES = 3
_MAX_WORD_DEFINITIONS = 5  # A plain word with more definitions is not meant as a name.
_MAX_RENAME_WORDS = 3  # Beside the old name: the new one, and a description.
_MIN_MESSAGE_WORDS = 2  # Topic words. Many programs print `Are you sure?`, but a user does not mean that.
_MIN_NEW_COVERAGE = 0.6  # Of a follow-up's new words, in the best chunk.
_NAME = re.compile(r"(?P<quote>`)?(?P<name>(?:\(\*\w+\)\.)?[\w$]+(?:(?:\.|::|#|->)[\w$]+)*)(?P<call>\()?")

NamedDefinitions = dict[str, list[Pointer]]  # By the name as it was written.


class Origin(NamedTuple):
    """Code that answers a query, whatever its rank."""

    chunk: ChunkRow
    line: int
    signal: str
    symbol: str = ""
    end: int = 0  # Of a handler or a route.


class References(NamedTuple):
    name: str
    lines: Sequence[LineMatch]
    is_textual: bool  # Whole-word matches, including comments and docs, instead of resolved references.
    gaps: str  # Names the code files that were not searched, if any.


def find_origins(retriever: Retriever) -> list[Origin]:
    """Return a URL's handler and route, then the uses of a translated text, then the line that prints a message."""
    if retriever.mode == "vector":
        return []
    query = retriever.query
    origins = []
    for path, definition in find_routes(retriever.index, query.text, is_report=not query.is_short):
        if chunk := retriever.chunk_at(path, 0, definition.start):
            origins.append(Origin(chunk, definition.start, "route", definition.qualified, definition.end))
    for file, cell, line in find_key_uses(retriever)[:_MAX_KEY_USES]:
        if chunk := retriever.chunk_at(retriever.path(file), cell, line):
            origins.append(Origin(chunk, line, "translation"))
    if message := find_message_origin(retriever):
        origins.append(Origin(message.chunk, message.line, "message"))
    return origins


def has_firm_evidence(index: IndexSnapshot, request: HasFirmEvidence) -> bool:
    return _has_firm_evidence(Retriever(index, parse_masked_query(index, request.question), mode="keyword"))


def _has_firm_evidence(retriever: Retriever) -> bool:
    query = retriever.query
    may_be_message = len(topic_words(query)) >= _MIN_MESSAGE_WORDS
    return bool(
        retriever.file_mentions
        or names_in(retriever, query.text)
        or (may_be_message and find_message_origin(retriever))
    )


def needs_code(retriever: Retriever, earlier_text: str) -> bool:
    """Return whether a request without search terms has enough of a topic to retrieve code for."""
    query = retriever.query
    words = topic_words(query)
    if not earlier_text:
        return bool(words) or is_question(query) or _points_to_code(retriever)
    # A follow-up needs new words that the code uses in its names. One is enough only in a question.
    earlier_terms = set(terms(earlier_text).split())
    new_terms = {stem(word) for word in words} - earlier_terms
    in_names = [term for term in new_terms if retriever.file_index.frequency("names", term)]
    coverage = retriever.chunk_index.coverage("text", in_names, 1)
    is_new_topic = len(in_names) >= (1 if is_question(query) else 2) and 2 * len(in_names) >= len(new_terms)
    is_matched = max(coverage.values(), default=0) >= _MIN_NEW_COVERAGE or not query.is_short
    return (is_new_topic and is_matched) or _points_to_code(retriever)


def _points_to_code(retriever: Retriever) -> bool:
    """A URL or a label is not firm evidence: the answer often lies behind its code, where search terms lead."""
    return _has_firm_evidence(retriever) or any(item.signal != "message" for item in find_origins(retriever))


def names_in(retriever: Retriever, text: str) -> NamedDefinitions:
    """Return the most frequent defined names that are written as code: `a_b`, `aB`, `a.b`, `a()` or in backticks."""
    named: NamedDefinitions = {}
    code = (name for quote, name, call in _NAME.findall(text) if quote or call or is_written_as_code(name))
    for name, _ in Counter(code).most_common():
        if len(named) < _MAX_NAMES and (definitions := _definitions_of(retriever, name)):
            named[name] = definitions
    return named


def is_written_as_code(name: str) -> bool:
    return looks_like_code(name) or not name.isalnum()


def named_definitions(retriever: Retriever) -> NamedDefinitions:
    """Return what a short request names. A plain word counts if it is all that the request is about."""
    query = retriever.query
    named = names_in(retriever, query.text) if query.is_short else {}
    words = query.content_words if query.kind == "symbol" else topic_words(query)
    if not named and words and (query.kind == "symbol" or asks_for_references(retriever, words[0])):
        definitions = _definitions_of(retriever, words[0])
        # A variable or a field has no definition in the index.
        if 0 < len(definitions) <= _MAX_WORD_DEFINITIONS or looks_like_code(words[0]):
            return {words[0]: definitions}
    return named


def asks_for_references(retriever: Retriever, name: str) -> bool:
    """Return True for `who calls total?` and `rename total to sum`, but not `does total use the cache?`."""
    query = retriever.query
    other_words = set(topic_words(query)) - set(split_qualified_name(name))
    max_words = _MAX_RENAME_WORDS if mentions_rename(query) else 0
    return mentions_references(query) and len(other_words) <= max_words


def references_to(retriever: Retriever, name: str, definitions: list[Pointer]) -> References:
    """Find a name's references. To rename a distinctive name, every line with it has to change."""
    index = retriever.index
    textual = find_symbol(index, FindSymbol(name, limit=None))
    gaps = skipped_notice(textual.get("skipped", []))
    is_distinctive = looks_like_code(name) and len(definitions) <= 1
    if not (is_distinctive and mentions_rename(retriever.query)):
        page = find_references(index, FindReferences(name, limit=None))
        if page["definitions"]:
            resolved = {(match["path"], match["line"]) for match in page["references"]}
            others = (match for match in textual["uses"] if (match["path"], match["line"]) not in resolved)
            possible = [match for match in others if is_distinctive and _is_code(retriever, match)]
            return References(name, [*page["references"], *possible], is_textual=False, gaps=gaps)
    return References(name, textual["uses"], is_textual=True, gaps=gaps)


def _is_code(retriever: Retriever, match: LineMatch) -> bool:
    """Return False for docs and comments. A name in a string is not in the graph, but may be a reference."""
    document = retriever.document_at(match["path"], match.get("cell", 0))
    return detect_role(document.path) != "docs" and document.code_lengths[match["line"] - 1] > 0


def _definitions_of(retriever: Retriever, name: str) -> list[Pointer]:
    return find_indexed_definitions(retriever.index, split_qualified_name(name), retriever.scope)
