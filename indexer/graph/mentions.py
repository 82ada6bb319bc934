"""Finds definitions and possible references by their text, in the files whose names the graph cannot resolve."""

import re
from collections.abc import Iterable, Iterator
from posixpath import basename

from indexer.common.file_types import detect_language, detect_role
from indexer.graph.declarations import Declaration
from indexer.graph.fact_store import FactStore
from indexer.graph.facts import FILE_SCOPE, Binding, Unknown
from indexer.graph.graph import Graph
from indexer.graph.languages import SCHEMA_SPELLINGS
from indexer.graph.reference_finder import ReferenceSite
from indexer.graph.spellings import respell
from indexer.storage.catalog import DefinitionRow
from indexer.storage.snapshot import IndexSnapshot

_COMMENT_LINE = re.compile(r"(?!.*[{%])\s*(//|--\s|#\s|/?\*\s|<!--.*-->\s*$)")  # With no template tag.
_STYLE_SHEETS = (".css", ".scss", ".sass", ".less")


def unresolved_symbols(
    index: IndexSnapshot, store: FactStore, rows: Iterable[DefinitionRow]
) -> list[Declaration]:
    """Return the definitions that are in files without facts, such as schemas, as symbols."""
    symbols = []
    for row in rows:
        path = index.catalog.paths[row.file]
        name, _, kind, start, end = row.definition
        if kind != "heading" and not store.is_supported(path):
            named = (site for site in find_word(index, path, re.escape(name)) if start <= site.line <= end)
            line, column = next(((site.line, site.column) for site in named), (start, 1))
            binding = Binding("definition", FILE_SCOPE, Unknown(), line, column, row.definition)
            symbols.append(Declaration(path, name, binding))
    return sorted(symbols, key=lambda symbol: (symbol.path, symbol.position))


def find_mentions(index: IndexSnapshot, graph: Graph, targets: list[Declaration]) -> Iterator[ReferenceSite]:
    """Yield the lines that have a target's name, and that the graph cannot tell to be references or not."""
    store = graph.store
    defining = {(target.path, target.binding.line) for target in targets}
    searches = {
        (word, pattern, store.is_supported(target.path))
        for target in targets
        if not (store.is_supported(target.path) and graph.hierarchy.is_local(target))
        for word, pattern in _patterns(graph, target).items()
    }
    for word, pattern, is_in_graph in sorted(searches):
        for path in filter(_may_use_code, store.all_files_containing(word)):
            if not (is_in_graph and _is_understood(store, path)):
                sites = find_word(index, path, pattern, skip_comments=True)
                yield from (site for site in sites if (path, site.line) not in defining)


def find_word(
    index: IndexSnapshot, path: str, pattern: str, skip_comments: bool = False
) -> Iterator[ReferenceSite]:
    """Yield each match of a regular expression that is not part of a longer word."""
    regex = re.compile(rf"(?<!\w)(?:{pattern})(?!\w)")
    for number, line in enumerate(index.facts.source(path).text.split("\n"), 1):
        for match in regex.finditer(line):
            if not (skip_comments and _COMMENT_LINE.match(line)):
                yield ReferenceSite(
                    path, number, len(line[: match.start()].encode()) + 1, "use", certain=False
                )


def _patterns(graph: Graph, target: Declaration) -> dict[str, str]:
    """Return each spelling of a symbol, with the regular expression that finds it."""
    name, qualified, kind, _, _ = target.definition
    language = detect_language(target.path)
    if language == "terraform" and not qualified.startswith("output."):
        return {name: rf"{re.escape(qualified)}(?!-)"}
    contexts = {
        respell(template, name): regex for template, regex in SCHEMA_SPELLINGS.get(language, {}).items()
    }
    words = [name]
    if kind == "component":
        contexts[respell("{kebab}", name)] = "(?<=<){}(?!-)"
    elif graph.store.is_supported(target.path):
        words += [respell(form, name) for form in graph.hierarchy.accessors_of(target)]
    contexts |= dict.fromkeys(words, "{}")
    return {word: regex.format(re.escape(word)) for word, regex in contexts.items()}


def _may_use_code(path: str) -> bool:
    """Rule out prose, translations and style sheets. A `.txt` file may be a template, and MDX has components."""
    name = basename(path).lower()
    is_prose = detect_role(name) == "docs" and not name.endswith((".txt", ".mdx"))
    return not (is_prose or detect_role(path) == "locale" or name.endswith(_STYLE_SHEETS))


def _is_understood(store: FactStore, path: str) -> bool:
    """Return whether the file's facts have all of its uses. In a Blade template, PHP's grammar sees only text."""
    is_template = path.lower().endswith(".blade.php")
    return store.is_supported(path) and path not in store.crashed_parser and not is_template
