"""Find the crates of `Cargo.lock` in Cargo's registry and git checkouts."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from indexer.common.lenient_json import LenientJson
from indexer.common.paths import real_path, subfolders
from indexer.sources.dependencies.ecosystems.manifests import find_manifests, read_manifest
from indexer.sources.dependencies.packages import Package, with_distances

_SAFE_NAME = re.compile(r"\w[\w.+-]*")
_SHORT_HASH_LENGTH = 7


def find_packages(root: Path, paths: Collection[str]) -> list[Package]:
    # A library's lock file is often ignored by git, so look beside each manifest.
    locks = [manifest.with_suffix(".lock") for manifest in find_manifests(root, paths, "Cargo.toml")]
    entries = [entry for lock in locks for entry in read_manifest(lock)["package"]]
    members = [entry for entry in entries if not entry["source"]]
    # Of a crate with several versions, the project's version comes first and gets the plain prefix.
    direct = {item.text for entry in members for item in entry["dependencies"]}
    entries.sort(key=lambda entry: f"{entry['name'].text} {entry['version'].text}" not in direct)
    packages: dict[Path, Package] = {}
    names = set()
    for entry in entries:
        name = entry["name"].text
        version = entry["version"].text
        folder = _crate_folder(name, version, entry["source"].text)
        if folder and folder not in packages:
            prefix = f"{name}@{version}/" if name in names else f"{name}/"
            names.add(name)
            packages[folder] = Package("cargo", name, version, folder, prefix, folder, _requires(entry))
    return with_distances(packages.values(), [name for entry in members for name in _requires(entry)])


def _requires(entry: LenientJson) -> tuple[str, ...]:
    return tuple(item.text.partition(" ")[0] for item in entry["dependencies"])


def _crate_folder(name: str, version: str, source: str) -> Path | None:
    if not (source and _SAFE_NAME.fullmatch(name) and _SAFE_NAME.fullmatch(version)):
        return None
    cargo_home = Path(os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo"))
    if source.startswith("git+"):
        revision = source.rpartition("#")[2][:_SHORT_HASH_LENGTH]
        repositories = subfolders(cargo_home / "git/checkouts")
        checkouts = (item for repo in repositories for item in subfolders(repo) if item.name == revision)
        manifests = (file for checkout in checkouts for file in checkout.rglob("Cargo.toml"))
        folders = [file.parent for file in manifests if read_manifest(file)["package"]["name"].text == name]
    else:
        folders = [registry / f"{name}-{version}" for registry in subfolders(cargo_home / "registry/src")]
    return next((real_path(folder) for folder in folders if os.path.isdir(folder)), None)
