"""Rust: a module is a file, reached from its crate's root by `mod` items. A package's name here is that file."""

import tomllib
from posixpath import basename, dirname, join

from indexer.common.compat import cached_property
from indexer.common.paths import parents
from indexer.graph.declarations import Body, Opaque, Package
from indexer.graph.facts import Import, Name
from indexer.graph.modules.base import Modules

_FOLDER_MODULES = ("mod.rs", "lib.rs", "main.rs")  # Each is the module of the folder that it is in.


class RustModules(Modules):
    def locate(self, importer: str, imported: Import) -> list[Package | Opaque]:
        if imported.path == "self" or (imported.path == "super" and imported.nested):
            files = [importer]
        elif imported.path == "super":
            files = self._module_files(dirname(_folder_of(importer)))
        elif imported.path == "crate":
            files = self._crate_roots(importer)
        else:  # A `mod` item. A test or an example is a crate's root, so its modules lie beside it.
            below = self._module_files(join(_folder_of(importer), imported.path))
            files = below or self._module_files(join(dirname(importer), imported.path))
        return [Package("rust", file) for file in files] or [Opaque.UNKNOWN]

    def parts(self, package: Package, name: str) -> list[Body]:
        return [Body(package.name)]

    def unbound(self, path: str, name: Name) -> Package | Opaque:
        if name.text in self._libraries:
            return Package("rust", self._libraries[name.text])
        # A macro is in scope with no import, and it can define anything.
        return Opaque.UNKNOWN if self._sources.definitions_named(name.text) else Opaque.EXTERNAL

    def _module_files(self, folder: str) -> list[str]:
        return self._existing(f"{folder}.rs", *(join(folder, name) for name in _FOLDER_MODULES))

    def _crate_roots(self, path: str) -> list[str]:
        if basename(path) not in ("lib.rs", "main.rs"):
            for folder in parents(path):
                if roots := self._existing(join(folder, "lib.rs"), join(folder, "main.rs")):
                    return roots
        return [path]

    @cached_property
    def _libraries(self) -> dict[str, str]:
        """The root file of each library crate in the repository, by the name that code uses."""
        libraries = {}
        for path in sorted(path for path in self._sources.paths if basename(path) == "Cargo.toml"):
            try:
                manifest = tomllib.loads(self._sources.text(path))
                library = manifest.get("lib", {})
                name = library.get("name") or manifest["package"]["name"]
                for root in self._existing(join(dirname(path), library.get("path", "src/lib.rs"))):
                    libraries[name.replace("-", "_")] = root
            except (tomllib.TOMLDecodeError, KeyError, TypeError, AttributeError):
                continue  # The manifest is a workspace's, or broken.
        return libraries


def _folder_of(path: str) -> str:
    """The folder that holds a module's children."""
    return dirname(path) if basename(path) in _FOLDER_MODULES else path.removesuffix(".rs")
