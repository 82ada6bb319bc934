"""Compares the indexed code with an earlier version of it, symbol by symbol."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from os.path import lexists
from typing import Literal, NamedTuple

from indexer.common.compat import cached_property
from indexer.common.errors import SkippedFileError
from indexer.common.file_types import detect_language
from indexer.common.git.process import GitError
from indexer.common.git.status import WorkTreeChange, base_commit, work_tree_changes
from indexer.common.line_diff import unchanged_line_map
from indexer.common.text import replace_surrogates
from indexer.files.content import decode_sections, skip_reason_for_name
from indexer.files.versions import (
    MISSING_BLOB_REASON,
    OUTSIDE_ROOT_REASON,
    excluded_changes,
    read_old_contents,
)
from indexer.graph.declarations import Declaration
from indexer.graph.fact_store import CodeVersion, OverlayFactStore, file_facts, list_symbols
from indexer.graph.facts import FILE_SCOPE, Binding, Expression, decode_facts
from indexer.graph.graph import Graph
from indexer.graph.languages import LANGUAGE_RULES
from indexer.graph.reference_finder import ReferenceSite
from indexer.storage.fact_cache import SourceText
from indexer.storage.records import ParseOptions
from indexer.storage.snapshot import IndexSnapshot

ChangeKind = Literal["added", "modified", "removed"]

_NO_FACTS = decode_facts(b"")
_TOP_LEVEL = ""  # The owner of the lines outside any definition.
_COMMENT = re.compile(r"\s*(//|/\*|[#*](\s|$))")
# A comment that a compiler reads, such as `//go:embed`, `// @ts-nocheck` or `# frozen_string_literal: true`.
_DIRECTIVE = re.compile(r"\s*(//[a-z]|(//+|/\*+|#) ?([+#@][a-z]|<reference|-\*-|[a-z_]+: \S+$))")
_DECORATOR_PREFIXES = ("@", "#[")


class SymbolChange(NamedTuple):
    symbol: Declaration  # A removed symbol is from the old version.
    kind: ChangeKind


class DiffedFile(NamedTuple):
    path: str
    old: CodeVersion
    new: CodeVersion
    changes: list[SymbolChange]


class CodeDiff:
    """The files and symbols that changed, with the reference graph before and after."""

    def __init__(
        self, index: IndexSnapshot, graph: Graph, old_sources: Mapping[str, SourceText | None]
    ) -> None:
        """`old_sources` has the earlier text of each path that may have changed, or None for a new file."""
        self.index = index
        self.new_graph = graph
        self.lines_after = cache(lambda path: index.facts.source(path).text.split("\n"))
        self._line_map = cache(
            lambda path: unchanged_line_map(self.lines_before(path), self.files[path].new.lines)
        )
        pairs = {path: (old, self._indexed_source(path)) for path, old in sorted(old_sources.items())}
        differing = {path: (old, new) for path, (old, new) in pairs.items() if old != new}
        graph.store.load(filter(graph.store.is_supported, differing))
        self.files = {path: self._compare(path, old, new) for path, (old, new) in differing.items()}
        self._old_code = {
            path: file.old for path, file in self.files.items() if file.old.language in LANGUAGE_RULES
        }

    @cached_property
    def old_graph(self) -> Graph:
        return Graph(self.index, OverlayFactStore(self.new_graph.store, self._old_code))

    def symbols(self, *kinds: ChangeKind) -> list[Declaration]:
        return [symbol for file in self.files.values() for symbol, kind in file.changes if kind in kinds]

    def lines_before(self, path: str) -> list[str]:
        return self.files[path].old.lines if path in self.files else self.lines_after(path)

    def uses_of_removed(self, removed: list[Declaration]) -> Iterator[ReferenceSite]:
        """Yield the unchanged lines that used a removed symbol, then unresolved uses in the changed files."""
        if not removed:
            return
        for site in self.old_graph.references(removed):
            if site.path not in self._old_code:
                yield site
            elif (index := self._line_map(site.path).get(site.line - 1)) is not None:
                yield site._replace(line=index + 1)
        rules = self.old_graph.store.rules
        for name, family in sorted({(symbol.name, rules(symbol.path).family) for symbol in removed}):
            yield from self.new_graph.unresolved_uses(name, family, among=self._old_code)

    def top_level_dependents(self, file: DiffedFile) -> list[Declaration]:
        """Return the symbols whose behavior a change outside any definition, as to an import, can alter."""
        symbols = self.new_graph.symbols_in(file.path)
        if _top_level_statements(file.old) != _top_level_statements(file.new):
            return symbols
        uses = [use for name in _changed_imports(file) for use in file.new.facts.uses.get(name, [])]
        users = [self.new_graph.symbol_at(file.path, use.line) for use in uses if use.kind != "import"]
        return symbols if None in users else list(dict.fromkeys(filter(None, users)))

    def uses_of_reexports(self, file: DiffedFile) -> Iterator[ReferenceSite]:
        """Yield the former uses of what a file imported only for other files, and no longer imports."""
        old_uses = (file.old.facts.uses.get(name, []) for name in _changed_imports(file))
        imports = [use for uses in old_uses if all(use.kind == "import" for use in uses) for use in uses]
        resolved = (self.old_graph.resolve(file.path, use) for use in imports)
        return self.uses_of_removed([symbol for found in resolved for symbol, certain in found if certain])

    def _indexed_source(self, path: str) -> SourceText | None:
        return self.index.facts.source(path) if self.new_graph.store.exists(path) else None

    def _compare(self, path: str, old: SourceText | None, new: SourceText | None) -> DiffedFile:
        either = old or new
        assert either
        store = self.new_graph.store
        before = after = CodeVersion(either.language, [], _NO_FACTS)
        if old:
            encoded = self.index.facts.extract(old) if old.language in LANGUAGE_RULES else b""
            before = CodeVersion(old.language, old.text.split("\n"), file_facts(path, encoded))
        if new:
            facts = store.facts(path) if new.language in LANGUAGE_RULES else _NO_FACTS
            after = CodeVersion(new.language, new.text.split("\n"), facts)
        # A file that crashed the parser has no facts, which does not mean that its symbols were removed.
        changes = [] if path in store.crashed_parser else _changed_symbols(path, before, after)
        return DiffedFile(path, before, after, changes)


def diff_since_commit(index: IndexSnapshot, graph: Graph, base: str) -> tuple[CodeDiff, dict[str, str]]:
    """Compare with the commit where the work since `base` began. Also return why each other change is left out."""
    commit = base_commit(index.root, base)
    changes = work_tree_changes(index.root, commit)
    excluded = excluded_changes(index.root, changes)
    reasons = {
        change.path: excluded.get(change.path) or _why_not_indexed(index, change) for change in changes
    }
    old_sources: dict[str, SourceText | None] = {}
    comparable = [change for change in changes if not reasons[change.path]]
    for change, data in read_old_contents(index.root, comparable):
        if change.old and data is None:
            raise GitError(f"{replace_surrogates(change.path)} cannot be compared: {MISSING_BLOB_REASON}.")
        old = None if data is None else _decode_source(change.path, data, index.parse_options)
        if change.old and not old:
            reasons[change.path] = "its old version is too large, or is not text"
        old_sources[change.path] = old
    left_out = {replace_surrogates(path): reason for path, reason in reasons.items() if reason}
    return CodeDiff(index, graph, old_sources), left_out


def diff_since_edits(index: IndexSnapshot, before: Mapping[str, str]) -> CodeDiff:
    """Compare some code files with their texts before an edit."""
    graph = Graph(index)
    old_sources = {}
    for path, text in before.items():
        file = index.catalog.files.get(path)
        is_deleted = not lexists(index.root / path) and detect_language(path) in LANGUAGE_RULES
        is_code = is_deleted or (file and graph.store.is_supported(path) and not file.skipped)
        if is_code and (old := _decode_source(path, replace_surrogates(text).encode(), index.parse_options)):
            old_sources[path] = SourceText(file.language if file else old.language, old.text)
    return CodeDiff(index, graph, old_sources)


def _why_not_indexed(index: IndexSnapshot, change: WorkTreeChange) -> str:
    """Return "" if a file is indexed, or is deleted and could have been."""
    if change.path.startswith("../"):
        return OUTSIDE_ROOT_REASON
    if change.is_only_staged:
        return "its change is staged, but is not on disk"
    if file := index.catalog.files.get(change.path):
        return file.skipped
    if change.new or lexists(index.root / change.path):
        return "it is ignored, or is not checked out"
    return skip_reason_for_name(change.path)


def _decode_source(path: str, data: bytes, options: ParseOptions) -> SourceText | None:
    """Decode and mask a file's content as the index does. Return None if the index would skip it."""
    if len(data) > options.max_size:
        return None
    try:
        sections = decode_sections(path, data, options.masker)
    except SkippedFileError:
        return None
    language = next((section.language for section in sections if section.language != "markdown"), "markdown")
    return SourceText.join(language, sections)


def _changed_symbols(path: str, old: CodeVersion, new: CodeVersion) -> list[SymbolChange]:
    """Return the symbols whose own lines differ. Moving a symbol, or editing its members, does not count."""
    old_symbols = list_symbols(path, old.facts)
    new_symbols = list_symbols(path, new.facts)
    before = _own_lines(old.lines, old_symbols)
    after = _own_lines(new.lines, new_symbols)
    changes = []
    for symbol in new_symbols:
        name = symbol.definition.qualified
        if before.get(name) != after[name]:
            changes.append(SymbolChange(symbol, "modified" if name in before else "added"))
    removed = [symbol for symbol in old_symbols if symbol.definition.qualified not in after]
    return changes + [SymbolChange(symbol, "removed") for symbol in removed]


def _imports(version: CodeVersion) -> list[tuple[str, Binding]]:
    bound = ((name, item) for name, bindings in version.facts.bindings.items() for item in bindings)
    return [(name, item) for name, item in bound if item.kind == "alias" and item.scope == FILE_SCOPE]


def _changed_imports(file: DiffedFile) -> list[str]:
    """Return the names that only one version imports, or that each imports from another place."""
    return sorted({name for name, *_ in _import_origins(file.old) ^ _import_origins(file.new)})


def _import_origins(version: CodeVersion) -> set[tuple[str, Expression, frozenset[str]]]:
    """Return each imported name with its value and submodules, since `import xml.dom` binds only `xml`."""
    return {
        (
            name,
            item.value,
            frozenset(re.findall(rf"\b{re.escape(name)}\.[\w.]+", version.lines[item.line - 1])),
        )
        for name, item in _imports(version)
    }


def _top_level_statements(version: CodeVersion) -> list[str]:
    """Return the lines outside any definition, without imports and comments."""
    import_lines = {binding.line for _, binding in _imports(version)}
    lines = ["" if number in import_lines else line for number, line in enumerate(version.lines, 1)]
    top_level = _own_lines(lines, list_symbols("", version.facts)).get(_TOP_LEVEL, [])
    return [line for line in top_level if _DIRECTIVE.match(line) or not _COMMENT.match(line)]


def _own_lines(lines: list[str], symbols: list[Declaration]) -> dict[str, list[str]]:
    """Group the non-blank lines by the qualified name of the innermost symbol that contains them."""
    owners = [_TOP_LEVEL] * len(lines)
    own: dict[str, list[str]] = defaultdict(list)
    for symbol in symbols:
        _, name, _, start, end = symbol.definition
        first = start - 1
        while first > 0 and lines[first - 1].lstrip().startswith(_DECORATOR_PREFIXES):
            first -= 1
        for row in range(first, min(end, len(lines))):
            owners[row] = name
        own[name].append(lines[symbol.binding.line - 1].rstrip())  # A member may share this line.
    for line, name in zip(lines, owners, strict=True):
        if line.strip():
            own[name].append(line.rstrip())
    return dict(own)
