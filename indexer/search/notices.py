"""What to tell whoever searched, when the results alone would mislead."""

from collections import Counter
from math import isclose

from indexer.api import Scope, SkippedFile
from indexer.common.roots import DEFAULT_EMBEDDING_MODEL
from indexer.common.text import pluralize
from indexer.index import Index
from indexer.search.retriever import Evidence
from indexer.storage.scope import paths_in_scope
from indexer.storage.spelling import did_you_mean
from indexer.store.catalog import FileRow
from indexer.store.terms import terms

_NAMED_FILES = 3
_NAMED_WORDS = 8
_LONGEST_WORD = 40  # Characters that are shown of it.
_FOREIGN_SHARE = (
    0.75  # A query with more of its letters in words that no file has is not in the code's terms.
)
_SHORTEST_QUESTION = 12  # Letters. Fewer are a greeting or a thank-you.
_WEAK_COVERAGE = 0.35  # If no chunk has this share of a query, its words find little.
_NEAR = 0.3  # With the default model, a chunk this similar to a query is about the same thing.
_ADVICE = "Search again in the code's own words and language, most often English."


def skipped_files(index: Index, scope: Scope) -> list[SkippedFile]:
    """The files in scope that are not indexed. A common reason surprises nobody, so the rarest come first."""
    skipped = [file for file in index.catalog.files.values() if file.skipped]
    if scope.paths or scope.excludes or scope.within:
        in_scope = paths_in_scope(index, scope)
        skipped = [file for file in skipped if file.path in in_scope]
    reasons = Counter(file.skipped for file in skipped)

    def surprise(file: FileRow) -> tuple[int, int, str]:
        size, *_ = file.stamp
        return reasons[file.skipped], -size, file.path

    skipped.sort(key=surprise)
    return [SkippedFile(path=file.path, reason=file.skipped) for file in skipped]


def skipped_notice(skipped: list[SkippedFile]) -> str:
    if not skipped:
        return ""
    named = [f"{file['path']}, as {file['reason']}" for file in skipped[:_NAMED_FILES]]
    if len(skipped) > _NAMED_FILES:
        named.append(f"and {len(skipped) - _NAMED_FILES:,} more")
    return f"Skipped {pluralize(len(skipped), 'file')}: {'; '.join(named)}."


def missing_name_notice(index: Index, name: str, scope: Scope) -> str:
    """Why an exact name may have found nothing."""
    where = " that the filters keep" if any(scope.paths) or scope.excludes else ""
    hint = did_you_mean(index, name) or "Letter case matters here; a search is looser."
    return (
        f"`{name}` is in no indexed file{where}. {hint} {skipped_notice(skipped_files(index, scope))}".strip()
    )


def unread_notice(index: Index) -> str:
    return (
        f"The first index is not finished: this comes from the likeliest files, and {index.unread:,} others "
        "are still unread."
    )


def weak_match_notice(evidence: Evidence) -> str:
    """Says that nothing matched well, and which words no file has. "" where something did."""
    query = evidence.query
    absent = _absent_words(evidence)
    if not absent:
        return ""
    missing = _not_in_code(evidence, absent)
    unknown_names = [word for word in absent if query.kind == "symbol" or word in query.identifiers]
    if unknown_names and query.kind != "report":
        return f"Nothing matched well. {missing} {did_you_mean(evidence.index, unknown_names[0]) or _ADVICE}"
    is_near = evidence.index.vectors.model == DEFAULT_EMBEDDING_MODEL and evidence.best_similarity >= _NEAR
    is_foreign = _is_foreign(evidence, absent)
    if is_near:
        return f"These hits match by meaning alone. {missing} {_ADVICE}" if is_foreign else ""
    if is_foreign or (query.is_brief and _best_coverage(evidence) < _WEAK_COVERAGE):
        return f"Nothing matched well. {missing} {_ADVICE}"
    return ""


def foreign_words_notice(evidence: Evidence) -> str:
    """Says that a question is not in the code's terms, as when it is in another language. Otherwise ""."""
    absent = _absent_words(evidence)
    if _letters(absent) < _SHORTEST_QUESTION or not _is_foreign(evidence, absent):
        return ""
    return f"{_not_in_code(evidence, absent)} {_ADVICE}"


def _absent_words(evidence: Evidence) -> list[str]:
    return [word for word in evidence.query.title.telling_words if not _is_in_code(evidence, word)]


def _is_foreign(evidence: Evidence, absent: list[str]) -> bool:
    return _letters(absent) > _FOREIGN_SHARE * _letters(evidence.query.title.telling_words)


def _best_coverage(evidence: Evidence) -> float:
    best = evidence.index.keywords.chunks.coverage("text", evidence.query.terms, 1, evidence.files)
    return max(best.values(), default=0.0)


def _not_in_code(evidence: Evidence, absent: list[str]) -> str:
    listed = ", ".join(f"`{word[:_LONGEST_WORD]}`" for word in absent[:_NAMED_WORDS])
    where = "the code" if evidence.files is None else "the files that the filters keep"
    return f"Not in {where}: {listed}."


def _is_in_code(evidence: Evidence, word: str) -> bool:
    """Whether some file's text or path has all of the word's terms."""
    wanted = terms(word).split()
    files = evidence.index.keywords.files
    shares = (files.coverage(field, wanted, 1, evidence.files) for field in ("text", "path"))
    return any(isclose(share, 1, abs_tol=1e-3) for best in shares for share in best.values())


def _letters(words: list[str]) -> int:
    """The words' length in bytes, by which a Chinese character counts for three letters."""
    return len("".join(words).encode())
