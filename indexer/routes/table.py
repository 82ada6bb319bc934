"""Collect the declarations that may concern a URL, and join their prefixes across files."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from posixpath import basename
from typing import Any, NamedTuple, TypeVar

from indexer.common.file_types import detect_role
from indexer.common.workers import WorkerDied, WorkerPool
from indexer.routes.declarations import Declaration, Reference, conventions, methods_in, stems
from indexer.routes.urls import Url, may_match
from indexer.storage.snapshot import IndexSnapshot
from indexer.storage.terms import terms

Item = TypeVar("Item")

_FILES_PER_SEARCH = 200
_MAX_PATTERNS = 50  # Of one route. Mounts may form a cycle.


class _Router(NamedTuple):
    """What a mount can name: the declarations of a file that have the same owners."""

    path: str
    owners: frozenset[str]


class RouteTable:
    def __init__(self, index: IndexSnapshot, url: Url) -> None:
        self._url = url
        declarations = _parse_likely_files(index, url)
        self.routes = [item for item in [*index.cached(_file_routes), *declarations] if item.is_route]
        self._parents = _link(declarations)

    def patterns(self, route: Declaration) -> Iterator[tuple[str, bool]]:
        """Yield a route's pattern with more and more of its prefixes, and whether it has them all."""
        queue = [(route, pattern) for pattern in route.patterns if may_match(pattern, self._url)]
        for item, pattern in islice(queue, _MAX_PATTERNS):  # The queue grows meanwhile.
            joined = {
                (parent, f"{prefix}/{pattern}" if prefix else pattern): None
                for parent in self._parents.get(item, ())
                for prefix in parent.patterns
                if may_match(prefix, self._url)
            }
            yield pattern, item not in self._parents or any(step in queue for step in joined)
            queue += [step for step in joined if step not in queue]


def all_best(items: Iterable[Item], key: Callable[[Item], Any]) -> list[Item]:
    """Return the items that tie for the highest key."""
    keyed = [(key(item), item) for item in items]
    best = max((value for value, _ in keyed), default=None)
    return [item for value, item in keyed if value == best]


def text_of(index: IndexSnapshot, path: str) -> str:
    return "".join(section.text for section in index.catalog.sections(index.catalog.files[path].id).values())


def _parse_likely_files(index: IndexSnapshot, url: Url) -> list[Declaration]:
    search = index.keywords.files.search
    among = index.cached(_supported_files)
    routing = dict.fromkeys(terms(conventions()["routing_words"]).split(), 0.5)
    own = dict.fromkeys(terms(url.path).split(), 1.0)
    searches = [("text", routing), ("text", routing | own), ("path", own)]
    files = {file for field, weights in searches for file in search(field, weights, _FILES_PER_SEARCH, among)}
    paths = sorted(index.catalog.paths[file] for file in files)
    sources = [(path, index.catalog.files[path].language, text_of(index, path)) for path in paths]
    pool = index.workers.route_parsers
    return [item for items in pool.map(lambda source: _parse(pool, *source), sources) for item in items]


def _supported_files(index: IndexSnapshot) -> list[int]:
    rows = (row for row in index.catalog.files.values() if row.language in conventions()["markers"])
    return [row.id for row in rows if detect_role(row.path) in ("source", "example", "generated")]


@lru_cache(maxsize=2000)
def _parse(pool: WorkerPool, path: str, language: str, text: str) -> list[Declaration]:
    with suppress(WorkerDied):
        if re.search(conventions()["markers"][language], text):
            return list(pool.call("extract_declarations", path, language, text))
    return []


def _file_routes(index: IndexSnapshot) -> list[Declaration]:
    """Return the routes that file-based routers derive from paths, in the packages that depend on them."""
    paths = sorted(path for path, row in index.catalog.files.items() if not row.skipped)
    manifests = {path: text_of(index, path) for path in paths if basename(path) == "package.json"}
    routes = []
    for rule in conventions()["file_routers"]:
        users = (path for path, text in manifests.items() if re.search(rule["package"], text))
        roots = (
            [re.escape(path.removesuffix("package.json")) for path in users] if "package" in rule else [".*"]
        )
        files = re.compile(f"(?:{'|'.join(roots)}){rule['files']}")
        for match in filter(None, map(files.fullmatch, paths if roots else ())):
            patterns = (
                re.findall(rule["text"], text_of(index, match[0])) if "text" in rule else [match["route"]]
            )
            for old, new in rule.get("replace", []) + conventions()["file_names"]:
                patterns = [re.sub(old, new, pattern) for pattern in patterns]
            methods = methods_in(match.groupdict().get("method") or rule.get("methods", ""))
            routes.append(Declaration(match[0], patterns, methods=methods))
    return routes


def _link(declarations: list[Declaration]) -> dict[Declaration, list[Declaration]]:
    """Return what prefixes each declaration: its group, or else the mounts that name its router."""
    groups = [item for item in declarations if item.variable]
    parents = {}
    routers: dict[_Router, list[Declaration]] = defaultdict(list)
    for item in declarations:
        if group := item.parent or (item.router and _imported_group(item.router, groups)):
            parents[item] = [group]
        else:
            routers[_Router(item.path, item.owners)].append(item)

    remote = []
    unmounted = dict(routers)
    for mount, target in ((item, target) for item in declarations for target in item.targets):
        local = [key for key in routers if key.path == mount.path and target.parts[0] in key.owners]
        if target.module or not local:
            remote.append((mount, target))
        for router in [] if target.module else local:
            if router.owners != mount.owners:  # Django's `urlpatterns` may include itself.
                unmounted.pop(router, None)
            for item in routers[router]:
                parents.setdefault(item, []).append(mount)
    for mount, target in remote:
        for router in _named_routers(target, (key for key in unmounted if key != (mount.path, mount.owners))):
            for item in routers[router]:
                parents.setdefault(item, []).append(mount)
    return parents


def _imported_group(router: Reference, groups: list[Declaration]) -> Declaration | None:
    named = (group for group in groups if group.variable == router.parts[-1] and router.may_be_in(group.path))
    return max(named, key=lambda group: router.affinity(group.path), default=None)


def _named_routers(target: Reference, routers: Iterable[_Router]) -> list[_Router]:
    """Return the routers that a mount's target describes best."""
    specific = target.words - stems(conventions()["routing_words"])

    def is_possible(router: _Router) -> bool:
        if target.module:
            return target.may_be_in(router.path)
        return bool(specific & stems(router.path)) or target.parts[-1] in router.owners

    def affinity(router: _Router) -> tuple[int, bool, int]:
        shared, covers_name = target.affinity(router.path)
        similar_owners = (specific - stems(router.path)) & stems(" ".join(sorted(router.owners)))
        return shared + len(router.owners.intersection(target.parts)), covers_name, len(similar_owners)

    return all_best(filter(is_possible, routers), affinity)
