"""Find the modules that `go.mod` requires in Go's module cache."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import platformdirs

from indexer.common.paths import real_path
from indexer.sources.dependencies.ecosystems.manifests import find_manifests, read_text
from indexer.sources.dependencies.packages import Package

_DIRECTIVE = re.compile(r"^(require|replace)\s*(?:\((.*?)^\s*\)|([^\n]*))", re.M | re.S)


def find_packages(root: Path, paths: Collection[str]) -> list[Package]:
    packages: dict[Path, Package] = {}
    for manifest in find_manifests(root, paths, "go.mod"):
        for package in _required_modules(read_text(manifest)):
            packages.setdefault(package.folder, package)
    return list(packages.values())


def _required_modules(text: str) -> Iterator[Package]:
    replaced = {}
    for words, _ in _directive_lines(text, "replace"):
        if "=>" in words:
            arrow = words.index("=>")
            replaced[tuple(words[:arrow])] = words[arrow + 1 :]
    for words, comment in _directive_lines(text, "require"):
        module = replaced.get(tuple(words)) or replaced.get(tuple(words[:1])) or words
        if len(module) != 2:  # Replaced by a local folder, which is not an installed version.
            continue
        cache = _module_cache()
        folder = real_path(cache / re.sub("[A-Z]", lambda letter: f"!{letter[0].lower()}", "@".join(module)))
        if folder.is_relative_to(cache) and os.path.isdir(folder):
            distance = 1 if "indirect" in comment else 0
            yield Package(
                "go", words[0], module[1], folder, f"{words[0]}/", install_marker=folder, distance=distance
            )


def _directive_lines(text: str, directive: str) -> Iterator[tuple[list[str], str]]:
    """Yield the words and the comment of each line of a directive."""
    for kind, block, single in _DIRECTIVE.findall(text):
        for line in (block or single).splitlines() if kind == directive else ():
            code, _, comment = line.partition("//")
            if words := code.replace('"', "").split():
                yield words, comment


def _module_cache() -> Path:
    """Return what `go env GOMODCACHE` would print."""
    go_env = read_text(Path(os.environ.get("GOENV") or platformdirs.user_config_path("go") / "env"))
    variables = dict(re.findall(r"^(\w+)=(.+)", go_env, re.M))
    variables |= {name: value for name, value in os.environ.items() if value}
    first_path, _, _ = variables.get("GOPATH", os.path.expanduser("~/go")).partition(os.pathsep)
    return real_path(Path(variables.get("GOMODCACHE", f"{first_path}/pkg/mod")))
