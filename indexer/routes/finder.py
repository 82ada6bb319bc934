"""Rank the routes that match a text's URLs, and locate their handlers."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from os.path import commonprefix
from typing import NamedTuple

from indexer.common.file_types import detect_role
from indexer.graph.languages import LANGUAGE_RULES
from indexer.parsing.names import split_qualified_name
from indexer.routes.declarations import Declaration, Reference, conventions, stems
from indexer.routes.table import RouteTable, all_best, text_of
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


class Location(NamedTuple):
    """A handler, or the declaration of a route."""

    path: str
    definition: Definition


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
            words = (name for name in match.leftover if name[0].isalpha())
            in_path = [name for name in words if stems(name) <= stems(route.path)]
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
        unexplained = unusual.difference(in_path)
        return (literals > 0 or leftover[-1] in unusual) and len(unexplained) <= url.is_request
    is_foreign = url.is_remote and leftover[0] != "api"
    return is_whole and literals > max(len(unusual) + is_foreign - url.is_request, 0)


def _accepts(route: Declaration, method: str) -> bool:
    return not (method and route.methods) or bool(route.methods & {method, method.replace("HEAD", "GET")})


def _locate(index: IndexSnapshot, match: _Match, method: str) -> Iterator[Location]:
    route = match.route
    title = f"{'|'.join(sorted(route.methods))} {re.sub('/+', '/', f'/{match.pattern}')}".strip()
    if not route.line:
        yield _find_export(index, route.path, method, title)
        return
    for reference in route.handlers:
        handler = _find_handler(index, reference, route.path, method)
        if handler and "middleware" not in f"{handler.path} {handler.definition.name}".lower():
            yield handler
            break
    yield Location(route.path, Definition(title, title, "route", route.line, route.end))


def _find_handler(index: IndexSnapshot, reference: Reference, origin: str, method: str) -> Location | None:
    """Find the function that a reference in the file `origin` names, or else its class or its file."""

    def closeness(path: str) -> tuple[bool, tuple[int, bool], int, int]:
        is_local = path == origin and not reference.module and len(reference.parts) == 1
        return is_local, reference.affinity(path), len(commonprefix([path, origin])), -len(path)

    owner, name = ("", *reference.parts)[-2:]
    find = partial(_definitions, index, reference, origin)
    is_controller = owner.endswith("_controller")  # Rails derives the class from this name.
    class_name = owner.title().replace("_", "") if is_controller else owner
    classes = find(class_name) if is_controller or owner[:1].isupper() else []
    found = find(name)
    if classes or is_controller:
        found = [item for item in found if _is_member(item.definition, owner)] or classes
    if found:
        return _method_for(index, max(found, key=lambda item: closeness(item.path)), method)
    module = re.compile(re.escape(re.sub(r"^\W+", "/", f"/{reference.module}")) + r"(/index)?(\.\w+)?$")
    files = [path for path in index.catalog.files if module.search(f"/{path}")] if reference.module else []
    return _find_export(index, max(files, key=closeness), method, name) if files else None


def _find_export(index: IndexSnapshot, path: str, method: str, title: str) -> Location:
    """Return the export of a file that serves a method. Failing that, it is the whole file."""
    text = text_of(index, path)
    names = [method, *conventions()["exports"]["GET" if method == "GET" else "other"]]
    matches = (re.search(rf"^export\b[^=(\n]*\b{name}\b", text, re.M) for name in names)
    line = next((text.count("\n", 0, match.start()) + 1 for match in matches if match), 0)
    first_line = text.count("\n", 0, len(text) - len(text.lstrip())) + 1
    rest = Definition(title, title, "route", line or first_line, text.rstrip().count("\n") + 1)
    return Location(path, next((item for item in _definitions_in(index, path) if item.start == line), rest))


def _definitions(index: IndexSnapshot, reference: Reference, origin: str, name: str) -> list[Location]:
    """Return the definitions of a name that a reference may mean."""
    rows = index.catalog.definitions_named([name])
    return [
        Location(path, definition)
        for path, definition in ((index.catalog.paths[row.file], row.definition) for row in rows)
        if definition.name == name and detect_role(path) not in ("test", "docs")
        if reference.may_be_in(path) and _family(index, path) == _family(index, origin)
    ]


def _family(index: IndexSnapshot, path: str) -> str:
    rules = LANGUAGE_RULES.get(index.catalog.files[path].language)
    return rules.family if rules else ""


def _is_member(definition: Definition, owner: str) -> bool:
    return stems("".join(split_qualified_name(definition.qualified)[-2:-1])) == stems(owner)


def _method_for(index: IndexSnapshot, handler: Location, method: str) -> Location:
    """A view class may have a member for each HTTP method, or one for all."""
    names = [f"{handler.definition.qualified}.{name}" for name in (method.lower(), "__invoke")]
    members = (item for item in _definitions_in(index, handler.path) if item.qualified in names)
    return Location(handler.path, next(members, handler.definition))


def _definitions_in(index: IndexSnapshot, path: str) -> list[Definition]:
    return [row.definition for row in index.catalog.definitions_in([index.catalog.files[path].id])]
