"""The signals that rank files. The tables at the end give the names that `--explain` shows."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from math import log, log1p, sqrt
from operator import attrgetter
from os.path import basename, dirname
from statistics import median
from typing import NamedTuple

from indexer.common.file_types import detect_role
from indexer.common.words import split_words, tokenize
from indexer.search.document import comment_ratio
from indexer.search.retriever import Retriever, normalize
from indexer.storage.catalog import ChunkRow
from indexer.storage.terms import stem

FileScores = Mapping[int, float]  # By file id.

_PACKAGE_ENTRY_NAMES = {"__init__", "index", "init", "mod"}
_MIN_ABBREVIATION_CHARS = 3
_MAX_EXTRA_DEPTH = 4  # A file this many folders below the shallowest candidate scores 0 for `shallow`.
_CHUNK_DECAY = 0.6
_MAX_COMMENT_RATIO = 0.6  # The penalty for comments stops growing here.


# Retrieval signals search the whole index. The files that they return are the candidates.


def chunk_bm25(retriever: Retriever) -> FileScores:
    return _decayed_sum_by_file(retriever.keyword_hits)


def title_bm25(retriever: Retriever) -> FileScores:
    return retriever.search_files("text", retriever.query.title.terms)


def path_bm25(retriever: Retriever) -> FileScores:
    return retriever.search_files("path", retriever.query.terms)


def compound_path_bm25(retriever: Retriever) -> FileScores:
    return retriever.search_files("path", retriever.query.compound_terms)


def name_coverage(retriever: Retriever) -> FileScores:
    """Score the fraction of the query that occurs in the names that a file defines."""
    return retriever.file_index.coverage("names", retriever.query.terms, retriever.top_k, retriever.scope)


def vector_similarity(retriever: Retriever) -> FileScores:
    """Score all of a file's chunks, which favours a file that is about the query as a whole."""
    best = max(retriever.vector_hits.values(), default=0)
    return {file: best * score for file, score in _decayed_sum_by_file(retriever.vector_hits).items()}


def paraphrase_similarity(retriever: Retriever) -> FileScores:
    """Score vector similarity more, the fewer of the query's terms any chunk contains."""
    uncovered = 1 if retriever.mode == "vector" else 1 - retriever.max_coverage
    return {file: (uncovered * score) ** 2 for file, score in max_by_file(retriever.vector_hits).items()}


def definition_match(retriever: Retriever) -> FileScores:
    """Score definitions of the query's names. Large ones win over aliases and forward declarations."""
    by_file: dict[int, dict[str, float]] = defaultdict(dict)
    for row, weight in retriever.definitions.items():
        name = row.definition.name
        size = log(2 + row.definition.end - row.definition.start) / 4
        by_file[row.file][name] = max(by_file[row.file].get(name, 0), weight * size)
    totals = {file: log1p(sum(weights.values())) for file, weights in by_file.items()}
    return normalize(totals) if retriever.query.kind == "symbol" else totals


def path_mention(retriever: Retriever) -> FileScores:
    """Score the files whose path is in the query. One of many, as in a traceback, scores less."""
    mentions = sorted(retriever.file_mentions, key=attrgetter("confidence"))
    best = {mention.file: mention.confidence for mention in mentions}
    return {file: confidence / len(best) ** 0.5 for file, confidence in best.items()}


# Rerank signals score only the given candidates.


def role_prior(retriever: Retriever, files: Collection[int]) -> FileScores:
    return {file: retriever.role_prior(file) for file in files}


def is_supporting_file(retriever: Retriever, files: Collection[int]) -> FileScores:
    """Mark the settings and templates that `role` does not favour. They are part of an application too."""
    unfavoured = (file for file in files if not retriever.role_prior(file))
    return {
        file: 1.0 for file in unfavoured if detect_role(retriever.path(file)) in ("config", "markup", "ci")
    }


def file_length(retriever: Retriever, files: Collection[int]) -> FileScores:
    return {file: log1p(retriever.file_size(file) / 1000) / 5 for file in files}


def file_name_match(retriever: Retriever, files: Collection[int]) -> FileScores:
    """Score the fraction of a file name's words that are in the title. Either may abbreviate the other."""
    title_terms = retriever.query.title.terms
    wanted = title_terms.keys() | retriever.query.compound_terms.keys()
    long_terms = tuple(term for term in title_terms if len(term) >= _MIN_ABBREVIATION_CHARS)
    prefixes = {term[:length] for term in long_terms for length in range(_MIN_ABBREVIATION_CHARS, len(term))}

    def overlap(name: _NameTerms) -> float:
        if name.whole in wanted:
            return 1.0
        matching = [
            part for part in name.parts if part in wanted or part in prefixes or part.startswith(long_terms)
        ]
        return len(matching) / max(len(name.parts), 1)

    return {file: overlap(_name_terms(module_name(retriever.path(file)))) for file in files}


def folder_name_match(retriever: Retriever, files: Collection[int]) -> FileScores:
    """Score the fraction of the parent folder's words that are in the query."""

    def overlap(name: _NameTerms) -> float:
        matching = [part for part in name.parts if part in retriever.query.terms]
        return len(matching) / max(len(name.parts), 1)

    return {file: overlap(_name_terms(basename(dirname(retriever.path(file))))) for file in files}


def shallowness(retriever: Retriever, files: Collection[int]) -> FileScores:
    """Favour files near the root. One of an unwanted role, like a changelog, gets at best the median depth."""
    if not files:
        return {}
    depths = {file: retriever.path(file).count("/") for file in files}
    wanted = {file: depth for file, depth in depths.items() if retriever.role_prior(file)} or depths
    min_depth = min(wanted.values())
    median_depth = median(wanted.values())
    adjusted = {file: wanted.get(file, max(depth, median_depth)) for file, depth in depths.items()}
    return {file: max(1 - (depth - min_depth) / _MAX_EXTRA_DEPTH, 0) for file, depth in adjusted.items()}


def quote_match(retriever: Retriever, files: Collection[int]) -> FileScores:
    """Score the query's quotes that a file contains, each divided among the files that contain it."""
    quotes = retriever.query.quotes
    totals: dict[int, float] = defaultdict(float)
    for quote in quotes:
        matching = [
            file for file in files for section in retriever.sections(file).values() if quote in section.text
        ]
        for file in matching:
            totals[file] += 1 / len(matching)
    return {file: min(total / min(len(quotes), 2), 1) for file, total in totals.items()}


def commit_message_bm25(retriever: Retriever, files: Collection[int]) -> FileScores:
    """Score each file's commit messages, which use the same words as bug reports."""
    scores = retriever.commit_scores
    return normalize({file: scores.get(retriever.path(file), 0) for file in files})


def candidate_idf(retriever: Retriever, files: Collection[int]) -> FileScores:
    """Sum the IDF of a file's query terms, computed among the candidates, minus a penalty for size."""
    totals = dict.fromkeys(files, 0.0)
    for term, weight in retriever.query.terms.items():
        matching = retriever.file_index.files_with_term("text", term, files)
        for file in matching:
            totals[file] += weight * log((len(files) + 1) / (len(matching) + 0.5))
    return {file: log1p(totals[file]) / 3 - length for file, length in file_length(retriever, files).items()}


def comment_density(retriever: Retriever, files: Collection[int]) -> FileScores:
    """Measure comments, as a penalty: they match a long report's words, but cannot contain its bug."""
    if retriever.query.is_short:
        return {}
    return {
        file: min(comment_ratio(section.text) / _MAX_COMMENT_RATIO, 1)
        for file in files
        for section in retriever.sections(file).values()
    }


# Link signals score files by their links to the top files, which are given with their probabilities.


def name_used_by(retriever: Retriever, top_files: FileScores, files: Collection[int]) -> FileScores:
    """Score the files whose name occurs in a top file, as in an import or a use of their class."""
    totals: dict[int, float] = defaultdict(float)
    for top_file, probability in top_files.items():
        names = {name for section in retriever.sections(top_file).values() for name in tokenize(section.text)}
        for file in files:
            if file != top_file and module_name(retriever.path(file)) in names:
                totals[file] += probability
    return totals


def source_cochange(retriever: Retriever, top_files: FileScores, files: Collection[int]) -> FileScores:
    """Score the source files that often changed with a top file, even if they are not candidates."""
    scores = cochange(retriever, top_files)
    return {
        file: score
        for file, score in scores.items()
        if retriever.file_size(file) and detect_role(retriever.path(file)) == "source"
    }


RETRIEVAL_SIGNALS: dict[str, Callable[[Retriever], FileScores]] = {
    "text": chunk_bm25,
    "title": title_bm25,
    "path": path_bm25,
    "compound": compound_path_bm25,
    "vocabulary": name_coverage,
    "coverage": lambda retriever: max_by_file(retriever.coverage_hits),
    "vector": vector_similarity,
    "nearest": lambda retriever: max_by_file(retriever.vector_hits),
    "paraphrase": paraphrase_similarity,
    "defines": definition_match,
    "mention": path_mention,
}
RERANK_SIGNALS: dict[str, Callable[[Retriever, Collection[int]], FileScores]] = {
    "role": role_prior,
    "supporting": is_supporting_file,
    "file_name": file_name_match,
    "folder": folder_name_match,
    "shallow": shallowness,
    "quoted": quote_match,
    "history": commit_message_bm25,
    "distinct": candidate_idf,
    "comments": comment_density,
}
LINK_SIGNALS: dict[str, Callable[[Retriever, FileScores, Collection[int]], FileScores]] = {
    "used": name_used_by,
    "together": source_cochange,
}


def cochange(retriever: Retriever, top_files: FileScores) -> FileScores:
    """Score every indexed file by how often it changed in the same commit as the top files."""
    indexed = retriever.catalog.files
    totals: dict[int, float] = defaultdict(float)
    for top_file, probability in top_files.items():
        for path, frequency in retriever.cochanges.changed_with(retriever.path(top_file)).items():
            if path in indexed:
                totals[indexed[path].id] += probability * frequency
    return {file: sqrt(total) for file, total in totals.items()}


def max_by_file(hits: Mapping[ChunkRow, float]) -> FileScores:
    return {chunk.file: hits[chunk] for chunk in sorted(hits, key=hits.__getitem__)}


def _decayed_sum_by_file(hits: Mapping[ChunkRow, float]) -> FileScores:
    """Sum each file's chunk scores with geometric decay, so that length alone does not win."""
    totals: dict[int, float] = defaultdict(float)
    for chunk in sorted(hits, key=hits.__getitem__):
        totals[chunk.file] = hits[chunk] + _CHUNK_DECAY * totals[chunk.file]
    return normalize(totals)


def module_name(path: str) -> str:
    """Return a file's name without extensions, or its folder's name for a file like `index.js`."""
    folder, _, name = path.rpartition("/")
    name, _, _ = name.lstrip(".").partition(".")
    return basename(folder) if name in _PACKAGE_ENTRY_NAMES and folder else name


class _NameTerms(NamedTuple):
    whole: str
    parts: list[str]


@lru_cache(maxsize=10_000)
def _name_terms(name: str) -> _NameTerms:
    return _NameTerms(
        whole=stem("".join(split_words(name))), parts=[stem(word) for word in split_words(name)]
    )
