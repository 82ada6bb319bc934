"""Python: a module is a file or a folder. A package's name here is its path, less any extension."""

import builtins
from posixpath import basename, dirname, join, normpath

from indexer.common.compat import cached_property
from indexer.common.paths import parents
from indexer.graph.declarations import Body, Opaque, Package
from indexer.graph.facts import Import, Name
from indexer.graph.modules.base import Modules

_SOURCE_FOLDERS = ("", "src", "lib")


class PythonModules(Modules):
    def locate(self, importer: str, imported: Import) -> list[Package | Opaque]:
        dotted = imported.path.lstrip(".")
        relative = dotted.replace(".", "/")
        dots = len(imported.path) - len(dotted)
        if dots:
            place = normpath(join(dirname(importer), "../" * (dots - 1), relative))
            return [self._package("" if place == "." else place) or Opaque.UNKNOWN]
        for folder in parents(importer):
            if folder and self._is_regular_package(folder):
                continue  # Its modules cannot import each other by bare name.
            for source_folder in _SOURCE_FOLDERS:
                if package := self._package(join(folder, source_folder, relative)):
                    return [package]
        return self._elsewhere(relative) or [Opaque.EXTERNAL]

    def parts(self, package: Package, name: str) -> list[Body]:
        return [Body(path) for path in self._files(package.name)[:1]]

    def child(self, package: Package, name: str) -> Package | None:
        return self._package(join(package.name, name))

    def unbound(self, path: str, name: Name) -> Package | Opaque:
        """A notebook or a script may be given names by whatever runs it."""
        is_builtin = hasattr(builtins, name.text)
        return Opaque.UNKNOWN if not is_builtin and self._defining(name.text) else Opaque.EXTERNAL

    def _elsewhere(self, relative: str) -> list[Package | Opaque]:
        """The module in any folder that could be on the search path: a sibling project's, or the root's parent."""
        top, _, rest = relative.partition("/")
        places = [join(folder, rest).removesuffix("/") for folder in self._top_levels.get(top, [])]
        return [package for place in places if (package := self._package(place))]

    def _package(self, place: str) -> Package | None:
        return Package("python", place) if self._files(place) or place in self._folders else None

    def _files(self, place: str) -> list[str]:
        return self._existing(
            join(place, "__init__.py"), f"{place}.py", join(place, "__init__.pyi"), f"{place}.pyi"
        )

    def _is_regular_package(self, folder: str) -> bool:
        return self._sources.exists(join(folder, "__init__.py"))

    @cached_property
    def _folders(self) -> set[str]:
        """Every folder that has a module somewhere inside it."""
        innermost = {dirname(path) for path in self._sources.paths if path.endswith((".py", ".pyi"))}
        return {folder for inner in innermost for folder in parents(f"{inner}/")}

    @cached_property
    def _top_levels(self) -> dict[str, list[str]]:
        """By name, the packages that no other package holds."""
        found: dict[str, list[str]] = {}
        for folder in sorted(filter(self._is_regular_package, self._folders)):
            if not folder:
                found.setdefault(self._sources.root_name, []).append(folder)
            elif not self._is_regular_package(dirname(folder)):
                found.setdefault(basename(folder), []).append(folder)
        return found
