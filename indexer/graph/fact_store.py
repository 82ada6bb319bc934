"""The graph's view of the index: each file's facts, and lookups of symbols by name."""

from collections.abc import Iterable, Mapping
from functools import cache
from posixpath import basename, dirname, splitext
from typing import NamedTuple

from msgspec.structs import replace

from indexer.common.compat import cached_property
from indexer.common.file_types import detect_language
from indexer.graph.declarations import Declaration, ScopeRef, SymbolKey, only_symbols
from indexer.graph.facts import (
    FILE_SCOPE,
    TYPE_SCOPES,
    Binding,
    FileFacts,
    LexicalScope,
    Name,
    Unknown,
    decode_facts,
)
from indexer.graph.languages import COMPONENT_LANGUAGES, LANGUAGE_RULES, LanguageRules
from indexer.graph.spellings import respell
from indexer.storage.fact_cache import SourceText
from indexer.storage.records import Definition
from indexer.storage.snapshot import IndexSnapshot
from indexer.storage.terms import terms


class FactStore:
    """The indexed files. Their facts are loaded on first use."""

    def __init__(self, index: IndexSnapshot) -> None:
        self._index = index
        self._catalog = index.catalog
        self.root_name = index.root.name
        self.crashed_parser: set[str] = set()
        self.loaded_bytes = 0  # The encoded size of the loaded facts.
        self._facts: dict[str, FileFacts] = {}
        self.definitions_named = cache(self._definitions_named)
        self.load_files_containing = cache(self._load_files_containing)
        self.all_files_containing = cache(self._find_files_containing)
        self._files_by_owner = cache(self._group_files_by_owner)

    # Files

    @property
    def paths(self) -> Iterable[str]:
        return self._catalog.files.keys()

    def files_named(self, name: str) -> list[str]:
        return [path for path in self.paths if basename(path) == name]

    def exists(self, path: str) -> bool:
        return path in self._catalog.files

    def is_supported(self, path: str) -> bool:
        """Return whether the file is in a language whose references are resolved."""
        return self.exists(path) and self._catalog.files[path].language in LANGUAGE_RULES

    def rules(self, path: str) -> LanguageRules:
        return LANGUAGE_RULES[self._catalog.files[path].language]

    def accessors(self, path: str) -> tuple[str, ...]:
        """Return the templates of the names that a compiler may generate for the fields in a file."""
        rules = self.rules(path)
        is_missing = rules.accessor_annotations and self.facts(path).uses.keys().isdisjoint(
            rules.accessor_annotations
        )
        return rules.accessors[:1] if is_missing else rules.accessors

    def is_in_family(self, path: str, family: str) -> bool:
        return self.is_supported(path) and self.rules(path).family == family

    def text(self, path: str) -> str:
        sections = self._catalog.sections(self._catalog.files[path].id)
        return "".join(section.text for section in sections.values())

    def facts(self, path: str) -> FileFacts:
        if path not in self._facts:
            self.load([path])
        return self._facts[path]

    def load(self, paths: Iterable[str]) -> None:
        """Load the facts of several files at once. Any that are not cached are extracted in parallel."""
        files = [self._catalog.files[path].id for path in paths if path not in self._facts]
        if not files:
            return
        for file, encoded in self._index.facts.load(files).items():
            path = self._catalog.paths[file]
            self._facts[path] = file_facts(path, encoded)
            self.loaded_bytes += len(encoded)
            if not encoded:
                self.crashed_parser.add(path)

    def files_containing(self, word: str, family: str) -> list[str]:
        """Return the files of a language family whose text contains the word."""
        return sorted(path for path in self.all_files_containing(word) if self.is_in_family(path, family))

    def files_with_member(self, owner: str, name: str) -> list[str]:
        """Return the files that define `owner.name`."""
        return self._files_by_owner(name).get(owner, [])

    # Symbols

    @cached_property
    def components(self) -> dict[str, list[str]]:
        """The files that are components, by name."""
        by_name: dict[str, list[str]] = {}
        for path, file in self._catalog.files.items():
            if file.language in COMPONENT_LANGUAGES:
                by_name.setdefault(component_name(path), []).append(path)
        return by_name

    def scope(self, owner: ScopeRef) -> LexicalScope:
        return self.facts(owner.path).scopes[owner.scope]

    def declarations(self, path: str, name: str) -> list[Declaration]:
        return [Declaration(path, name, binding) for binding in self.facts(path).bindings.get(name, [])]

    def symbols_in(self, path: str) -> list[Declaration]:
        """Return a file's symbols in source order. A file without facts has none."""
        return list_symbols(path, self.facts(path)) if self.is_supported(path) else []

    def symbols_named(self, name: str, family: str | None = None) -> list[Declaration]:
        defining = dict.fromkeys(
            [path for path, _ in self.definitions_named(name)] + self.components.get(name, [])
        )
        paths = [path for path in defining if family in (None, self.rules(path).family)]
        self.load(paths)
        return only_symbols(item for path in paths for item in self.declarations(path, name))

    def members_named(self, name: str, family: str) -> list[Declaration]:
        """Return the methods and fields of that name, in any type or object."""
        paths = self.load_files_containing(name, family)
        named = [item for path in paths for item in self.declarations(path, name)]
        return [item for item in named if self.scope(item.owner).kind in TYPE_SCOPES]

    def fields_named(self, name: str) -> list[Declaration]:
        families = sorted({rules.family for rules in LANGUAGE_RULES.values()})
        return self._only_fields(member for family in families for member in self.members_named(name, family))

    def fields_in(self, path: str) -> list[Declaration]:
        names = self.facts(path).bindings
        return self._only_fields(item for name in names for item in self.declarations(path, name))

    def as_symbol(self, member: Declaration) -> Declaration:
        """Return the member with a definition. Fields have none in the index, so they get a one-line one."""
        path, name, binding = member
        qualified = f"{self.scope(member.owner).name}.{name}".removeprefix(".")
        definition = binding.definition or Definition(name, qualified, "value", binding.line, binding.line)
        return Declaration(path, name, replace(binding, definition=definition))

    def _only_fields(self, candidates: Iterable[Declaration]) -> list[Declaration]:
        """Keep the fields of named types, without duplicates."""
        fields: dict[SymbolKey, Declaration] = {}
        for candidate in candidates:
            _, name, binding = candidate
            owner = self.scope(candidate.owner)
            if owner.kind == "type" and owner.name and binding.kind == "variable" and name.isidentifier():
                fields.setdefault(candidate.key, self.as_symbol(candidate))
        return list(fields.values())

    def _definitions_named(self, name: str) -> list[tuple[str, Definition]]:
        """Return each definition of exactly this name with its path, from the files that have facts."""
        rows = self._catalog.definitions_named([name])
        found = [(self._catalog.paths[row.file], row.definition) for row in rows]
        return sorted((path, item) for path, item in found if item.name == name and self.is_supported(path))

    def _load_files_containing(self, word: str, family: str) -> list[str]:
        paths = self.files_containing(word, family)
        self.load(paths)
        return paths

    def _find_files_containing(self, word: str) -> list[str]:
        keywords = self._index.keywords.files
        word_terms = terms(word).split()
        among = keywords.search("text", {word_terms[-1]: 1}, len(keywords) + 1) if word_terms else None
        return [self._catalog.paths[file] for file in self._catalog.files_containing(word, among)]

    def _group_files_by_owner(self, name: str) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for path, definition in self.definitions_named(name):
            files.setdefault(owner_name(definition).rpartition(".")[2], []).append(path)
        return files


class CodeVersion(NamedTuple):
    """A file's content at one time. If the file did not exist then, it has no lines."""

    language: str
    lines: list[str]
    facts: FileFacts

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def source(self) -> SourceText:
        return SourceText(self.language, self.text)


class OverlayFactStore(FactStore):
    """The indexed files with some replaced by other versions, such as the ones before an edit."""

    def __init__(self, saved: FactStore, versions: Mapping[str, CodeVersion]) -> None:
        super().__init__(saved._index)
        self._saved = saved
        self._versions = versions
        self._facts = {path: version.facts for path, version in versions.items()}

    @property
    def paths(self) -> Iterable[str]:
        return {*super().paths, *self._versions}

    def exists(self, path: str) -> bool:
        return bool(self._versions[path].lines) if path in self._versions else super().exists(path)

    def is_supported(self, path: str) -> bool:
        return self.exists(path) if path in self._versions else super().is_supported(path)

    def rules(self, path: str) -> LanguageRules:
        version = self._versions.get(path)
        return LANGUAGE_RULES[version.language] if version else super().rules(path)

    def files_containing(self, word: str, family: str) -> list[str]:
        replaced = [path for path in self._versions if self.rules(path).family == family]
        return sorted({*super().files_containing(word, family), *replaced})

    def _definitions_named(self, name: str) -> list[tuple[str, Definition]]:
        found = [
            (path, definition)
            for path, definition in self._saved.definitions_named(name)
            # Facts do not bind extensions.
            if path not in self._versions or (definition.kind == "extension" and self.exists(path))
        ]
        for path, version in self._versions.items():
            bindings = version.facts.bindings.get(name, [])
            found += [(path, binding.definition) for binding in bindings if binding.definition]
        return sorted(found)


def file_facts(path: str, encoded: bytes) -> FileFacts:
    """Decode a file's facts. Make a component a symbol, which is named after its file and is its default export."""
    facts = decode_facts(encoded)
    if facts.line_count and detect_language(path) in COMPONENT_LANGUAGES:
        name = component_name(path)
        scope = len(facts.scopes)  # Of its own, since the file may use the name for something else.
        facts.scopes.append(LexicalScope("module", parent=None))
        options = facts.bindings["default"][0].value if "default" in facts.bindings else Unknown()
        definition = Definition(name, name, "component", 1, facts.line_count)
        facts.bindings.setdefault(name, []).append(Binding("definition", scope, options, 1, 1, definition))
        facts.bindings["default"] = [Binding("alias", FILE_SCOPE, Name(name, scope), 0, 0)]
        facts.aliases.setdefault(name, []).append("default")
    return facts


def component_name(path: str) -> str:
    """Return `UserCard` for `UserCard.vue`, `user-card.vue` and `user-card/index.vue`."""
    stem, _ = splitext(basename(path))
    return respell("{pascal}", basename(dirname(path)) or stem if stem == "index" else stem)


def list_symbols(path: str, facts: FileFacts) -> list[Declaration]:
    """Return the symbols in a file's facts, in source order."""
    bound = [(name, binding) for name, bindings in facts.bindings.items() for binding in bindings]
    symbols = [Declaration(path, name, binding) for name, binding in bound if binding.definition]
    return sorted(symbols, key=lambda symbol: symbol.position)


def owner_name(definition: Definition) -> str:
    """Return `Shop.Cart` for `Shop.Cart.total`."""
    return definition.qualified.removesuffix(definition.name).removesuffix(".")
