"""The index, as one question to the graph sees it. Facts are extracted at first need, and kept in the catalog."""

from collections.abc import Iterable
from functools import cache

from indexer.graph.languages import RULES, Rules
from indexer.graph.values import Declared
from indexer.index import Index
from indexer.store.facts import Facts, decode_facts
from indexer.store.records import Definition
from indexer.store.terms import terms


class Sources:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._catalog = index.catalog
        self.root_name = index.tree.root.name
        self.unparsed: set[str] = set()  # The files that ended the parser.
        self._facts: dict[str, Facts] = {}
        self.definitions_named = cache(self._definitions_named)
        self._files_by_owner = cache(self._group_by_owner)

    @property
    def paths(self) -> Iterable[str]:
        return self._catalog.files.keys()

    def exists(self, path: str) -> bool:
        return path in self._catalog.files

    def has_facts(self, path: str) -> bool:
        return self.exists(path) and self._catalog.files[path].language in RULES

    def rules(self, path: str) -> Rules:
        return RULES[self._catalog.files[path].language]

    def text(self, path: str) -> str:
        return "".join(
            section.text for section in self._catalog.sections(self._catalog.files[path].id).values()
        )

    def facts(self, path: str) -> Facts:
        if path not in self._facts:
            self.load([path])
        return self._facts[path]

    def load(self, paths: Iterable[str]) -> None:
        """Have these files' facts ready. Those that are new are extracted on all cores."""
        files = [self._catalog.files[path].id for path in paths if path not in self._facts]
        for file, encoded in self._index.facts.of_files(files).items():
            path = self._catalog.paths[file]
            self._facts[path] = decode_facts(encoded)
            if not encoded:
                self.unparsed.add(path)

    def mentioning(self, word: str, family: str) -> list[str]:
        """The files of a language family whose text has this word."""
        keywords = self._index.keywords.files
        word_terms = terms(word).split()
        among = keywords.search("text", {word_terms[-1]: 1}, len(keywords) + 1) if word_terms else None
        paths = [self._catalog.paths[file] for file in self._catalog.files_containing(word, among)]
        return sorted(path for path in paths if self.has_facts(path) and self.rules(path).family == family)

    def symbols_in(self, path: str) -> list[Declared]:
        """A file's definitions in source order. A file in a language without references has none."""
        return symbols_of(path, self.facts(path)) if self.has_facts(path) else []

    def symbols_named(self, name: str, family: str | None = None) -> list[Declared]:
        defining = dict.fromkeys(path for path, _ in self.definitions_named(name))
        paths = [path for path in defining if family in (None, self.rules(path).family)]
        self.load(paths)
        bound = [(path, binding) for path in paths for binding in self.facts(path).bindings.get(name, [])]
        return [Declared(path, name, binding) for path, binding in bound if binding.definition]

    def files_with_member(self, owner: str, name: str) -> list[str]:
        """The files that define `owner.name`."""
        return self._files_by_owner(name).get(owner, [])

    def _group_by_owner(self, name: str) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for path, definition in self.definitions_named(name):
            owner = definition.qualified.removesuffix(name).removesuffix(".").rpartition(".")[2]
            files.setdefault(owner, []).append(path)
        return files

    def _definitions_named(self, name: str) -> list[tuple[str, Definition]]:
        """The path of each definition that has exactly this name, in a language with facts."""
        rows = self._catalog.definitions_named([name])
        found = [(self._catalog.paths[row.file], row.definition) for row in rows]
        return sorted((path, item) for path, item in found if item.name == name and self.has_facts(path))


def symbols_of(path: str, facts: Facts) -> list[Declared]:
    bound = [(name, binding) for name, bindings in facts.bindings.items() for binding in bindings]
    found = [Declared(path, name, binding) for name, binding in bound if binding.definition]
    return sorted(found, key=lambda symbol: (symbol.binding.line, symbol.binding.column))
