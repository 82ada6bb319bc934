"""Languages in which a file's place says nothing: it declares its package, or there is only one."""

import re

from indexer.graph.declarations import Body, Opaque, Package
from indexer.graph.facts import Import, Name
from indexer.graph.modules.base import Modules


class DeclaredPackages(Modules):
    """Java and PHP. A package's name here has dots."""

    def locate(self, importer: str, imported: Import) -> list[Package | Opaque]:
        """A path may start from the root, or from the importer's own package."""
        name = ".".join(re.findall(r"\w+", imported.path))
        return [
            Package("packages", name),
            Package("packages", f"{self._sources.facts(importer).package}.{name}"),
        ]

    def parts(self, package: Package, name: str) -> list[Body]:
        return [
            Body(path) for path in self._defining(name) if self._sources.facts(path).package == package.name
        ]

    def child(self, package: Package, name: str) -> Package | None:
        return Package("packages", f"{package.name}.{name}")

    def implicit(self, path: str) -> list[Package]:
        return [Package("packages", self._sources.facts(path).package), Package("packages", "")]

    def unbound(self, path: str, name: Name) -> Package | Opaque:
        """It may open a qualified name, or be defined in another language of the family."""
        if any(self._sources.rules(other).modules == "global" for other in self._defining(name.text)):
            return Opaque.UNKNOWN
        return Opaque.EXTERNAL if name.is_type else Package("packages", name.text)


class GlobalNames(Modules):
    """Imports are not followed: a name may be any definition of the language family, which names the package."""

    def locate(self, importer: str, imported: Import) -> list[Package | Opaque]:
        return [Opaque.UNKNOWN]

    def parts(self, package: Package, name: str) -> list[Body]:
        owners = [symbol.owner for symbol in self._sources.symbols_named(name, package.name)]
        return [
            owner for owner in owners if self._sources.facts(owner.path).scopes[owner.scope].kind == "module"
        ]

    def implicit(self, path: str) -> list[Package]:
        return [Package("global", self._sources.rules(path).family)]

    def unbound(self, path: str, name: Name) -> Package | Opaque:
        return Opaque.UNKNOWN
