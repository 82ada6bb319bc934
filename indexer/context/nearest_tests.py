"""Choose the tests to show with a change: a case like the one to add, and the header of its file."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from indexer.common.words import tokenize
from indexer.parsing.cards import IMPORT_LINE
from indexer.search.chunk_signals import chunks_of
from indexer.search.document import Snippet
from indexer.search.ranking import Scored, softmax
from indexer.search.related_tests import PredictedEdit, rank_tests
from indexer.search.retriever import Retriever
from indexer.search.weights import TEST_WEIGHTS
from indexer.storage.catalog import ChunkRow
from indexer.storage.terms import terms

_MAX_FILES = 2
_MIN_LINK = 0.5
_MIN_EXTRA_FILE_PROBABILITY = 0.1
_MAX_EXPANDED_CASE_CHARS = 1500
_MAX_HEADER_CHARS = 700
_MAX_HEADER_LINES = 70
_ASSERTION = re.compile(
    r"(?i)assert|expect|should|verify|check|require\.|\bt\.(error|fatal)|\braises\b|\bfail"
)
_INLINE_TEST_MODULE = re.compile(r"tests?$")  # As in Rust, which keeps tests in the file that they test.


def nearest_tests(retriever: Retriever, edit: PredictedEdit) -> list[Snippet]:
    """Return any inline test case, then the best case and the header of each of the top test files."""
    snippets = list(_inline_case(retriever, edit))
    tests = rank_tests(retriever, edit)
    is_report = retriever.query.kind == "report"
    if not is_report:  # A few words also match unrelated tests, so the file must belong to the edited code.
        tests = [test for test in tests if _link_to_edit(test) >= _MIN_LINK][:1]
    for file, probability in islice(softmax(tests).items(), _MAX_FILES):
        if probability >= _MIN_EXTRA_FILE_PROBABILITY or not snippets:
            case = _best_case(retriever, edit, chunks_of(retriever, file, split=True), probability)
            snippets += [case, *_file_header(case)]
    return snippets


def _link_to_edit(test: Scored[int]) -> float:
    return max(
        test.contributions.get(name, 0) / TEST_WEIGHTS[name] for name in ("same_path", "namesake", "together")
    )


def _inline_case(retriever: Retriever, edit: PredictedEdit) -> Iterator[Snippet]:
    """Yield a case from the test module inside the most probable file, if it has one."""
    file = max(edit.files, key=edit.files.__getitem__)
    for row in retriever.catalog.definitions_in([file]):
        module = row.definition
        if module.kind == "module" and _INLINE_TEST_MODULE.match(module.name):
            all_chunks = chunks_of(retriever, file, split=True)
            chunks = [chunk for chunk in all_chunks if module.start <= chunk.end <= module.end]
            if chunks:
                yield _best_case(retriever, edit, chunks, edit.files[file])
            return


def _best_case(
    retriever: Retriever, edit: PredictedEdit, chunks: list[ChunkRow], probability: float
) -> Snippet:
    """Return the case with the most edited names and rare query terms, whole if it is short."""
    weights = retriever.query.terms
    texts = {chunk: retriever.snippet(chunk).text for chunk in chunks}
    shared = {chunk: weights.keys() & terms(text).split() for chunk, text in texts.items()}
    chunk_counts = Counter(term for chunk_terms in shared.values() for term in chunk_terms)
    similarity = {
        chunk: sum(weights[term] / chunk_counts[term] for term in sorted(shared[chunk])) for chunk in chunks
    }
    max_similarity = max(similarity.values()) or 1

    def score(chunk: ChunkRow) -> tuple[bool, float]:
        text = texts[chunk]
        name_score = sum(edit.names[name] for name in sorted(edit.names.keys() & tokenize(text)))
        is_case = bool(_ASSERTION.search(text)) and not IMPORT_LINE.match(text)
        return is_case, min(name_score, 1) + similarity[chunk] / max_similarity

    case = retriever.snippet(max(chunks, key=score), probability, "nearest test")
    return case.with_whole_functions(_MAX_EXPANDED_CASE_CHARS)


def _file_header(case: Snippet) -> Iterator[Snippet]:
    """Yield the lines from the first import to the first function, which show what a new case can use."""
    document = case.document
    start = next((number for number, line in enumerate(document.lines, 1) if IMPORT_LINE.match(line)), 1)
    functions = [item for item in document.definitions if item.kind == "function" and item.start >= start]
    first_function = document.snippet_of(functions[0]) if functions else case
    end = min(first_function.start, case.start) - 1
    while end >= start:
        if len(document.text(start, end)) <= _MAX_HEADER_CHARS and document.lines[end - 1].strip():
            yield case._replace(start=start, end=end, symbol="")
            return
        end = min(end - 1, start + _MAX_HEADER_LINES)
