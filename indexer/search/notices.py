"""The notices that explain weak, empty or incomplete results."""

from collections.abc import Iterable
from heapq import nlargest
from math import isclose

from indexer.common.roots import DEFAULT_EMBEDDING_MODEL
from indexer.protocol import GrepPage, Scope, SearchResult, SymbolPage
from indexer.search.retriever import Retriever
from indexer.storage.scope import suffix_matches
from indexer.storage.snapshot import IndexSnapshot
from indexer.storage.spelling import did_you_mean
from indexer.storage.terms import terms

_MAX_LISTED_PATHS = 6
_MAX_LISTED_WORDS = 8
_MAX_WORD_CHARS = 40
_MAX_UNKNOWN_RATIO = 0.75  # Of a query's letters. Above it, the query does not use the code's vocabulary.
_MIN_QUESTION_BYTES = 12
_CONFIDENCE_CHUNKS = 5
_MIN_CONFIDENCE = 0.35  # The probability of that many best chunks together.
_WEAK_COVERAGE = 0.35
_RELEVANT_SIMILARITY = 0.3  # Calibrated for the default embedding model only.
_ADVICE = "Search again in the code's own words and language, most often English."


def add_scope_notice(
    index: IndexSnapshot, scope: Scope, result: SearchResult | GrepPage | SymbolPage
) -> None:
    """Say what was searched for each path filter that matched only as the end of other paths."""
    sentences = []
    for pattern, paths in suffix_matches(index, scope):
        more = f" and {len(paths) - _MAX_LISTED_PATHS:,} more" if len(paths) > _MAX_LISTED_PATHS else ""
        listed = ", ".join(paths[:_MAX_LISTED_PATHS])
        sentences.append(f"The root has no {pattern}, so this searched {listed}{more}.")
    if sentences:
        result["notice"] = " ".join([*sentences, result.get("notice", "")]).strip()


def incomplete_index_notice(index: IndexSnapshot) -> str:
    return (
        f"The first index is not finished: this comes from the likeliest files, and {index.pending_files:,} others "
        "are still unread."
    )


def weak_match_notice(retriever: Retriever) -> str:
    """Say that nothing matched well and which words no file has, or return "" for a good match."""
    query = retriever.query
    unknown = _unknown_words(retriever)
    if not unknown:
        return ""
    listed = _list_unknown_words(retriever, unknown)
    unknown_names = [word for word in unknown if query.kind == "symbol" or word in query.identifiers]
    if unknown_names and query.kind != "report":
        return f"Nothing matched well. {listed} {did_you_mean(retriever.index, unknown_names[0]) or _ADVICE}"
    is_mostly_unknown = _is_mostly_unknown(retriever, unknown)
    if (
        retriever.vectors.model == DEFAULT_EMBEDDING_MODEL
        and retriever.max_similarity >= _RELEVANT_SIMILARITY
    ):
        return f"These hits match by meaning alone. {listed} {_ADVICE}" if is_mostly_unknown else ""
    if is_mostly_unknown or (query.is_short and retriever.max_coverage < _WEAK_COVERAGE):
        return f"Nothing matched well. {listed} {_ADVICE}"
    return ""


def weak_context_notice(retriever: Retriever, probabilities: Iterable[float]) -> str:
    """Tell a model not to rely on a context. `probabilities` are those of its candidate chunks."""
    unknown = _unknown_words(retriever)
    if _utf8_length(unknown) >= _MIN_QUESTION_BYTES and _is_mostly_unknown(retriever, unknown):
        return f"{_list_unknown_words(retriever, unknown)} {_ADVICE}"
    if retriever.query.is_short and sum(nlargest(_CONFIDENCE_CHUNKS, probabilities)) < _MIN_CONFIDENCE:
        return "This is a weak match. If it lacks the answer, search in the words that the code would use."
    return ""


def _unknown_words(retriever: Retriever) -> list[str]:
    title = retriever.query.title
    return [word for word in title.content_words if not _is_indexed(retriever, word)]


def _is_indexed(retriever: Retriever, word: str) -> bool:
    """Return whether some file's text or path has all of the word's terms."""
    word_terms = terms(word).split()
    best = (
        retriever.file_index.coverage(field, word_terms, 1, retriever.scope) for field in ("text", "path")
    )
    return any(isclose(coverage, 1, abs_tol=1e-3) for hits in best for coverage in hits.values())


def _is_mostly_unknown(retriever: Retriever, unknown: list[str]) -> bool:
    title = retriever.query.title
    return _utf8_length(unknown) > _MAX_UNKNOWN_RATIO * _utf8_length(title.content_words)


def _list_unknown_words(retriever: Retriever, unknown: list[str]) -> str:
    listed = ", ".join(f"`{word[:_MAX_WORD_CHARS]}`" for word in unknown[:_MAX_LISTED_WORDS])
    where = "the code" if retriever.scope is None else "the files that match the filters"
    return f"Not in {where}: {listed}."


def _utf8_length(words: list[str]) -> int:
    """Count UTF-8 bytes, so that a Chinese character equals three letters."""
    return len("".join(words).encode())
