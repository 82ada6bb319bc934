"""Rank test files by how likely they are to change along with some code."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from heapq import nlargest
from math import sqrt
from os.path import splitext
from typing import NamedTuple

from indexer.common.file_types import detect_role
from indexer.common.words import split_words
from indexer.search.file_signals import FileScores, RerankSignals, RetrievalSignals, max_by_file, module_name
from indexer.search.ranking import Item, Scored, add_signals
from indexer.search.retriever import Retriever
from indexer.search.weights import TEST_WEIGHTS
from indexer.storage.catalog import ChunkRow
from indexer.storage.terms import stem, terms

_CANDIDATES_PER_SIGNAL = 30
_MIN_FILE_PROBABILITY = 0.03
_MIN_NAME_PROBABILITY = _MIN_FILE_PROBABILITY / 3
_TEST_WORDS = {"test", "tests", "spec", "specs", "unittest", "testing"}


class PredictedEdit(NamedTuple):
    """The probability that each file, and each definition's name, is part of a requested change."""

    files: Mapping[int, float]
    names: Mapping[str, float]


def predict_edit(chunks: Mapping[ChunkRow, float]) -> PredictedEdit:
    files: dict[int, float] = defaultdict(float)
    names: dict[str, float] = defaultdict(float)
    for chunk, probability in chunks.items():
        files[chunk.file] += probability
        for name in filter(None, chunk.symbol.split(".")):
            names[name] += probability
    return PredictedEdit(files, _at_least(names, _MIN_NAME_PROBABILITY))


def rank_tests(retriever: Retriever, edit: PredictedEdit) -> list[Scored[int]]:
    """Return the ids of the most likely test files, best first."""
    indexed = retriever.catalog.files.values()
    tests = {file.id for file in indexed if file.size and detect_role(file.path) == "test"}
    if not tests:
        return []
    test_retriever = Retriever(retriever.index, retriever.query, tests, "keyword")
    edited = _at_least(edit.files, _MIN_FILE_PROBABILITY)
    names = {term: probability for name, probability in edit.names.items() for term in whole_name_term(name)}
    signals = {
        "namesake": _path_similarity(test_retriever, edited, module_name),
        "same_path": _path_similarity(test_retriever, edited, lambda path: splitext(path)[0]),
        "together": {file: score for file, score in retriever.changed_with(edited).items() if file in tests},
        "names": test_retriever.search_files("text", names),
        "text": max_by_file(test_retriever.keyword_hits),
        "title": RetrievalSignals(test_retriever).title(),
        "path": RetrievalSignals(test_retriever).path(),
    }
    files = {
        file
        for scores in signals.values()
        for file in nlargest(_CANDIDATES_PER_SIGNAL, scores, key=scores.__getitem__)
    }
    signals["history"] = RerankSignals(retriever, files).history()
    signals["size"] = RerankSignals(retriever, files).size()
    candidates = [Scored(file) for file in files]
    add_signals(candidates, TEST_WEIGHTS, signals)
    return sorted(candidates, key=lambda test: (-test.score, retriever.path(test.item)))


def _path_similarity(retriever: Retriever, edited: FileScores, part: Callable[[str], str]) -> FileScores:
    """Score the words that `part` of a test's path shares with an edited file's: `test_fees.py`, `fees.py`."""

    def stems_of(file: int) -> set[str]:
        return {stem(word) for word in split_words(part(retriever.path(file))) if word not in _TEST_WORDS}

    edited_names = [(stems_of(file), probability) for file, probability in edited.items()]
    name_terms = {word: 1 for stems, _ in edited_names for word in stems}
    scores = {}
    for test in retriever.file_index.search("path", name_terms, 10 * _CANDIDATES_PER_SIGNAL, retriever.scope):
        test_stems = stems_of(test)
        scores[test] = sqrt(
            sum(probability * _jaccard(test_stems, stems) ** 2 for stems, probability in edited_names)
        )
    return scores


def whole_name_term(name: str) -> list[str]:
    """Return the term for a whole identifier, if it has one. It follows those for the identifier's words."""
    return terms(name).split()[-1:]


def _at_least(probabilities: Mapping[Item, float], minimum: float) -> dict[Item, float]:
    return {item: probability for item, probability in probabilities.items() if probability >= minimum}


def _jaccard(one: set[str], other: set[str]) -> float:
    return len(one & other) / len(one | other) if one | other else 1.0
