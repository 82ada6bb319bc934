"""The answers of several sources as one."""

from collections.abc import Iterator
from dataclasses import replace
from heapq import merge
from itertools import islice
from typing import Any

from indexer.api import FindDefinitions, FindSymbol, Grep, Search
from indexer.base.passages import Passage
from indexer.sources.source import Question
from indexer.store.terms import terms

Result = dict[str, Any]

_LISTS = {
    Search: ("results",),
    Grep: ("matches", "skipped"),
    FindSymbol: ("definitions", "uses"),
    FindDefinitions: ("definitions",),
}
_TOTALS = {Grep: ("total", "files"), FindSymbol: ("total_definitions", "total_uses", "total")}
_SHORTEST_TERM = 3
_FIRST_PLACE = 3  # A source's hit at place n, from 0, is worth 1 / (n + this).


def lists_in(question: Question) -> tuple[str, ...]:
    """The keys of an answer whose entries have a `path`."""
    return _LISTS[type(question)]


def from_the_start(question: Question) -> Question:
    """A page of the merged answer can draw on any earlier entry of each source."""
    if not isinstance(question, Grep | FindSymbol):
        return question
    return replace(question, offset=0, limit=question.limit and question.offset + question.limit)


def merged(question: Question, answers: list[Result], is_paged: bool) -> Result:
    """Unless `is_paged`, each answer holds all from its first entry to the end of the page that is asked for."""
    result: Result = {key: [item for answer in answers for item in answer[key]] for key in lists_in(question)}
    result |= {key: sum(answer[key] for answer in answers) for key in _TOTALS.get(type(question), ())}
    if isinstance(question, Search):
        result["results"] = list(islice(_interleaved(question.query, answers), question.limit))
        result["complete"] = all(answer.get("complete", True) for answer in answers)
    elif isinstance(question, Grep) and not is_paged:
        result["matches"] = result["matches"][question.offset :][: question.limit]
    elif isinstance(question, FindSymbol) and not is_paged:
        page = [(key, item) for key in lists_in(question) for item in result[key]][question.offset :]
        for key in lists_in(question):
            result[key] = [item for kind, item in page[: question.limit] if kind == key]
    return result


def _interleaved(query: str, answers: list[Result]) -> Iterator[Passage]:
    """Each index scales its scores to its own best hit, so they do not compare.

    Each source keeps its order. The next hit is the one that has most of the query, for its place.
    """
    asked = {term for term in terms(query).split() if len(term) >= _SHORTEST_TERM}

    def worth(entry: tuple[int, Passage]) -> float:
        place, hit = entry
        held = asked.intersection(terms(f"{hit['path']} {hit['symbol']} {hit['text']}").split())
        return (len(held) + 0.5) / (place + _FIRST_PLACE)

    rankings = (enumerate(answer["results"]) for answer in answers)
    return (hit for _, hit in merge(*rankings, key=worth, reverse=True))
