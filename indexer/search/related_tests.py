"""Ranks test files by how likely a change to some code comes with a change to them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from heapq import nlargest
from math import log1p, sqrt
from typing import NamedTuple

from indexer.common.file_types import detect_role
from indexer.common.words import split_words
from indexer.search.file_signals import Scores, best_by_file, subject_of
from indexer.search.ranking import Ranked, add_shares, chances
from indexer.search.retriever import Evidence, scaled
from indexer.search.weights import TEST_WEIGHTS
from indexer.store.catalog import ChunkRow
from indexer.store.terms import stem, terms

_DEPTH = 30  # Candidates from each signal.
_LEAST_CHANCE = 0.03  # Of a source file whose tests are looked for.
_PLACES = 5  # Of each likely file, whose names a test should have.
_TEST_WORDS = {"test", "tests", "spec", "specs", "unittest", "testing"}


class Change(NamedTuple):
    """Where a change probably lies."""

    files: Mapping[int, float]  # Each with its chance.
    names: Mapping[str, float]  # Of definitions, each with its chance.

    @classmethod
    def of(cls, files: Mapping[int, float], chunks: Mapping[int, list[Ranked[ChunkRow]]]) -> "Change":
        names: dict[str, float] = defaultdict(float)
        for file, chance in files.items():
            for chunk, share in zip(chunks[file][:_PLACES], chances(chunks[file]), strict=False):
                for name in filter(None, chunk.item.symbol.split(".")):
                    names[name] += chance * share
        return cls(files, {name: chance for name, chance in names.items() if chance >= _LEAST_CHANCE / 3})


class _Search(NamedTuple):
    evidence: Evidence
    among_tests: Evidence  # With the test files as its scope.
    tests: set[int]
    sources: dict[str, float]  # The chance of each likely path.
    names: Mapping[str, float]


def rank_tests(evidence: Evidence, change: Change) -> list[Ranked[int]]:
    """The ids of the likeliest test files, best first."""
    known = evidence.index.catalog.files.values()
    tests = {file.id for file in known if file.size and detect_role(file.path) == "test"}
    if not tests:
        return []
    among_tests = Evidence(evidence.index, evidence.query, tests, "keyword")
    likely = {evidence.path(file): chance for file, chance in change.files.items() if chance >= _LEAST_CHANCE}
    search = _Search(evidence, among_tests, tests, likely, change.names)
    found = {name: _FINDING[name](search) for name in TEST_WEIGHTS if name in _FINDING}
    files = {file for scores in found.values() for file in nlargest(_DEPTH, scores, key=scores.__getitem__)}
    found |= {name: _DESCRIBING[name](search, files) for name in TEST_WEIGHTS if name in _DESCRIBING}
    ranked = [Ranked(file, {}) for file in files]
    add_shares(ranked, TEST_WEIGHTS, found)
    return sorted(ranked, key=lambda test: (-test.score, evidence.path(test.item)))


def namesake(search: _Search) -> Scores:
    """The test's name shares the words of a likely file's name, as `test_fees.py` does with `fees.py`."""
    wanted = [(_name_words(path), chance) for path, chance in search.sources.items()]
    holders = search.evidence.index.keywords.files.search(
        "path", {word: 1 for name, _ in wanted for word in name}, 10 * _DEPTH, search.tests
    )
    scores = {}
    for file in holders:
        own = _name_words(search.evidence.path(file))
        scores[file] = sqrt(sum(chance * _overlap(own, name) ** 2 for name, chance in wanted))
    return scores


def together(search: _Search) -> Scores:
    """The test changed in the same commits as the likely files."""
    changes = search.evidence.changes
    known = search.evidence.index.catalog.files
    totals: dict[int, float] = defaultdict(float)
    for source, chance in search.sources.items():
        for path, share in changes.together_with(source).items():
            if path in known and known[path].id in search.tests:
                totals[known[path].id] += chance * share
    return {file: sqrt(total) for file, total in totals.items()}


def names(search: _Search) -> Scores:
    """The test has the names of the definitions that probably change."""
    whole = {terms(name).split()[-1]: chance for name, chance in search.names.items() if terms(name).split()}
    return search.among_tests.file_hits("text", whole)


def text(search: _Search) -> Scores:
    return best_by_file(search.among_tests.text_hits)


def title(search: _Search) -> Scores:
    return search.among_tests.file_hits("text", search.evidence.query.title.terms)


def path(search: _Search) -> Scores:
    return search.among_tests.file_hits("path", search.evidence.query.terms)


def history(search: _Search, files: Collection[int]) -> Scores:
    scores = search.evidence.history_scores
    return scaled({file: scores.get(search.evidence.path(file), 0) for file in files})


def size(search: _Search, files: Collection[int]) -> Scores:
    known = search.evidence.index.catalog.files
    return {file: log1p(known[search.evidence.path(file)].size / 1000) / 5 for file in files}


_FINDING: dict[str, Callable[[_Search], Scores]] = {
    signal.__name__: signal for signal in (namesake, together, names, text, title, path)
}
_DESCRIBING: dict[str, Callable[[_Search, Collection[int]], Scores]] = {
    signal.__name__: signal for signal in (history, size)
}


def _name_words(file_path: str) -> set[str]:
    return _words_of(subject_of(file_path))


def _words_of(name: str) -> set[str]:
    return {stem(word) for word in split_words(name) if word not in _TEST_WORDS}


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / len(one | other) if one | other else 1.0
