"""Find the packages in `node_modules`, as npm, Yarn, pnpm and Bun lay them out."""

from collections import deque
from collections.abc import Collection, Iterator
from pathlib import Path

from indexer.common.paths import real_path, subfolders
from indexer.sources.dependencies.ecosystems.manifests import find_manifests, read_manifest
from indexer.sources.dependencies.packages import Package, with_distances

_MODULES = "node_modules"
_STORES = (".pnpm", ".bun")
_DEPENDENCY_GROUPS = ("dependencies", "optionalDependencies", "peerDependencies")


def find_packages(root: Path, paths: Collection[str]) -> list[Package]:
    manifests = find_manifests(root, paths, "package.json")
    module_folders = [manifest.parent / _MODULES for manifest in manifests]
    if manifests[0].is_file():  # The root may be one workspace of a project that keeps the packages above it.
        module_folders += [item / _MODULES for item in root.parents if (item / "package.json").is_file()]
    parsed = list(map(read_manifest, manifests))
    direct = [name for manifest in parsed for group in _DEPENDENCY_GROUPS for name in manifest[group].fields]
    dev = [name for manifest in parsed for name in manifest["devDependencies"].fields]
    return with_distances(list(_walk_packages(module_folders)), direct, dev)


def _walk_packages(module_folders: list[Path]) -> Iterator[Package]:
    """Walk breadth first. A name's outermost version gets the plain prefix, and others one like `debug@2.6.9`."""
    queue = deque(module_folders)
    visited: set[Path] = set()
    versions: dict[str, set[str]] = {}
    while queue:
        module_folder = queue.popleft()
        for name, entry in _package_folders(module_folder):
            folder = real_path(entry)
            # A symlink out of `node_modules` is a workspace, or not a package at all.
            if folder in visited or _MODULES not in folder.parts[:-1]:
                continue
            visited.add(folder)
            queue.append(folder / _MODULES)
            manifest = read_manifest(folder / "package.json")
            version = manifest["version"].text.replace("/", "-")
            if not manifest or version in versions.get(name, ()):
                continue
            prefix = f"{name}@{version}/" if name in versions else f"{name}/"
            versions.setdefault(name, set()).add(version)
            requires = tuple(required for group in _DEPENDENCY_GROUPS for required in manifest[group].fields)
            yield Package("node", name, version, folder, prefix, install_marker=folder, requires=requires)
        queue.extend(entry / _MODULES for store in _STORES for entry in subfolders(module_folder / store))


def _package_folders(module_folder: Path) -> Iterator[tuple[str, Path]]:
    for entry in subfolders(module_folder):
        if entry.name.startswith("@"):
            yield from ((f"{entry.name}/{inner.name}", inner) for inner in subfolders(entry))
        elif not entry.name.startswith("."):
            yield entry.name, entry
