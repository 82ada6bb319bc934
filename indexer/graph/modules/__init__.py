"""From an import to the files that it names. This is the one part of resolving that differs by language."""

from indexer.graph.languages import ModuleSystem
from indexer.graph.modules.base import Modules
from indexer.graph.modules.go import GoModules
from indexer.graph.modules.javascript import JavaScriptModules
from indexer.graph.modules.packages import DeclaredPackages, GlobalNames
from indexer.graph.modules.python import PythonModules
from indexer.graph.modules.rust import RustModules

SYSTEMS: dict[ModuleSystem, type[Modules]] = {
    "python": PythonModules,
    "javascript": JavaScriptModules,
    "go": GoModules,
    "rust": RustModules,
    "packages": DeclaredPackages,
    "global": GlobalNames,
}
