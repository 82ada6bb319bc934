"""The repository before a change, in which the uses of a removed definition still resolve."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from indexer.graph.facts import Facts
from indexer.graph.languages import RULES, Rules
from indexer.graph.sources import Sources
from indexer.index import Index
from indexer.store.records import Definition


class Version(NamedTuple):
    """A file at one time. If it did not exist then, it has no lines."""

    language: str
    lines: list[str]
    facts: Facts


class EarlierSources(Sources):
    """The index, with earlier versions in place of the changed files."""

    def __init__(self, index: Index, versions: Mapping[str, Version]) -> None:
        super().__init__(index)
        self._versions = versions
        self._facts = {path: version.facts for path, version in versions.items()}

    @property
    def paths(self) -> Iterable[str]:
        return {*super().paths, *self._versions}

    def exists(self, path: str) -> bool:
        return bool(self._versions[path].lines) if path in self._versions else super().exists(path)

    def has_facts(self, path: str) -> bool:
        return self.exists(path) if path in self._versions else super().has_facts(path)

    def rules(self, path: str) -> Rules:
        return RULES[self._versions[path].language] if path in self._versions else super().rules(path)

    def mentioning(self, word: str, family: str) -> list[str]:
        changed = [path for path in self._versions if self.rules(path).family == family]
        return sorted({*super().mentioning(word, family), *changed})

    def _definitions_named(self, name: str) -> list[tuple[str, Definition]]:
        found = [
            (path, definition)
            for path, definition in self._indexed_definitions(name)
            if path not in self._versions or definition.kind == "extension"  # An extension binds no name.
        ]
        for path, version in self._versions.items():
            bindings = version.facts.bindings.get(name, [])
            found += [(path, binding.definition) for binding in bindings if binding.definition]
        return sorted(found)

    def _indexed_definitions(self, name: str) -> list[tuple[str, Definition]]:
        return super()._definitions_named(name)
