"""The signals that rank files, each from 0 to about 1. docs/retrieval.md says what each is worth."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from math import log, log1p
from os.path import basename
from statistics import median

from indexer.base.words import words
from indexer.chunking.terms import stem
from indexer.retrieval.comments import comment_share
from indexer.retrieval.evidence import Evidence, scaled
from indexer.retrieval.roles import role_of, roles_asked_for, roles_mentioned
from indexer.store.catalog import ChunkRow

Scores = Mapping[int, float]  # By file id.

_NAMED_BY_FOLDER = {"__init__", "index", "init", "mod"}
_ASKED_FOR = {"symbol": 3.0, "question": 3.0, "report": 2.0}  # The same lead over source, once weighted.
_MOSTLY_COMMENTS = 0.6  # A well documented file loses no more for a larger share than this.


def text(evidence: Evidence) -> Scores:
    return _sum_by_file(evidence.text_hits)


def paraphrase(evidence: Evidence) -> Scores:
    """Where no chunk has much of the query, its words are not the code's, and meaning must decide."""
    found = evidence.index.keywords.chunks.coverage("text", evidence.query.terms, 1, evidence.files)
    missing = 1 if evidence.mode == "vector" else 1 - max(found.values(), default=0)
    return {file: (missing * score) ** 2 for file, score in _best_by_file(evidence.vector_hits).items()}


def vector(evidence: Evidence) -> Scores:
    """A question is about a whole file more often than a bug is."""
    if evidence.query.kind == "report":
        return _best_by_file(evidence.vector_hits)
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
    scores, paths = evidence.index.history.search(evidence.query.terms), evidence.index.catalog.paths
    return scaled({file: scores.get(paths[file], 0) for file in files})


def comments(evidence: Evidence, files: Collection[int]) -> Scores:
    """Counts against a file: long comments share a long report's words, but do not hold its bug."""
    bodies = evidence.index.catalog.texts(() if evidence.query.is_brief else files)
    return {file: min(comment_share(body) / _MOSTLY_COMMENTS, 1) for file, body in bodies}


def defines(evidence: Evidence) -> Scores:
    """A large definition is more often the one meant than an alias or a forward declaration."""
    found: dict[int, dict[str, float]] = defaultdict(dict)
    for (_, file, _, definition), weight in evidence.definitions.items():
        size = log(2 + definition.end - definition.start) / 4
        found[file][definition.name] = max(found[file].get(definition.name, 0), weight * size)
    totals = {file: log1p(sum(weights.values())) for file, weights in found.items()}
    return scaled(totals) if evidence.query.kind == "symbol" else totals


def mention(evidence: Evidence) -> Scores:
    """A long traceback says less of each file than a lone path does."""
    best = {file: certainty for file, _, certainty in sorted(evidence.places, key=lambda place: place[2])}
    return {file: certainty / len(best) ** 0.5 for file, certainty in best.items()}


def file_name(evidence: Evidence, files: Collection[int]) -> Scores:
    """The share of the name's words that the title has, or abbreviates, or is abbreviated to."""
    asked = evidence.query.title.terms.keys() | evidence.query.compounds.keys()
    long = tuple(term for term in evidence.query.title.terms if len(term) > 2)
    prefixes = {term[:length] for term in long for length in range(3, len(term))}

    def share(name: str) -> float:
        whole, parts = _name_terms(name)
        matching = (part in asked or part in prefixes or part.startswith(long) for part in parts)
        return 1.0 if whole in asked else sum(matching) / max(len(parts), 1)

    return {file: share(_subject(evidence.index.catalog.paths[file])) for file in files}


def folder(evidence: Evidence, files: Collection[int]) -> Scores:
    def share(path: str) -> float:
        _, parts = _name_terms(path.rpartition("/")[0].rpartition("/")[2])
        return sum(part in evidence.query.terms for part in parts) / max(len(parts), 1)

    return {file: share(evidence.index.catalog.paths[file]) for file in files}


def shallow(evidence: Evidence, files: Collection[int]) -> Scores:
    """Main things lie nearer the root than their helpers. A changelog counts as no nearer than most source."""
    depths = {file: evidence.index.catalog.paths[file].count("/") for file in files}
    wanted = {file: depths[file] for file, value in role(evidence, files).items() if value} or depths
    least, usual = min(wanted.values(), default=0), median(wanted.values() or [0])
    return {
        file: max(1 - (wanted.get(file, max(depth, usual)) - least) / 4, 0) for file, depth in depths.items()
    }


def quoted(evidence: Evidence, files: Collection[int]) -> Scores:
    """The file holds what the query quotes, and few others do."""
    quotes = evidence.query.quotes
    totals: dict[int, float] = defaultdict(float)
    holders = [
        (file, quote)
        for file, body in evidence.index.catalog.texts(files if quotes else ())
        for quote in quotes
        if quote in body
    ]
    spread = Counter(quote for _, quote in holders)
    for file, quote in holders:
        totals[file] += 1 / spread[quote]
    return {file: min(total / min(len(quotes), 2), 1) for file, total in totals.items()}


def role(evidence: Evidence, files: Collection[int]) -> Scores:
    """Source comes before tests, docs, examples and config, unless the query speaks of those or names one."""
    query, paths = evidence.query, evidence.index.catalog.paths
    values = {"source": 1.0}
    if query.is_brief:
        values |= dict.fromkeys(roles_mentioned(query.text), 1.0)
    values |= dict.fromkeys(roles_asked_for(query.title.text), _ASKED_FOR[query.kind])
    named = {file for file, _, _ in evidence.places if basename(paths[file]) in query.title.text}
    return {file: max(values.get(role_of(paths[file]), 0), file in named) for file in files}


# These find candidates. The others only describe the candidates that were found.
FINDING: dict[str, Callable[[Evidence], Scores]] = {
    signal.__name__: signal
    for signal in (text, vector, paraphrase, title, path, compound, vocabulary, defines, mention)
}
DESCRIBING: dict[str, Callable[[Evidence, Collection[int]], Scores]] = {
    signal.__name__: signal for signal in (role, file_name, folder, shallow, quoted, history, comments)
}


def _best_by_file(hits: Mapping[ChunkRow, float]) -> Scores:
    return {chunk.file: hits[chunk] for chunk in sorted(hits, key=hits.__getitem__)}


def _sum_by_file(hits: Mapping[ChunkRow, float]) -> Scores:
    """Each further chunk adds less, so that length alone does not win."""
    totals: dict[int, float] = defaultdict(float)
    for chunk in sorted(hits, key=hits.__getitem__):
        totals[chunk.file] = hits[chunk] + 0.6 * totals[chunk.file]
    return scaled(totals)


def _subject(path: str) -> str:
    folders, _, name = path.rpartition("/")
    name = name.lstrip(".").partition(".")[0]
    return folders.rpartition("/")[2] if name in _NAMED_BY_FOLDER and folders else name


@lru_cache(maxsize=10_000)
def _name_terms(name: str) -> tuple[str, list[str]]:
    """The name as one term, and its words as terms."""
    return stem("".join(words(name))), [stem(word) for word in words(name)]
