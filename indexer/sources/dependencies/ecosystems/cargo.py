"""The crates of `Cargo.lock`, as Cargo has unpacked or checked them out."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from indexer.common.lenient_json import LenientJson
from indexer.common.paths import real_path, subfolders
from indexer.sources.dependencies.package import Package, named, read_table, with_distances

_WORD = re.compile(r"\w[\w.+-]*")
_SHORT_HASH = 7


def find(root: Path, listed: Collection[str]) -> list[Package]:
    # A library's lock is often ignored, so it is looked for beside each manifest.
    locks = [manifest.with_suffix(".lock") for manifest in named(root, listed, "Cargo.toml")]
    entries = [entry for lock in locks for entry in read_table(lock)["package"]]
    own = [entry for entry in entries if not entry["source"]]
    wanted = {
        item.text for entry in own for item in entry["dependencies"]
    }  # With a version, if there are two.
    entries.sort(key=lambda entry: f"{entry['name'].text} {entry['version'].text}" not in wanted)
    packages: dict[Path, Package] = {}
    names = set()
    for entry in entries:
        name = entry["name"].text
        version = entry["version"].text
        folder = _folder(name, version, entry["source"].text)
        if folder and folder not in packages:
            prefix = f"{name}@{version}/" if name in names else f"{name}/"
            names.add(name)
            packages[folder] = Package("cargo", name, version, folder, prefix, folder, _requires(entry))
    return with_distances(packages.values(), [name for entry in own for name in _requires(entry)])


def _requires(entry: LenientJson) -> tuple[str, ...]:
    return tuple(item.text.partition(" ")[0] for item in entry["dependencies"])


def _folder(name: str, version: str, source: str) -> Path | None:
    if not (source and _WORD.fullmatch(name) and _WORD.fullmatch(version)):
        return None
    home = Path(os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo"))
    if source.startswith("git+"):
        revision = source.rpartition("#")[2][:_SHORT_HASH]
        checkouts = (
            place for repository in subfolders(home / "git/checkouts") for place in subfolders(repository)
        )
        manifests = (
            file for place in checkouts if place.name == revision for file in place.rglob("Cargo.toml")
        )
        places = [file.parent for file in manifests if read_table(file)["package"]["name"].text == name]
    else:
        places = [registry / f"{name}-{version}" for registry in subfolders(home / "registry/src")]
    return next((real_path(place) for place in places if os.path.isdir(place)), None)
