"""Sends a request to the index of each chosen source, and gives one answer."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from heapq import merge
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, cast

from indexer.client import IndexClient
from indexer.common.errors import McError, UsageError
from indexer.common.paths import is_within
from indexer.protocol import (
    Answer,
    FindDefinitions,
    FindSymbol,
    Grep,
    Listener,
    Passage,
    Request,
    Search,
    ServiceNotice,
    Update,
)
from indexer.sources.dependencies.cache import SHELF_IN_PATH
from indexer.sources.source import NothingToSearch, RoutedRequest, Source, SourceRequest, scope_of
from indexer.storage.terms import terms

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


def lists_in(question: SourceRequest) -> tuple[str, ...]:
    """The keys of an answer whose entries have a `path`."""
    return _LISTS[type(question)]


def from_the_start(question: SourceRequest) -> SourceRequest:
    """A page of the merged answer can draw on any earlier entry of each source."""
    if not isinstance(question, Grep | FindSymbol):
        return question
    return replace(question, offset=0, limit=question.limit and question.offset + question.limit)


def merged(question: SourceRequest, answers: list[Result], is_paged: bool) -> Result:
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


Wanted = TypeVar("Wanted")


class SourceClient(IndexClient):
    def __init__(self, root: Path, listener: Listener, sources: Sequence[Source], with_own: bool) -> None:
        """`with_own` asks the repository itself first."""
        super().__init__(root, listener)
        self._sources: list[Source | None] = [None, *sources] if with_own else list(sources)

    def replies(self, request: Request[Wanted]) -> Generator[Update | Answer[Wanted], None, None]:
        if not isinstance(request, SourceRequest):
            raise UsageError("Only a search, a grep and a symbol can be asked of a source.")
        is_alone = len(self._sources) == 1
        question: SourceRequest = request if is_alone else from_the_start(request)
        answers = []
        notices = []
        failures = []
        for source in self._sources:
            name = source.name if source else "this repository"
            notice = ""
            try:
                answer, gaps = yield from self._ask(source, question)
            except NothingToSearch as reason:
                notice = str(reason) if is_alone else ""
            except McError as error:
                failures.append(type(error)(_plain(str(error))))
                # Among several sources, a filter that leaves one of them no file is no mistake.
                notice = "" if isinstance(error, UsageError) else str(error)
            else:
                answers.append(answer)
                is_of_note = is_alone or answer.get("skipped") or not answer.get("complete", True)
                notice = f"{answer.get('notice', '') if is_of_note else ''} {gaps}".strip()
            if notice:
                notices.append(notice if is_alone else f"In {name}: {notice}")
        if failures and not answers:
            raise failures[0]
        result = merged(request, answers, is_paged=is_alone)
        if isinstance(request, FindDefinitions) and not result["definitions"] and not notices:
            notices.append(f"`{request.name}` is not defined there. Try grep or search_code.")
        if notices:
            result["notice"] = _plain(" ".join(notices))
        yield Answer(cast(Wanted, result))

    def _ask(
        self, source: Source | None, question: SourceRequest
    ) -> Generator[Update, None, tuple[Result, str]]:
        """The answer, and what it does not cover."""
        if source is None:
            return (yield from _answer(self.root, question, "")), ""
        question = _unlabelled(question, f"{source.name}:")
        target = source.target(question)
        if target.news:
            yield ServiceNotice(target.news)
        answer = yield from _answer(target.root, target.question, f"In {source.name}: ")
        for key in lists_in(question):
            answer[key] = _placed(answer[key], target)
        if (
            isinstance(question, FindDefinitions)
            and question.path != cast(FindDefinitions, target.question).path
        ):
            there = [item for item in answer["definitions"] if is_within(item["path"], [question.path])]
            answer["definitions"] = there or answer["definitions"]
        return answer, target.notice


def _answer(root: Path, question: SourceRequest, label: str) -> Generator[Update, None, Result]:
    with closing(IndexClient(root).replies(cast(Request[Result], question))) as replies:
        for reply in replies:
            if isinstance(reply, Answer):
                return reply.result
            yield reply.with_prefix(label) if isinstance(reply, ServiceNotice) else reply
    raise AssertionError("The replies end with an answer.")


def _placed(entries: list[Result], target: RoutedRequest) -> list[Result]:
    places = ((entry, target.place(entry["path"])) for entry in entries)
    return [
        entry | {"path": place.path, "source": place.source, "file": str(place.file)}
        for entry, place in places
        if place
    ]


def _unlabelled(question: SourceRequest, label: str) -> SourceRequest:
    """A path may be given as it was shown, after its source's name."""
    if isinstance(question, FindDefinitions):
        return replace(question, path=question.path.removeprefix(label))
    scope = scope_of(question)
    paths = tuple(path.removeprefix(label) for path in scope.paths)
    excludes = tuple(path.removeprefix(label) for path in scope.excludes)
    return replace(question, scope=replace(scope, paths=paths, excludes=excludes))


def _plain(message: str) -> str:
    """A message of the shared index, without the shelves in its paths."""
    return SHELF_IN_PATH.sub("", message).replace(" */", " ")
