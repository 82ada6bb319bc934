"""Send a request to the index of each chosen source, and merge the results."""

import heapq
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, cast

from indexer.client import IndexClient
from indexer.common.errors import McError, OnlySkippedFilesError, UsageError
from indexer.common.paths import is_within
from indexer.protocol import (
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
from indexer.sources.dependencies.cache import strip_cache_keys
from indexer.sources.source import NothingToSearch, Source, SourceRequest, scope_of
from indexer.storage.terms import terms

Result = TypeVar("Result")
ResultJson = dict[str, Any]
_Reply = Generator[Update, None, tuple[ResultJson, str]]  # Returns a result and a notice.

# The keys of each request's result that hold lists of entries with a `path`, and those that hold totals.
_LIST_KEYS = {
    Search: ("results",),
    Grep: ("matches", "skipped"),
    FindSymbol: ("definitions", "uses"),
    FindDefinitions: ("definitions",),
}
_TOTAL_KEYS = {Grep: ("total", "files"), FindSymbol: ("total_definitions", "total_uses", "total")}
_MIN_TERM_CHARS = 3
_RANK_CONSTANT = 3  # As in reciprocal rank fusion.


class SourceClient(IndexClient):
    """Answers a `SourceRequest`. Each entry from a source gets the keys `source` and `file`."""

    def __init__(self, root: Path, listener: Listener, sources: Sequence[Source], include_root: bool) -> None:
        super().__init__(root, listener)
        # None is the repository itself.
        self._sources: list[Source | None] = [None, *sources] if include_root else list(sources)

    def stream(self, request: Request[Result]) -> Generator[Update, None, Result]:
        if not isinstance(request, SourceRequest):
            raise UsageError("A source supports only search, grep and symbol lookup.")
        ask = self._ask_only_source if len(self._sources) == 1 else self._ask_all_sources
        result, notices = yield from ask(request)
        if isinstance(request, FindDefinitions) and not result["definitions"] and not notices:
            notices = f"`{request.name}` is not defined there. Try grep or search_code."
        if notices:
            result["notice"] = strip_cache_keys(notices)
        return cast(Result, result)

    def _ask_only_source(self, request: SourceRequest) -> _Reply:
        try:
            result, source_notice = yield from self._ask(self._sources[0], request)
        except NothingToSearch as reason:
            return merge_results(request, [], paginate=False), str(reason)
        notices = f"{result.get('notice', '')} {source_notice}".strip()
        return merge_results(request, [result], paginate=False), notices

    def _ask_all_sources(self, request: SourceRequest) -> _Reply:
        """Ask each source in turn. An error is raised only if no source answers."""
        results = []
        notices = []
        errors = []
        for source in self._sources:
            try:
                result, source_notice = yield from self._ask(source, from_first_page(request))
            except NothingToSearch as nothing:
                notice = nothing.gap_notice
            except McError as error:
                # A filter that leaves one of several sources without files is a mistake only if they are skipped.
                is_expected = isinstance(error, UsageError) and not isinstance(error, OnlySkippedFilesError)
                errors.append(error)
                notice = "" if is_expected else str(error)
            else:
                results.append(result)
                notice = f"{_gap_notice(request, result)} {source_notice}".strip()
            if notice:
                notices.append(f"In {source.name if source else 'this repository'}: {notice}")
        if errors and not results:
            raise next((error for error in errors if isinstance(error, OnlySkippedFilesError)), errors[0])
        return merge_results(request, results, paginate=True), " ".join(notices)

    def _ask(self, source: Source | None, request: SourceRequest) -> _Reply:
        """Return one source's result, and its notice about what that does not cover."""
        if source is None:
            return (yield from IndexClient(self.root).stream(cast(Request[ResultJson], request))), ""
        request = _strip_path_prefix(request, f"{source.name}:")
        try:
            routed = source.route(request)
            if routed.announcement:
                yield ServiceNotice(routed.announcement)
            client = IndexClient(source.folder, notice_prefix=f"In {source.name}: ")
            result = yield from client.stream(cast(Request[ResultJson], routed.request))
        except McError as error:
            raise type(error)(strip_cache_keys(str(error))) from None
        for key in _LIST_KEYS[type(request)]:
            result[key] = [
                entry | {"path": resolved.path, "source": resolved.source, "file": str(resolved.file)}
                for entry in result[key]
                if (resolved := routed.resolve_path(entry["path"]))
            ]
        if isinstance(request, FindDefinitions) and request != routed.request:  # Routing dropped its path.
            in_path = [item for item in result["definitions"] if is_within(item["path"], [request.path])]
            result["definitions"] = in_path or result["definitions"]
        return result, routed.notice


def _gap_notice(request: SourceRequest, result: ResultJson) -> str:
    """Return a result's notice, unless it only explains a weak or empty result, as most sources have."""
    notice: str = result.get("notice", "")
    filters_skipped_files = any(scope_of(request).paths) and "total_skipped" in result
    is_partial = result.get("skipped") or not result.get("complete", True)
    return notice if isinstance(request, Grep) or is_partial or filters_skipped_files else ""


def _strip_path_prefix(request: SourceRequest, prefix: str) -> SourceRequest:
    """Accept paths as results show them, such as `dependencies:flask/app.py`."""
    if isinstance(request, FindDefinitions):
        return replace(request, path=request.path.removeprefix(prefix))
    paths = tuple(path.removeprefix(prefix) for path in request.scope.paths)
    excludes = tuple(path.removeprefix(prefix) for path in request.scope.excludes)
    return replace(request, scope=replace(request.scope, paths=paths, excludes=excludes))


def from_first_page(request: SourceRequest) -> SourceRequest:
    """Ask for everything up to the end of the page, because a merged page may need any earlier entry."""
    if not isinstance(request, Grep | FindSymbol):
        return request
    return replace(request, offset=0, limit=request.limit and request.offset + request.limit)


def merge_results(request: SourceRequest, results: list[ResultJson], paginate: bool) -> ResultJson:
    """Combine the sources' results. With `paginate`, cut the page from results of `from_first_page`."""
    list_keys = _LIST_KEYS[type(request)]
    merged: ResultJson = {key: [entry for result in results for entry in result[key]] for key in list_keys}
    merged |= {key: sum(result[key] for result in results) for key in _TOTAL_KEYS.get(type(request), ())}
    if isinstance(request, Search):
        merged["results"] = list(islice(_interleave(request.query, results), request.limit))
        merged["complete"] = all(result.get("complete", True) for result in results)
    elif isinstance(request, Grep) and paginate:
        merged["matches"] = merged["matches"][request.offset :][: request.limit]
    elif isinstance(request, FindSymbol) and paginate:
        page = [(key, entry) for key in list_keys for entry in merged[key]][request.offset :][: request.limit]
        for key in list_keys:
            merged[key] = [entry for entry_key, entry in page if entry_key == key]
    return merged


def _interleave(query: str, results: list[ResultJson]) -> Iterator[Passage]:
    """Merge rankings by matched query terms and reciprocal rank. Scores do not compare across indexes."""
    query_terms = {term for term in terms(query).split() if len(term) >= _MIN_TERM_CHARS}

    def score(entry: tuple[int, Passage]) -> float:
        rank, hit = entry
        matched = query_terms.intersection(terms(f"{hit['path']} {hit['symbol']} {hit['text']}").split())
        return (len(matched) + 0.5) / (rank + _RANK_CONSTANT)

    rankings = (enumerate(result["results"]) for result in results)
    return (hit for _, hit in heapq.merge(*rankings, key=score, reverse=True))
