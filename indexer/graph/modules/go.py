"""Go: a package is a folder, and `go.mod` says which import paths lead into the repository."""

import re
from posixpath import basename, dirname, join

from indexer.common.compat import cached_property
from indexer.graph.declarations import Body, Opaque, Package
from indexer.graph.facts import Import, Name
from indexer.graph.modules.base import Modules

_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.M)


class GoModules(Modules):
    def locate(self, importer: str, imported: Import) -> list[Package | Opaque]:
        for module, folder in self._modules:
            if f"{imported.path}/".startswith(f"{module}/"):
                inside = imported.path.removeprefix(module).strip("/")
                return [Package("go", join(folder, inside).removesuffix("/"))]
        is_standard = "." not in imported.path.partition("/")[0]
        return [Opaque.EXTERNAL if self._modules or is_standard else Opaque.UNKNOWN]

    def parts(self, package: Package, name: str) -> list[Body]:
        paths = [path for path in self._defining(name) if path.endswith(".go")]
        return [Body(path) for path in paths if dirname(path) == package.name]

    def files(self, package: Package) -> list[str]:
        return [
            path for path in self._sources.paths if path.endswith(".go") and dirname(path) == package.name
        ]

    def implicit(self, path: str) -> list[Package]:
        return [Package("go", dirname(path))]

    def unbound(self, path: str, name: Name) -> Package | Opaque:
        """It may be a package whose name is not that of its folder."""
        return Opaque.EXTERNAL if name.is_type else Opaque.UNKNOWN

    @cached_property
    def _modules(self) -> list[tuple[str, str]]:
        """Each module's import path and folder. A module inside another comes before it."""
        manifests = [path for path in self._sources.paths if basename(path) == "go.mod"]
        modules = [
            (module, dirname(path))
            for path in manifests
            for module in _MODULE.findall(self._sources.text(path))
        ]
        return sorted(modules, reverse=True)
