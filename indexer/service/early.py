"""Which requests a long first build may answer early, and which files it must read for them."""

from functools import partial
from typing import Any

from indexer.api import GetContext, Request, Scope, Search
from indexer.building.live import LiveIndex
from indexer.building.unread import BATCH_BYTES
from indexer.common.file_types import detect_language
from indexer.common.paths import is_within
from indexer.search.query import Query
from indexer.search.shortlist import shortlist
from indexer.service.writer import Shortlist
from indexer.storage.scope import filter_paths, resolve_languages


def shortlist_for(request: Request[Any]) -> Shortlist | None:
    """None for a request that waits for every file."""
    match request:
        case Search(query=text, scope=scope) if request.mode != "vector":
            return partial(_likely_files, text, scope, set())
        case GetContext(question=text, pins=pins):
            return partial(_likely_files, text, Scope(), {pin.path for pin in pins})
    return None


def _likely_files(text: str, scope: Scope, pinned: set[str], live: LiveIndex) -> list[str]:
    unread = dict(live.unread.costs)
    in_scope = filter_paths({*unread, *live.catalog.files}, live.job.root, scope)
    if scope.language:
        languages = resolve_languages(scope.language)
        in_scope = {path for path in in_scope if detect_language(path) in languages}
    sizes = {path: size for path, size in unread.items() if path in in_scope}
    likely = shortlist(Query.parse(text), sizes, live.job, live.workers, BATCH_BYTES)
    return [path for path in unread if pinned and is_within(path, pinned)] + likely
