"""Keeps `import openai` from loading the 500 modules of request and response types, which mc does not use.

They take three quarters of the import's time. Their packages only re-export names, so each package's
`__init__.py` can wait until one of those names is looked up.
"""

import sys
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_DEFERRED = {"openai.types", "openai.types.responses", "openai.types.shared"}


class _DeferringLoader(SourceFileLoader):
    """Unlike `importlib.util.LazyLoader`, this lets a submodule be imported without running its package."""

    def exec_module(self, module: ModuleType) -> None:
        def load_and_get(name: str) -> object:
            del module.__getattr__
            SourceFileLoader.exec_module(self, module)
            return getattr(module, name)

        vars(module)["__getattr__"] = load_and_get


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _DEFERRED else None
        if spec and type(spec.loader) is SourceFileLoader:
            spec.loader = _DeferringLoader(name, spec.loader.path)
        return spec


@cache
def import_openai() -> None:
    sys.meta_path.insert(0, _Finder())
    import_module("openai")
