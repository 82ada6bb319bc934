"""The signals that rank files, each from 0 to about 1."""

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
from indexer.search.comments import comment_share
from indexer.search.retriever import Evidence, scaled
from indexer.store.catalog import ChunkRow
from indexer.store.terms import stem

Scores = Mapping[int, float]  # By file id.

_NAMED_BY_FOLDER = {"__init__", "index", "init", "mod"}
_SHORTEST_ABBREVIATION = 3
_LEVELS = 4  # A file that lies this much deeper than the shallowest gets nothing for its depth.
_FURTHER_CHUNK = 0.6  # What each of a file's chunks counts for, against the next better one.
_MOSTLY_COMMENTS = 0.6  # A well documented file loses no more for a larger share than this.


class _NameTerms(NamedTuple):
    whole: str
    parts: list[str]


def text(evidence: Evidence) -> Scores:
    return _sum_by_file(evidence.text_hits)


def paraphrase(evidence: Evidence) -> Scores:
    """Where no chunk has much of the query, its words are not the code's, and meaning must decide."""
    found = evidence.index.keywords.chunks.coverage("text", evidence.query.terms, 1, evidence.files)
    missing = 1 if evidence.mode == "vector" else 1 - max(found.values(), default=0)
    return {file: (missing * score) ** 2 for file, score in best_by_file(evidence.vector_hits).items()}


def vector(evidence: Evidence) -> Scores:
    """A question is about a whole file more often than a bug is."""
    if evidence.query.kind == "report":
        return best_by_file(evidence.vector_hits)
    best = max(evidence.vector_hits.values(), default=0)
    return {file: best * score for file, score in _sum_by_file(evidence.vector_hits).items()}


def title(evidence: Evidence) -> Scores:
    return evidence.file_hits("text", evidence.query.title.terms)


def path(evidence: Evidence) -> Scores:
    return evidence.file_hits("path", evidence.query.terms)


def compound(evidence: Evidence) -> Scores:
    return evidence.file_hits("path", evidence.query.compounds)


def vocabulary(evidence: Evidence) -> Scores:
    """The share of the query that is among the names which the file defines."""
    files = evidence.index.keywords.files
    return files.coverage("names", evidence.query.terms, evidence.depth, evidence.files)


def history(evidence: Evidence, files: Collection[int]) -> Scores:
    """Commit messages describe a file in the words that people use for its bugs."""
    scores = evidence.history_scores
    return scaled({file: scores.get(evidence.path(file), 0) for file in files})


def distinct(evidence: Evidence, files: Collection[int]) -> Scores:
    """The file has, for its size, much of the query that the other candidates lack."""
    totals = dict.fromkeys(files, 0.0)
    for term, weight in evidence.query.terms.items():
        holders = evidence.index.keywords.files.holders("text", term, files)
        for file in holders:
            totals[file] += weight * log((len(files) + 1) / (len(holders) + 0.5))
    sizes = {file: evidence.index.catalog.files[evidence.path(file)].size for file in files}
    return {file: log1p(totals[file]) / 3 - log1p(sizes[file] / 1000) / 5 for file in files}


def comments(evidence: Evidence, files: Collection[int]) -> Scores:
    """Long comments count against a file: they share a long report's words, but do not hold its bug."""
    if evidence.query.is_brief:
        return {}
    return {
        file: min(comment_share(section.text) / _MOSTLY_COMMENTS, 1)
        for file in files
        for section in evidence.sections(file).values()
    }


def defines(evidence: Evidence) -> Scores:
    """A large definition is more often the one meant than an alias or a forward declaration."""
    found: dict[int, dict[str, float]] = defaultdict(dict)
    for row, weight in evidence.definitions.items():
        name = row.definition.name
        size = log(2 + row.definition.end - row.definition.start) / 4
        found[row.file][name] = max(found[row.file].get(name, 0), weight * size)
    totals = {file: log1p(sum(weights.values())) for file, weights in found.items()}
    return scaled(totals) if evidence.query.kind == "symbol" else totals


def mention(evidence: Evidence) -> Scores:
    """A long traceback says less of each file than a lone path does."""
    best = {place.file: place.certainty for place in sorted(evidence.places, key=attrgetter("certainty"))}
    return {file: certainty / len(best) ** 0.5 for file, certainty in best.items()}


def file_name(evidence: Evidence, files: Collection[int]) -> Scores:
    """The share of the name's words that the title has, or abbreviates, or is abbreviated to."""
    asked = evidence.query.title.terms.keys() | evidence.query.compounds.keys()
    long_terms = tuple(term for term in evidence.query.title.terms if len(term) >= _SHORTEST_ABBREVIATION)
    prefixes = {term[:length] for term in long_terms for length in range(_SHORTEST_ABBREVIATION, len(term))}

    def share(name: _NameTerms) -> float:
        if name.whole in asked:
            return 1.0
        matching = [
            part for part in name.parts if part in asked or part in prefixes or part.startswith(long_terms)
        ]
        return len(matching) / max(len(name.parts), 1)

    return {file: share(_name_terms(subject_of(evidence.path(file)))) for file in files}


def folder(evidence: Evidence, files: Collection[int]) -> Scores:
    """The share of the words in the name of the file's folder that the query has."""

    def share(name: _NameTerms) -> float:
        matching = [part for part in name.parts if part in evidence.query.terms]
        return len(matching) / max(len(name.parts), 1)

    return {file: share(_name_terms(basename(dirname(evidence.path(file))))) for file in files}


def shallow(evidence: Evidence, files: Collection[int]) -> Scores:
    """Main things lie nearer the root than their helpers. A changelog counts as no nearer than most source."""
    if not files:
        return {}
    depths = {file: evidence.path(file).count("/") for file in files}
    wanted = {file: depth for file, depth in depths.items() if evidence.role_value(file)} or depths
    least = min(wanted.values())
    usual = median(wanted.values())
    counted = {file: wanted.get(file, max(depth, usual)) for file, depth in depths.items()}
    return {file: max(1 - (depth - least) / _LEVELS, 0) for file, depth in counted.items()}


def quoted(evidence: Evidence, files: Collection[int]) -> Scores:
    """The file holds what the query quotes, and few others do."""
    quotes = evidence.query.quotes
    totals: dict[int, float] = defaultdict(float)
    for quote in quotes:
        holders = [
            file for file in files for section in evidence.sections(file).values() if quote in section.text
        ]
        for file in holders:
            totals[file] += 1 / len(holders)
    return {file: min(total / min(len(quotes), 2), 1) for file, total in totals.items()}


def role(evidence: Evidence, files: Collection[int]) -> Scores:
    """Source comes before tests, docs, examples and config, unless the query speaks of those or names one."""
    return {file: evidence.role_value(file) for file in files}


# These find candidates. The others only describe the candidates that were found.
FINDING: dict[str, Callable[[Evidence], Scores]] = {
    signal.__name__: signal
    for signal in (text, vector, paraphrase, title, path, compound, vocabulary, defines, mention)
}
DESCRIBING: dict[str, Callable[[Evidence, Collection[int]], Scores]] = {
    signal.__name__: signal
    for signal in (role, file_name, folder, shallow, quoted, history, distinct, comments)
}


def best_by_file(hits: Mapping[ChunkRow, float]) -> Scores:
    return {chunk.file: hits[chunk] for chunk in sorted(hits, key=hits.__getitem__)}


def _sum_by_file(hits: Mapping[ChunkRow, float]) -> Scores:
    """Each further chunk adds less, so that length alone does not win."""
    totals: dict[int, float] = defaultdict(float)
    for chunk in sorted(hits, key=hits.__getitem__):
        totals[chunk.file] = hits[chunk] + _FURTHER_CHUNK * totals[chunk.file]
    return scaled(totals)


def subject_of(path: str) -> str:
    """The name that says what a file is about: its own, or for such as `index.js`, its folder's."""
    folders, _, name = path.rpartition("/")
    name, _, _ = name.lstrip(".").partition(".")
    return basename(folders) if name in _NAMED_BY_FOLDER and folders else name


@lru_cache(maxsize=10_000)
def _name_terms(name: str) -> _NameTerms:
    return _NameTerms(
        whole=stem("".join(split_words(name))), parts=[stem(word) for word in split_words(name)]
    )


Leaders = Mapping[int, float]  # The likeliest files, each with its chance.


def used(evidence: Evidence, leaders: Leaders, files: Collection[int]) -> Scores:
    """A leader has the file's name, as in an import or a use of its class."""
    totals: dict[int, float] = defaultdict(float)
    for leader, chance in leaders.items():
        names = {name for section in evidence.sections(leader).values() for name in tokenize(section.text)}
        for file in files:
            if file != leader and subject_of(evidence.path(file)) in names:
                totals[file] += chance
    return totals


def together(evidence: Evidence, leaders: Leaders, files: Collection[int]) -> Scores:
    """The file has often changed in the same commit as a leader."""
    totals: dict[int, float] = defaultdict(float)
    known = evidence.index.catalog.files
    for leader, chance in leaders.items():
        for path, share in evidence.changes.together_with(evidence.path(leader)).items():
            if path in known and known[path].size and detect_role(path) == "source":
                totals[known[path].id] += chance * share
    return {file: sqrt(total) for file, total in totals.items()}


LINKING: dict[str, Callable[[Evidence, Leaders, Collection[int]], Scores]] = {
    signal.__name__: signal for signal in (used, together)
}
