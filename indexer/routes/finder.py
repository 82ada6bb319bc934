"""Rank the routes that match a text's URLs."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from indexer.common.file_types import detect_role
from indexer.routes.declarations import Declaration, stems
from indexer.routes.handlers import Location, find_export, find_handler
from indexer.routes.table import RouteTable, all_best
from indexer.routes.urls import PatternMatch, Url, find_urls, match_pattern
from indexer.storage.records import Definition
from indexer.storage.snapshot import IndexSnapshot

_MAX_URLS = 4
_MAX_ROUTES_PER_URL = 3
_COMMON_PREFIX = re.compile(r"api|rest|v\d[\d.]*")

# A route scores 1 for each segment of fixed text, and these.
_LEFTOVER_IN_PATH = 0.5  # For each leftover segment that is a word of the file's path.
_OTHER_LEFTOVER = -0.5
_FIT = 0.25
_MISSING_PREFIX = -0.3
_OTHER_METHOD = -1.2


class _Match(NamedTuple):
    route: Declaration
    pattern: str
    score: float


def find_routes(index: IndexSnapshot, text: str, is_report: bool = False) -> list[Location]:
    """Return the handlers of a text's URLs, each followed by its route. A report cites many paths in passing."""
    urls = [
        url
        for url in find_urls(text)
        if url.is_request or not (url.path[1:] in index.folders or (is_report and url.path.count("/") < 2))
    ]
    locations = dict.fromkeys(item for url in urls[:_MAX_URLS] for item in index.cached(_cached_lookup)(url))
    return [item for item in locations if not is_report or detect_role(item.path) != "example"]


def _cached_lookup(index: IndexSnapshot) -> Callable[[Url], list[Location]]:
    return lru_cache(partial(_look_up, index))


def _look_up(index: IndexSnapshot, url: Url) -> list[Location]:
    table = RouteTable(index, url)
    matches = (match for route in table.routes for match in _matches(table, route, url))
    best = {match.route: match for match in all_best(matches, key=lambda match: match.score)}
    layouts = {route.parent for route in best}

    def order(route: Declaration) -> tuple[bool, ...]:
        """Without a method, a URL is likely from a browser."""
        is_example = detect_role(route.path) != "source"
        return is_example, not _accepts(route, url.method or "GET"), not route.methods, route in layouts

    routes = sorted(best, key=order)[:_MAX_ROUTES_PER_URL]
    return [location for route in routes for location in _locate(index, best[route], url.method or "GET")]


def _matches(table: RouteTable, route: Declaration, url: Url) -> Iterator[_Match]:
    for pattern, is_whole in table.patterns(route):
        if match := match_pattern(pattern, url):
            in_path = [
                name for name in match.leftover if name[0].isalpha() and stems(name) <= stems(route.path)
            ]
            score = match.literals + _FIT * match.fit
            score += _LEFTOVER_IN_PATH * len(in_path) + _OTHER_LEFTOVER * (len(match.leftover) - len(in_path))
            score += _MISSING_PREFIX * (not is_whole) + _OTHER_METHOD * (not _accepts(route, url.method))
            if _is_plausible(match, url, is_whole, in_path):
                yield _Match(route, pattern, round(score, 2))


def _is_plausible(match: PatternMatch, url: Url, is_whole: bool, in_path: list[str]) -> bool:
    """Return whether enough of a URL matches. The less it is like a request, the more that takes."""
    leftover, literals, fit = match
    if not leftover:  # Placeholders alone match any path, and a wildcard is seldom what was meant.
        return literals > 0 or (is_whole and url.is_request and fit >= 0)
    unusual = {name for name in leftover if not _COMMON_PREFIX.fullmatch(name)}
    if leftover[-1] in in_path:
        return (literals > 0 or leftover[-1] in unusual) and len(
            unusual.difference(in_path)
        ) <= url.is_request
    is_foreign = url.is_remote and leftover[0] != "api"
    return is_whole and literals > max(len(unusual) + is_foreign - url.is_request, 0)


def _accepts(route: Declaration, method: str) -> bool:
    return not (method and route.methods) or bool(route.methods & {method, method.replace("HEAD", "GET")})


def _locate(index: IndexSnapshot, match: _Match, method: str) -> Iterator[Location]:
    route = match.route
    title = f"{'|'.join(sorted(route.methods))} {re.sub('/+', '/', f'/{match.pattern}')}".strip()
    if not route.line:
        yield find_export(index, route.path, method, title)
        return
    for reference in route.handlers:
        handler = find_handler(index, reference, route.path, method)
        if handler and "middleware" not in f"{handler.path} {handler.definition.name}".lower():
            yield handler
            break
    yield Location(route.path, Definition(title, title, "route", route.line, route.end))
