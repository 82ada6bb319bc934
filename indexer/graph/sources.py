"""The index, as one graph sees it. Facts are extracted at first need, and kept in the catalog."""

from collections.abc import Iterable
from functools import cache

from msgspec.structs import replace

from indexer.graph.declarations import Declaration, Identity
from indexer.graph.facts import TYPE_SCOPES, Facts, decode_facts
from indexer.graph.languages import RULES, Rules
from indexer.index import Index
from indexer.store.records import Definition
from indexer.store.terms import terms


class Sources:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._catalog = index.catalog
        self.root_name = index.root.name
        self.unparsed: set[str] = set()  # The files that ended the parser.
        self.size = 0  # Of the facts that are loaded, as they are stored.
        self._facts: dict[str, Facts] = {}
        self.definitions_named = cache(self._definitions_named)
        self.loaded_with = cache(self._loaded_with)
        self._containing = cache(self._find_containing)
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
        if not files:
            return
        for file, encoded in self._index.facts.of_files(files).items():
            path = self._catalog.paths[file]
            self._facts[path] = decode_facts(encoded)
            self.size += len(encoded)
            if not encoded:
                self.unparsed.add(path)

    def mentioning(self, word: str, family: str) -> list[str]:
        """The files of a language family whose text has this word."""
        paths = self._containing(word)
        return sorted(path for path in paths if self.has_facts(path) and self.rules(path).family == family)

    def _find_containing(self, word: str) -> list[str]:
        keywords = self._index.keywords.files
        word_terms = terms(word).split()
        among = keywords.search("text", {word_terms[-1]: 1}, len(keywords) + 1) if word_terms else None
        return [self._catalog.paths[file] for file in self._catalog.files_containing(word, among)]

    def symbols_in(self, path: str) -> list[Declaration]:
        """A file's definitions in source order. A file in a language without references has none."""
        return symbols_of(path, self.facts(path)) if self.has_facts(path) else []

    def symbols_named(self, name: str, family: str | None = None) -> list[Declaration]:
        defining = dict.fromkeys(path for path, _ in self.definitions_named(name))
        paths = [path for path in defining if family in (None, self.rules(path).family)]
        self.load(paths)
        bound = [(path, binding) for path in paths for binding in self.facts(path).bindings.get(name, [])]
        return [Declaration(path, name, binding) for path, binding in bound if binding.definition]

    def members_named(self, name: str, family: str) -> list[Declaration]:
        """The methods and fields of that name, in any type or object."""
        return [
            Declaration(path, name, binding)
            for path in self.loaded_with(name, family)
            for binding in self.facts(path).bindings.get(name, [])
            if self.facts(path).scopes[binding.scope].kind in TYPE_SCOPES
        ]

    def fields_named(self, name: str) -> list[Declaration]:
        families = sorted({rules.family for rules in RULES.values()})
        return self._fields(member for family in families for member in self.members_named(name, family))

    def fields_in(self, path: str) -> list[Declaration]:
        bindings = self.facts(path).bindings
        return self._fields(
            Declaration(path, name, binding) for name in bindings for binding in bindings[name]
        )

    def _fields(self, candidates: Iterable[Declaration]) -> list[Declaration]:
        """Those that are fields of named types, each once."""
        fields: dict[Identity, Declaration] = {}
        for declared in candidates:
            path, name, binding = declared
            owner = self.facts(path).scopes[binding.scope]
            if owner.kind == "type" and owner.name and binding.kind == "variable" and name.isidentifier():
                fields.setdefault(declared.identity, self.as_symbol(declared))
        return list(fields.values())

    def as_symbol(self, member: Declaration) -> Declaration:
        """The index holds no definition for a field, so here it gets one of a single line."""
        path, name, binding = member
        qualified = f"{self.facts(path).scopes[binding.scope].name}.{name}".removeprefix(".")
        definition = binding.definition or Definition(name, qualified, "value", binding.line, binding.line)
        return Declaration(path, name, replace(binding, definition=definition))

    def _loaded_with(self, word: str, family: str) -> list[str]:
        """As `mentioning`, with the files' facts ready."""
        paths = self.mentioning(word, family)
        self.load(paths)
        return paths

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


def symbols_of(path: str, facts: Facts) -> list[Declaration]:
    bound = [(name, binding) for name, bindings in facts.bindings.items() for binding in bindings]
    found = [Declaration(path, name, binding) for name, binding in bound if binding.definition]
    return sorted(found, key=lambda symbol: (symbol.binding.line, symbol.binding.column))
