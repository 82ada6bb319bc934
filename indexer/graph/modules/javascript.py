"""JavaScript and TypeScript: a module is a file, which is also a package's name here.

An import is a relative path, an alias from the `paths` of a `tsconfig.json`, or a package of the workspace.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from posixpath import basename, dirname, join, normpath
from typing import Any

from indexer.common.compat import cached_property
from indexer.common.paths import parents
from indexer.graph.declarations import Body, Opaque, Package
from indexer.graph.facts import Import, Name
from indexer.graph.modules.base import Modules
from indexer.graph.sources import Sources

_EXTENSIONS = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".d.ts")
_COMPILED = re.compile(r"(\.d)?\.[cm]?[jt]sx?$")
_BUILD_FOLDER = re.compile(r"^(\./)?(dist|lib|build|out)/((esm|cjs|types)/)?")
_CONFIGS = ("tsconfig.json", "tsconfig.app.json", "tsconfig.base.json", "jsconfig.json")
_ALIAS_MARKS = (".", "@/", "~", "#", "$")  # No package of a registry starts with these.
# A string is kept. A comment or a trailing comma, which a config may have, is dropped.
_NOT_JSON = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/|,(?=\s*[\]}])', re.S)
_LONGEST_EXTENDS_CHAIN = 8


class JavaScriptModules(Modules):
    def __init__(self, sources: Sources) -> None:
        super().__init__(sources)
        self._json = cache(self._read_json)
        self._aliases = cache(self._read_aliases)

    def locate(self, importer: str, imported: Import) -> list[Package | Opaque]:
        specifier = imported.path.partition("?")[0]
        for place in self._places(importer, specifier):
            if file := self._file(normpath(place)):
                return [Package("javascript", file)]
        is_ours = specifier.startswith(_ALIAS_MARKS) or _package_name(specifier) in self._workspace
        return [Opaque.UNKNOWN if is_ours else Opaque.EXTERNAL]

    def parts(self, package: Package, name: str) -> list[Body]:
        return [Body(package.name)]

    def unbound(self, path: str, name: Name) -> Package | Opaque:
        """Scripts share their names, and a bundler may add imports."""
        return Opaque.UNKNOWN if not name.is_type and self._defining(name.text) else Opaque.EXTERNAL

    def _places(self, importer: str, specifier: str) -> Iterator[str]:
        if specifier.startswith("."):
            yield join(dirname(importer), specifier)
            return
        for folder in parents(importer):
            for config in _CONFIGS:
                yield from _expand(specifier, self._aliases(join(folder, config)))
        name = _package_name(specifier)
        if name in self._workspace:
            yield from self._entry_points(self._workspace[name], specifier.removeprefix(name).strip("/"))

    def _file(self, place: str) -> str | None:
        stems = [_COMPILED.sub("", place), normpath(join(place, "index"))]
        files = self._existing(place, *(stem + extension for stem in stems for extension in _EXTENSIONS))
        return files[0] if files else None

    def _entry_points(self, folder: str, subpath: str) -> Iterator[str]:
        """A manifest names built files, which are not indexed, so their sources are tried too."""
        manifest = self._json(join(folder, "package.json"))
        exports = manifest.get("exports")
        if isinstance(exports, dict) and any(key.startswith(".") for key in exports):
            targets = {key: list(_strings(target)) for key, target in exports.items()}
            entries = list(_expand(f"./{subpath}".removesuffix("/"), targets))
        elif subpath:
            entries = []
        else:
            entries = list(_strings([exports, manifest.get("module"), manifest.get("main")]))
        for entry in [*entries, subpath, join("src", subpath)]:
            yield join(folder, _BUILD_FOLDER.sub("src/", entry))
            yield join(folder, entry)

    def _read_aliases(self, config: str, depth: int = 0) -> dict[str, list[str]]:
        """A config's import patterns, each with the places that it stands for."""
        settings = self._json(config)
        aliases: dict[str, list[str]] = {}
        if depth < _LONGEST_EXTENDS_CHAIN:
            for parent in _strings(settings.get("extends")):
                parent_config = normpath(join(dirname(config), parent.removesuffix(".json") + ".json"))
                aliases |= self._read_aliases(parent_config, depth + 1)
        options = _table(settings.get("compilerOptions"))
        base = join(dirname(config), *_strings(options.get("baseUrl")))
        if "baseUrl" in options:
            aliases["*"] = [join(base, "*")]
        for pattern, targets in _table(options.get("paths")).items():
            aliases[pattern] = [join(base, target) for target in _strings(targets)]
        return aliases

    def _read_json(self, path: str) -> dict[str, Any]:
        if not self._sources.exists(path):
            return {}
        try:
            return _table(json.loads(_NOT_JSON.sub(r"\1", self._sources.text(path))))
        except (ValueError, RecursionError):
            return {}

    @cached_property
    def _workspace(self) -> dict[str, str]:
        """The folder of each package in the repository. Of two with one name, the one nearer the root counts."""
        manifests = [path for path in self._sources.paths if basename(path) == "package.json"]
        manifests.sort(key=lambda path: (path.count("/"), path), reverse=True)
        return {name: dirname(path) for path in manifests for name in _strings(self._json(path).get("name"))}


def _expand(specifier: str, patterns: dict[str, list[str]]) -> Iterator[str]:
    """The places for a specifier: of its exact pattern first, then of those with a `*`, longest first."""
    yield from patterns.get(specifier, [])
    for pattern in sorted(patterns, key=len, reverse=True):
        before, star, after = pattern.partition("*")
        if star and specifier.startswith(before) and specifier.endswith(after):
            middle = specifier.removeprefix(before).removesuffix(after)
            yield from (place.replace("*", middle) for place in patterns[pattern])


def _package_name(specifier: str) -> str:
    parts = specifier.split("/")
    return "/".join(parts[:2]) if specifier.startswith("@") else parts[0]


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _strings(value: object) -> Iterator[str]:
    """Every string in a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
