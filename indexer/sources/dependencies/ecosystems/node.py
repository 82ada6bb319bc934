"""The packages in `node_modules`, as npm, Yarn, pnpm and Bun lay them out."""

from collections import deque
from collections.abc import Collection, Iterator
from pathlib import Path

from indexer.common.paths import real_path, subfolders
from indexer.sources.dependencies.package import Package, named, read_table, with_distances

_MODULES = "node_modules"
_STORES = (".pnpm", ".bun")
_REQUIRED = ("dependencies", "optionalDependencies", "peerDependencies")


def find(root: Path, listed: Collection[str]) -> list[Package]:
    manifests = named(root, listed, "package.json")
    places = [manifest.parent / _MODULES for manifest in manifests]
    if manifests[0].is_file():  # The root may be one workspace of a project that keeps the packages above it.
        places += [parent / _MODULES for parent in root.parents if (parent / "package.json").is_file()]
    tables = list(map(read_table, manifests))
    direct = [name for table in tables for group in _REQUIRED for name in table[group].fields]
    for_development = [name for table in tables for name in table["devDependencies"].fields]
    return with_distances(list(_packages(places)), direct, for_development)


def _packages(places: list[Path]) -> Iterator[Package]:
    """The outermost copy of a name is shown by that name, and any other version as `debug@2.6.9`."""
    waiting = deque(places)
    folders: set[Path] = set()
    versions: dict[str, set[str]] = {}
    while waiting:
        place = waiting.popleft()
        for name, entry in _entries(place):
            folder = real_path(entry)
            # A link that leaves every `node_modules` is a workspace, or leads to what is no package at all.
            if folder in folders or _MODULES not in folder.parts[:-1]:
                continue
            folders.add(folder)
            waiting.append(folder / _MODULES)
            table = read_table(folder / "package.json")
            version = table["version"].text.replace("/", "-")
            if not table or version in versions.get(name, ()):
                continue
            prefix = f"{name}@{version}/" if name in versions else f"{name}/"
            versions.setdefault(name, set()).add(version)
            requires = tuple(required for group in _REQUIRED for required in table[group].fields)
            yield Package("node", name, version, folder, prefix, home=folder, requires=requires)
        waiting.extend(entry / _MODULES for store in _STORES for entry in subfolders(place / store))


def _entries(place: Path) -> Iterator[tuple[str, Path]]:
    for entry in subfolders(place):
        if entry.name.startswith("@"):
            yield from ((f"{entry.name}/{inner.name}", inner) for inner in subfolders(entry))
        elif not entry.name.startswith("."):
            yield entry.name, entry
