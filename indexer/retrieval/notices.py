"""What to tell whoever searched, when the results alone would mislead."""

from collections import Counter
from math import isclose

from indexer.api import Scope, SkippedFile
from indexer.base.text import count
from indexer.index import Index
from indexer.retrieval.evidence import Evidence
from indexer.retrieval.names import did_you_mean
from indexer.retrieval.scope import paths_in_scope
from indexer.store.catalog import FileRow
from indexer.store.terms import terms

_NAMED_FILES = 3
_NAMED_WORDS = 8
_LONGEST_WORD = 40  # Characters that are shown of it.
_MOSTLY = 0.5  # With this share of a query's letters in words that no file has, its hits are guesses.


def skipped_files(index: Index, scope: Scope) -> list[SkippedFile]:
    """The files in scope that are not indexed. A common reason surprises nobody, so the rarest come first."""
    files = (index.catalog.files[path] for path in paths_in_scope(index, scope))
    skipped = [file for file in files if file.skipped]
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
    return f"Skipped {count(len(skipped), 'file')}: {'; '.join(named)}."


def missing_name_notice(index: Index, name: str, scope: Scope) -> str:
    """Why an exact name may have found nothing."""
    where = " that the filters keep" if any(scope.paths) or scope.excludes else ""
    hint = did_you_mean(index, name) or "Letter case matters here; a search is looser."
    return (
        f"`{name}` is in no indexed file{where}. {hint} {skipped_notice(skipped_files(index, scope))}".strip()
    )


def weak_match_notice(evidence: Evidence) -> str:
    """Says so where most of a query's words are in no file, and is "" otherwise."""
    asked = evidence.query.title.telling_words
    absent = [word for word in asked if not _is_in_code(evidence, word)]
    if not absent or _letters(absent) < _MOSTLY * _letters(asked):
        return ""
    listed = ", ".join(f"`{word[:_LONGEST_WORD]}`" for word in absent[:_NAMED_WORDS])
    where = "the code" if evidence.files is None else "the files that the filters keep"
    is_name = evidence.query.kind == "symbol" or (
        len(absent) == 1 and absent[0] in evidence.query.identifiers
    )
    hint = did_you_mean(evidence.index, absent[0]) if is_name else ""
    advice = hint or "Search again in the code's own words and language, most often English."
    return f"Nothing matched well. Not in {where}: {listed}. {advice}"


def _is_in_code(evidence: Evidence, word: str) -> bool:
    """Whether some file's text or path has all of the word's terms."""
    wanted = terms(word).split()
    files = evidence.index.keywords.files
    shares = (files.coverage(field, wanted, 1, evidence.files) for field in ("text", "path"))
    return any(isclose(share, 1, abs_tol=1e-3) for best in shares for share in best.values())


def _letters(words: list[str]) -> int:
    """The words' length in bytes, by which a Chinese character counts for three letters."""
    return len("".join(words).encode())
