"""Resolves imports to files. This is the only part of name resolution whose code differs by language."""

import builtins
import json
import re
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cache
from posixpath import basename, dirname, join, normpath
from typing import Any

from indexer.common.compat import cached_property
from indexer.common.paths import parents
from indexer.graph.declarations import ModuleRef, ScopeRef, Unresolved
from indexer.graph.fact_store import FactStore
from indexer.graph.facts import Import, Name
from indexer.graph.languages import ModuleSystem


class ImportResolver(ABC):
    """One module system."""

    def __init__(self, store: FactStore) -> None:
        self._store = store
        self._files_defining = cache(self._find_files_defining)

    @abstractmethod
    def resolve(self, importer: str, imported: Import) -> list[ModuleRef | Unresolved]:
        """Return the modules that an import may name."""

    def scopes(self, module: ModuleRef, name: str) -> list[ScopeRef]:
        """Return the scopes in which a module may declare the name. By default, a module is one file."""
        return [ScopeRef(module.name)]

    def files(self, module: ModuleRef) -> list[str]:
        """Return the module's files that are known without a symbol lookup."""
        return [body.path for body in self.scopes(module, "")]

    def submodule(self, module: ModuleRef, name: str) -> ModuleRef | None:
        """Return the submodule of that name, if there is one."""
        return None

    def implicit_imports(self, path: str) -> list[ModuleRef]:
        """Return the modules that a file sees without an import, nearest first."""
        return []

    def resolve_unbound(self, path: str, name: Name) -> ModuleRef | Unresolved:
        """Resolve a name that no visible scope declares."""
        return Unresolved.EXTERNAL

    def _existing(self, *paths: str) -> list[str]:
        return [path for path in paths if self._store.is_supported(path)]

    def _find_files_defining(self, name: str) -> list[str]:
        """Return the files that define a name at their top level."""
        definitions = self._store.definitions_named(name)
        return list(dict.fromkeys(path for path, definition in definitions if definition.qualified == name))


_PYTHON_SOURCE_FOLDERS = ("", "src", "lib")


class PythonImports(ImportResolver):
    """A module is a file or a folder. `ModuleRef.name` is its path without an extension."""

    def resolve(self, importer: str, imported: Import) -> list[ModuleRef | Unresolved]:
        dotted = imported.path.lstrip(".")
        relative = dotted.replace(".", "/")
        dots = len(imported.path) - len(dotted)
        if dots:
            location = normpath(join(dirname(importer), "../" * (dots - 1), relative))
            return [self._module_at("" if location == "." else location) or Unresolved.UNKNOWN]
        for folder in parents(importer):
            if folder and self._is_regular_package(folder):
                continue  # Its modules cannot import each other by bare name.
            for source_folder in _PYTHON_SOURCE_FOLDERS:
                if module := self._module_at(join(folder, source_folder, relative)):
                    return [module]
        return self._search_top_levels(relative) or [Unresolved.EXTERNAL]

    def scopes(self, module: ModuleRef, name: str) -> list[ScopeRef]:
        return [ScopeRef(path) for path in self._module_files(module.name)[:1]]

    def submodule(self, module: ModuleRef, name: str) -> ModuleRef | None:
        return self._module_at(join(module.name, name))

    def resolve_unbound(self, path: str, name: Name) -> ModuleRef | Unresolved:
        """Allow for names that a notebook or script gets from whatever runs it."""
        may_be_injected = not hasattr(builtins, name.text) and self._files_defining(name.text)
        return Unresolved.UNKNOWN if may_be_injected else Unresolved.EXTERNAL

    def _search_top_levels(self, relative: str) -> list[ModuleRef | Unresolved]:
        """Find the module in any folder that could be on `sys.path`: a sibling project, or the root's parent."""
        top, _, rest = relative.partition("/")
        locations = [join(folder, rest).removesuffix("/") for folder in self._top_levels.get(top, [])]
        return [module for location in locations if (module := self._module_at(location))]

    def _module_at(self, location: str) -> ModuleRef | None:
        exists = self._module_files(location) or location in self._folders
        return ModuleRef("python", location) if exists else None

    def _module_files(self, location: str) -> list[str]:
        return self._existing(
            join(location, "__init__.py"), f"{location}.py", join(location, "__init__.pyi"), f"{location}.pyi"
        )

    def _is_regular_package(self, folder: str) -> bool:
        return self._store.exists(join(folder, "__init__.py"))

    @cached_property
    def _folders(self) -> set[str]:
        """Every folder that has a module somewhere inside it."""
        innermost = {dirname(path) for path in self._store.paths if path.endswith((".py", ".pyi"))}
        return {folder for inner in innermost for folder in parents(f"{inner}/")}

    @cached_property
    def _top_levels(self) -> dict[str, list[str]]:
        """The folders of the top-level packages, by name."""
        found: dict[str, list[str]] = {}
        for folder in sorted(filter(self._is_regular_package, self._folders)):
            if not folder:
                found.setdefault(self._store.root_name, []).append(folder)
            elif not self._is_regular_package(dirname(folder)):
                found.setdefault(basename(folder), []).append(folder)
        return found


_JS_EXTENSIONS = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".d.ts", ".vue")
_JS_SUFFIX = re.compile(r"(\.d)?\.[cm]?[jt]sx?$")
_JS_BUILD_FOLDER = re.compile(r"^(\./)?(dist|lib|build|out)/((esm|cjs|types)/)?")
_TSCONFIG_NAMES = ("tsconfig.json", "tsconfig.app.json", "tsconfig.base.json", "jsconfig.json")
_LOCAL_IMPORT_PREFIXES = (".", "@/", "~", "#", "$")  # No npm package starts with these.
# The usual meanings of these, which a bundler's own configuration or a generated tsconfig defines.
_BUNDLER_ALIASES = {"@": ("src", ""), "~": ("src", ""), "$lib": ("src/lib",)}
# Matches comments and trailing commas. Group 1 is a string, which must be kept.
_JSONC_SYNTAX = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/|,(?=\s*[\]}])', re.S)
_MAX_EXTENDS_DEPTH = 8


class JavaScriptImports(ImportResolver):
    """A module is a file, and `ModuleRef.name` is its path.

    An import is a relative path, an alias from the `paths` of a `tsconfig.json`, or a workspace package.
    """

    def __init__(self, store: FactStore) -> None:
        super().__init__(store)
        self._json = cache(self._read_json)
        self._aliases = cache(self._read_aliases)

    def resolve(self, importer: str, imported: Import) -> list[ModuleRef | Unresolved]:
        specifier = imported.path.partition("?")[0]
        for location in self._candidate_locations(importer, specifier):
            if file := self._source_file(normpath(location)):
                return [ModuleRef("javascript", file)]
        is_in_workspace = _package_name(specifier) in self._workspace_packages
        is_local = is_in_workspace or specifier.startswith(_LOCAL_IMPORT_PREFIXES)
        return [Unresolved.UNKNOWN if is_local else Unresolved.EXTERNAL]

    def resolve_unbound(self, path: str, name: Name) -> ModuleRef | Unresolved:
        """Allow for globals that scripts share, and for imports that a bundler adds."""
        may_be_global = not name.is_type and (
            self._files_defining(name.text) or name.text in self._store.components
        )
        return Unresolved.UNKNOWN if may_be_global else Unresolved.EXTERNAL

    def _candidate_locations(self, importer: str, specifier: str) -> Iterator[str]:
        if specifier.startswith("."):
            yield join(dirname(importer), specifier)
            return
        for folder in parents(importer):
            for config in _TSCONFIG_NAMES:
                yield from _expand_patterns(specifier, self._aliases(join(folder, config)))
        name = _package_name(specifier)
        if name in self._workspace_packages:
            subpath = specifier.removeprefix(name).strip("/")
            yield from self._entry_points(self._workspace_packages[name], subpath)
        prefix, _, rest = specifier.partition("/")
        for source in _BUNDLER_ALIASES.get(prefix, ()):
            yield from (join(folder, source, rest) for folder in parents(importer))

    def _source_file(self, location: str) -> str | None:
        stems = [_JS_SUFFIX.sub("", location), normpath(join(location, "index"))]
        candidates = [stem + extension for stem in stems for extension in _JS_EXTENSIONS]
        return next(iter(self._existing(location, *candidates)), None)

    def _entry_points(self, folder: str, subpath: str) -> Iterator[str]:
        """Yield a package's entry points. Built files are not indexed, so their likely sources come first."""
        manifest = self._json(join(folder, "package.json"))
        exports = manifest.get("exports")
        if isinstance(exports, dict) and any(key.startswith(".") for key in exports):
            targets = {key: list(_json_strings(target)) for key, target in exports.items()}
            entries = list(_expand_patterns(f"./{subpath}".removesuffix("/"), targets))
        elif subpath:
            entries = []
        else:
            entries = list(_json_strings([exports, manifest.get("module"), manifest.get("main")]))
        for entry in [*entries, subpath, join("src", subpath)]:
            yield join(folder, _JS_BUILD_FOLDER.sub("src/", entry))
            yield join(folder, entry)

    def _read_aliases(self, config: str, depth: int = 0) -> dict[str, list[str]]:
        """Return a tsconfig's import patterns, each with the locations that it maps to."""
        settings = self._json(config)
        aliases: dict[str, list[str]] = {}
        if depth < _MAX_EXTENDS_DEPTH:
            for parent in _json_strings(settings.get("extends")):
                parent_config = normpath(join(dirname(config), parent.removesuffix(".json") + ".json"))
                aliases |= self._read_aliases(parent_config, depth + 1)
        options = _as_dict(settings.get("compilerOptions"))
        base = join(dirname(config), *_json_strings(options.get("baseUrl")))
        if "baseUrl" in options:
            aliases["*"] = [join(base, "*")]
        for pattern, targets in _as_dict(options.get("paths")).items():
            aliases[pattern] = [join(base, target) for target in _json_strings(targets)]
        return aliases

    def _read_json(self, path: str) -> dict[str, Any]:
        if not self._store.exists(path):
            return {}
        try:
            return _as_dict(json.loads(_JSONC_SYNTAX.sub(r"\1", self._store.text(path))))
        except (ValueError, RecursionError):
            return {}

    @cached_property
    def _workspace_packages(self) -> dict[str, str]:
        """The folder of each package in the repository. Of two with one name, the one nearer the root counts."""
        manifests = self._store.files_named("package.json")
        manifests.sort(key=lambda path: (path.count("/"), path), reverse=True)
        return {
            name: dirname(path) for path in manifests for name in _json_strings(self._json(path).get("name"))
        }


def _expand_patterns(specifier: str, patterns: dict[str, list[str]]) -> Iterator[str]:
    """Yield the locations that a specifier maps to: by its exact pattern, then by wildcards, longest first."""
    yield from patterns.get(specifier, [])
    for pattern in sorted(patterns, key=len, reverse=True):
        before, star, after = pattern.partition("*")
        if star and specifier.startswith(before) and specifier.endswith(after):
            middle = specifier.removeprefix(before).removesuffix(after)
            yield from (location.replace("*", middle) for location in patterns[pattern])


def _package_name(specifier: str) -> str:
    parts = specifier.split("/")
    return "/".join(parts[:2]) if specifier.startswith("@") else parts[0]


def _as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _json_strings(value: object) -> Iterator[str]:
    """Yield every string in a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _json_strings(item)


_GO_MODULE_LINE = re.compile(r'^module\s+"?([^\s"]+)', re.M)


class GoImports(ImportResolver):
    """A package is a folder, and `go.mod` says which import paths lead into the repository."""

    def resolve(self, importer: str, imported: Import) -> list[ModuleRef | Unresolved]:
        for module, folder in self._go_modules:
            if f"{imported.path}/".startswith(f"{module}/"):
                inside = imported.path.removeprefix(module).strip("/")
                return [ModuleRef("go", join(folder, inside).removesuffix("/"))]
        is_standard = "." not in imported.path.partition("/")[0]
        return [Unresolved.EXTERNAL if self._go_modules or is_standard else Unresolved.UNKNOWN]

    def scopes(self, module: ModuleRef, name: str) -> list[ScopeRef]:
        paths = [path for path in self._files_defining(name) if path.endswith(".go")]
        return [ScopeRef(path) for path in paths if dirname(path) == module.name]

    def files(self, module: ModuleRef) -> list[str]:
        return [path for path in self._store.paths if path.endswith(".go") and dirname(path) == module.name]

    def implicit_imports(self, path: str) -> list[ModuleRef]:
        return [ModuleRef("go", dirname(path))]

    def resolve_unbound(self, path: str, name: Name) -> ModuleRef | Unresolved:
        """Assume that it may be a package whose name differs from its folder's."""
        return Unresolved.EXTERNAL if name.is_type else Unresolved.UNKNOWN

    @cached_property
    def _go_modules(self) -> list[tuple[str, str]]:
        """Each module's import path and folder. A module inside another comes before it."""
        modules = [
            (module, dirname(path))
            for path in self._store.files_named("go.mod")
            for module in _GO_MODULE_LINE.findall(self._store.text(path))
        ]
        return sorted(modules, reverse=True)


_RUST_FOLDER_MODULES = ("mod.rs", "lib.rs", "main.rs")  # Each is the module of the folder that it is in.


class RustImports(ImportResolver):
    """A module is a file, reached from its crate's root by `mod` items. `ModuleRef.name` is its path."""

    def resolve(self, importer: str, imported: Import) -> list[ModuleRef | Unresolved]:
        if imported.path == "self" or (imported.path == "super" and imported.nested):
            files = [importer]
        elif imported.path == "super":
            files = self._module_files(dirname(_submodule_folder(importer)))
        elif imported.path == "crate":
            files = self._crate_roots(importer)
        else:  # A `mod` item. A test or an example is a crate's root, so its modules lie beside it.
            below = self._module_files(join(_submodule_folder(importer), imported.path))
            files = below or self._module_files(join(dirname(importer), imported.path))
        return [ModuleRef("rust", file) for file in files] or [Unresolved.UNKNOWN]

    def resolve_unbound(self, path: str, name: Name) -> ModuleRef | Unresolved:
        if name.text in self._libraries:
            return ModuleRef("rust", self._libraries[name.text])
        # A macro is in scope with no import, and it can define anything.
        return Unresolved.UNKNOWN if self._store.definitions_named(name.text) else Unresolved.EXTERNAL

    def _module_files(self, folder: str) -> list[str]:
        return self._existing(f"{folder}.rs", *(join(folder, name) for name in _RUST_FOLDER_MODULES))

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
        for path in sorted(self._store.files_named("Cargo.toml")):
            try:
                manifest = tomllib.loads(self._store.text(path))
                library = manifest.get("lib", {})
                name = library.get("name") or manifest["package"]["name"]
                for root in self._existing(join(dirname(path), library.get("path", "src/lib.rs"))):
                    libraries[name.replace("-", "_")] = root
            except (tomllib.TOMLDecodeError, KeyError, TypeError, AttributeError):
                continue  # The manifest is a workspace's, or broken.
        return libraries


def _submodule_folder(path: str) -> str:
    """Return the folder that holds a module's submodules."""
    return dirname(path) if basename(path) in _RUST_FOLDER_MODULES else path.removesuffix(".rs")


class PackageImports(ImportResolver):
    """Java and PHP, where each file declares its package. `ModuleRef.name` is the dotted package name."""

    def resolve(self, importer: str, imported: Import) -> list[ModuleRef | Unresolved]:
        """Try the path both from the root and from the importer's own package."""
        name = ".".join(re.findall(r"\w+", imported.path))
        package = self._store.facts(importer).package
        return [ModuleRef("packages", name), ModuleRef("packages", f"{package}.{name}")]

    def scopes(self, module: ModuleRef, name: str) -> list[ScopeRef]:
        paths = self._files_defining(name)
        return [ScopeRef(path) for path in paths if self._store.facts(path).package == module.name]

    def submodule(self, module: ModuleRef, name: str) -> ModuleRef | None:
        return ModuleRef("packages", f"{module.name}.{name}")

    def implicit_imports(self, path: str) -> list[ModuleRef]:
        return [ModuleRef("packages", self._store.facts(path).package), ModuleRef("packages", "")]

    def resolve_unbound(self, path: str, name: Name) -> ModuleRef | Unresolved:
        """Assume that it may start a qualified name, or be defined in another language of the family."""
        if any(
            self._store.rules(other).module_system == "global" for other in self._files_defining(name.text)
        ):
            return Unresolved.UNKNOWN
        return Unresolved.EXTERNAL if name.is_type else ModuleRef("packages", name.text)


class GlobalImports(ImportResolver):
    """Languages whose imports are not followed. Their whole family is one module, which is named after it."""

    def resolve(self, importer: str, imported: Import) -> list[ModuleRef | Unresolved]:
        return [Unresolved.UNKNOWN]

    def scopes(self, module: ModuleRef, name: str) -> list[ScopeRef]:
        owners = [symbol.owner for symbol in self._store.symbols_named(name, module.name)]
        return [owner for owner in owners if self._store.scope(owner).kind == "module"]

    def implicit_imports(self, path: str) -> list[ModuleRef]:
        return [ModuleRef("global", self._store.rules(path).family)]

    def resolve_unbound(self, path: str, name: Name) -> ModuleRef | Unresolved:
        return Unresolved.UNKNOWN


IMPORT_RESOLVERS: dict[ModuleSystem, type[ImportResolver]] = {
    "python": PythonImports,
    "javascript": JavaScriptImports,
    "go": GoImports,
    "rust": RustImports,
    "packages": PackageImports,
    "global": GlobalImports,
}
