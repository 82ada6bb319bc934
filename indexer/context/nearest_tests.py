"""The test that a change needs: a case like the one to add, and the head of its file."""

import re
from collections import Counter
from collections.abc import Iterator

from indexer.common.words import tokenize
from indexer.context.packing import Candidate
from indexer.parsing.cards import IMPORT_LINE
from indexer.search.document import Excerpt, Page
from indexer.search.pieces import pieces_of
from indexer.search.ranking import chances
from indexer.search.related_tests import Change, rank_tests
from indexer.search.retriever import Evidence
from indexer.store.catalog import ChunkRow
from indexer.store.terms import terms

_LEAST_SECOND = 0.1  # The chance at which a second test file comes too.
_LONGEST_CASE = 1500  # Characters.
_LONGEST_HEAD = 700
_CHECKS = re.compile(r"(?i)assert|expect|should|verify|check|require\.|\bt\.(error|fatal)|\braises\b|\bfail")
_INLINE_TESTS = re.compile(r"tests?$")  # Rust keeps tests in a module of the file that they test.
_REASON = "nearest test"


def nearest_tests(evidence: Evidence, change: Change) -> list[Candidate]:
    """For each of at most two files, its case and then its head."""
    ranked = rank_tests(evidence, change)
    found = list(_inline_case(evidence, change))
    for position, (test, chance) in enumerate(zip(ranked[:2], chances(ranked), strict=False)):
        if chance >= _LEAST_SECOND or (position == 0 and not found):
            found += _case_and_head(evidence, change, test.item, chance)
    return found


def _case_and_head(evidence: Evidence, change: Change, file: int, chance: float) -> list[Candidate]:
    case = _best_case(evidence, change, pieces_of(evidence, file), chance)
    head = _head(case.page, case.excerpt)
    return [case, Candidate(case.page, head)] if head else [case]


def _inline_case(evidence: Evidence, change: Change) -> Iterator[Candidate]:
    """A case from the likeliest file's own module of tests."""
    file = max(change.files, key=change.files.__getitem__)
    for row in evidence.index.catalog.definitions_in([file]):
        module = row.definition
        if module.kind == "module" and _INLINE_TESTS.match(module.name):
            inside = [piece for piece in pieces_of(evidence, file) if module.start <= piece.end <= module.end]
            if inside:
                yield _best_case(evidence, change, inside, change.files[file])
            return


def _best_case(evidence: Evidence, change: Change, pieces: list[ChunkRow], chance: float) -> Candidate:
    """The case with most of the changing names and of the request's rarer words. It is whole if it is short."""
    weights = evidence.query.terms
    shared = {piece: weights.keys() & terms(evidence.text(piece)).split() for piece in pieces}
    holders = Counter(term for found in shared.values() for term in found)
    likeness = {
        piece: sum(weights[term] / holders[term] for term in sorted(shared[piece])) for piece in pieces
    }
    best_likeness = max(likeness.values()) or 1

    def fitness(piece: ChunkRow) -> tuple[bool, float]:
        text = evidence.text(piece)
        named = sum(change.names[name] for name in sorted(change.names.keys() & tokenize(text)))
        is_case = bool(_CHECKS.search(text)) and not IMPORT_LINE.match(text)
        return is_case, min(named, 1) + likeness[piece] / best_likeness

    page, excerpt = Candidate.of(evidence, max(pieces, key=fitness), chance, _REASON)
    cut = page.overlapping(excerpt)
    short = {item.name for item in cut if len(page.text(item.start, item.end)) <= _LONGEST_CASE}
    return Candidate(page, page.widened(excerpt, short))


def _head(page: Page, case: Excerpt) -> Excerpt | None:
    """From the first import to the first function: what a new case can use."""
    first = next((number for number, line in enumerate(page.lines, 1) if IMPORT_LINE.match(line)), 1)
    functions = [item for item in page.definitions if item.kind == "function" and item.start >= first]
    last = min(page.whole(functions[0]).start if functions else case.start, case.start) - 1
    while last >= first and (len(page.text(first, last)) > _LONGEST_HEAD or not page.lines[last - 1].strip()):
        last = min(last - 1, first + _LONGEST_HEAD // 10)
    return Excerpt(first, last, score=case.score, reason=_REASON) if last >= first else None
