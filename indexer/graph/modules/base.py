"""What the resolver asks of a language's module system."""

from abc import ABC, abstractmethod
from functools import cache

from indexer.graph.declarations import Body, Opaque, Package
from indexer.graph.facts import Import, Name
from indexer.graph.sources import Sources


class Modules(ABC):
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._defining = cache(self._find_defining)

    @abstractmethod
    def locate(self, importer: str, imported: Import) -> list[Package | Opaque]:
        """What an import in a file names."""

    @abstractmethod
    def parts(self, package: Package, name: str) -> list[Body]:
        """The files of a package, or the modules inside them, that may declare the name."""

    def files(self, package: Package) -> list[str]:
        """The files of a package, as far as they can be told without a name to look for."""
        return [body.path for body in self.parts(package, "")]

    def child(self, package: Package, name: str) -> Package | None:
        """The package of that name inside another."""
        return None

    def implicit(self, path: str) -> list[Package]:
        """The packages that a file sees without an import, nearest first."""
        return []

    def unbound(self, path: str, name: Name) -> Package | Opaque:
        """What a name is that nothing in sight declares."""
        return Opaque.EXTERNAL

    def _existing(self, *paths: str) -> list[str]:
        return [path for path in paths if self._sources.has_facts(path)]

    def _find_defining(self, name: str) -> list[str]:
        """The files that define a name at their top level."""
        definitions = self._sources.definitions_named(name)
        return list(dict.fromkeys(path for path, definition in definitions if definition.qualified == name))
