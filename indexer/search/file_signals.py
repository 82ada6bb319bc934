"""The signals that rank files. Each method is the signal of that name in `weights` and in `--explain`."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import log, log1p
from operator import attrgetter
from os.path import basename, dirname
from statistics import median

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


@dataclass
class RetrievalSignals:
    """These search the whole index. The files that they return are the candidates."""

    retriever: Retriever

    def text(self) -> FileScores:
        return _decayed_sum_by_file(self.retriever.keyword_hits)

    def title(self) -> FileScores:
        return self.retriever.search_files("text", self.retriever.query.title.terms)

    def path(self) -> FileScores:
        return self.retriever.search_files("path", self.retriever.query.terms)

    def compound(self) -> FileScores:
        return self.retriever.search_files("path", self.retriever.query.compound_terms)

    def vocabulary(self) -> FileScores:
        """Score the fraction of the query that occurs in the names that a file defines."""
        retriever = self.retriever
        return retriever.file_index.coverage("names", retriever.query.terms, retriever.top_k, retriever.scope)

    def coverage(self) -> FileScores:
        return max_by_file(self.retriever.coverage_hits)

    def vector(self) -> FileScores:
        """Score all of a file's chunks, which favours a file that is about the query as a whole."""
        hits = self.retriever.vector_hits
        best = max(hits.values(), default=0)
        return {file: best * score for file, score in _decayed_sum_by_file(hits).items()}

    def nearest(self) -> FileScores:
        return max_by_file(self.retriever.vector_hits)

    def paraphrase(self) -> FileScores:
        """Score vector similarity more, the fewer of the query's terms any chunk contains."""
        uncovered = 1 if self.retriever.mode == "vector" else 1 - self.retriever.max_coverage
        return {file: (uncovered * score) ** 2 for file, score in self.nearest().items()}

    def related(self) -> FileScores:
        return self.retriever.search_files("text", self.retriever.related_terms)

    def defines(self) -> FileScores:
        """Score definitions of the query's names. Large ones win over aliases and forward declarations."""
        by_file: dict[int, dict[str, float]] = defaultdict(dict)
        for row, weight in self.retriever.definitions.items():
            name = row.definition.name
            size = log(2 + row.definition.end - row.definition.start) / 4
            by_file[row.file][name] = max(by_file[row.file].get(name, 0), weight * size)
        totals = {file: log1p(sum(weights.values())) for file, weights in by_file.items()}
        return normalize(totals) if self.retriever.query.kind == "symbol" else totals

    def mention(self) -> FileScores:
        """Score the files whose path is in the query. One of many, as in a traceback, scores less."""
        mentions = sorted(self.retriever.file_mentions, key=attrgetter("confidence"))
        best = {mention.file: mention.confidence for mention in mentions}
        return {file: confidence / len(best) ** 0.5 for file, confidence in best.items()}


@dataclass
class RerankSignals:
    """These score only the given candidates."""

    retriever: Retriever
    files: Collection[int]

    def role(self) -> FileScores:
        return {file: self.retriever.role_prior(file) for file in self.files}

    def supporting(self) -> FileScores:
        """Mark the settings and templates that `role` does not favour. They are part of an application too."""
        unfavoured = (file for file, prior in self.role().items() if not prior)
        return {file: 1.0 for file in unfavoured if self.retriever.role(file) in ("config", "markup", "ci")}

    def size(self) -> FileScores:
        return {file: log1p(self.retriever.file_size(file) / 1000) / 5 for file in self.files}

    def file_name(self) -> FileScores:
        """Score the fraction of a file name's words that are in the title. Either may abbreviate the other."""
        query = self.retriever.query
        wanted = query.title.terms.keys() | query.compound_terms.keys()
        long_terms = tuple(term for term in query.title.terms if len(term) >= _MIN_ABBREVIATION_CHARS)
        prefixes = {term[:end] for term in long_terms for end in range(_MIN_ABBREVIATION_CHARS, len(term))}

        def overlap(path: str) -> float:
            whole, parts = _stems(module_name(path))
            matches = (part in wanted or part in prefixes or part.startswith(long_terms) for part in parts)
            return 1.0 if whole in wanted else sum(matches) / max(len(parts), 1)

        return {file: overlap(self.retriever.path(file)) for file in self.files}

    def folder(self) -> FileScores:
        """Score the fraction of the parent folder's words that are in the query."""

        def overlap(path: str) -> float:
            _, parts = _stems(basename(dirname(path)))
            return sum(part in self.retriever.query.terms for part in parts) / max(len(parts), 1)

        return {file: overlap(self.retriever.path(file)) for file in self.files}

    def shallow(self) -> FileScores:
        """Favour files near the root. One of an unwanted role, like a changelog, gets at best the median depth."""
        if not self.files:
            return {}
        depths = {file: self.retriever.path(file).count("/") for file in self.files}
        wanted = {file: depths[file] for file, prior in self.role().items() if prior} or depths
        min_depth = min(wanted.values())
        median_depth = median(wanted.values())
        adjusted = {file: wanted.get(file, max(depth, median_depth)) for file, depth in depths.items()}
        return {file: max(1 - (depth - min_depth) / _MAX_EXTRA_DEPTH, 0) for file, depth in adjusted.items()}

    def quoted(self) -> FileScores:
        """Score the query's quotes that a file contains, each divided among the files that contain it."""
        quotes = self.retriever.query.quotes
        totals: dict[int, float] = defaultdict(float)
        for quote in quotes:
            matching = [file for file, text in _texts(self.retriever, self.files) if quote in text]
            for file in matching:
                totals[file] += 1 / len(matching)
        return {file: min(total / min(len(quotes), 2), 1) for file, total in totals.items()}

    def history(self) -> FileScores:
        """Score each file's commit messages, which use the same words as bug reports."""
        scores = self.retriever.commit_scores
        return normalize({file: scores.get(self.retriever.path(file), 0) for file in self.files})

    def distinct(self) -> FileScores:
        """Sum the IDF of a file's query terms, computed among the candidates, minus a penalty for size."""
        totals = dict.fromkeys(self.files, 0.0)
        for term, weight in self.retriever.query.terms.items():
            matching = self.retriever.file_index.files_with_term("text", term, self.files)
            for file in matching:
                totals[file] += weight * log((len(self.files) + 1) / (len(matching) + 0.5))
        return {file: log1p(totals[file]) / 3 - size for file, size in self.size().items()}

    def comments(self) -> FileScores:
        """Measure comments, as a penalty: they match a long report's words, but cannot contain its bug."""
        texts = () if self.retriever.query.is_short else _texts(self.retriever, self.files)
        return {file: min(comment_ratio(text) / _MAX_COMMENT_RATIO, 1) for file, text in texts}


@dataclass
class LinkSignals:
    """These score files by their links to the top files, which are given with their probabilities."""

    retriever: Retriever
    files: Collection[int]
    top: FileScores

    def used(self) -> FileScores:
        """Score the files whose name occurs in a top file, as in an import or a use of their class."""
        totals: dict[int, float] = defaultdict(float)
        for top_file, probability in self.top.items():
            names = {name for _, text in _texts(self.retriever, [top_file]) for name in tokenize(text)}
            for file in self.files:
                if file != top_file and module_name(self.retriever.path(file)) in names:
                    totals[file] += probability
        return totals

    def together(self) -> FileScores:
        """Score the source files that often changed with a top file, even if they are not candidates."""
        return {
            file: score
            for file, score in self.retriever.changed_with(self.top).items()
            if self.retriever.file_size(file) and self.retriever.role(file) == "source"
        }


def _texts(retriever: Retriever, files: Collection[int]) -> list[tuple[int, str]]:
    """Return each file with its text. A notebook comes once for each cell."""
    return [(file, document.content) for file in files for document in retriever.documents(file).values()]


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


@lru_cache(maxsize=10_000)
def _stems(name: str) -> tuple[str, list[str]]:
    """Return the stem of a whole name, and those of its words."""
    words = split_words(name)
    return stem("".join(words)), list(map(stem, words))
