"""Refuses a rename that would break the code: a name that the language forbids, or one that is taken."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from posixpath import dirname

from indexer.common.errors import UsageError
from indexer.graph.declarations import Declaration, Referent, only_declarations, symbol_keys
from indexer.graph.facts import Member, Name, Use
from indexer.graph.graph import Graph

_VENDORED = re.compile(r"(^|/)(vendor|third_party|node_modules)/")
_OVERRIDE_MARK = r"@[Oo]verride\b|\boverride\s|\b(?:super(?:\(\))?\.|base\.|parent::){name}\b"


def check_new_name(graph: Graph, symbol: Declaration, new_name: str) -> None:
    rules = graph.store.rules(symbol.path)
    reserved = tomllib.loads(Path(__file__).with_name("reserved_words.toml").read_text(encoding="utf-8"))
    if not new_name.translate(dict.fromkeys(map(ord, rules.name_characters), "_")).isidentifier():
        raise UsageError(f"`{new_name}` is not a valid name. Give only the new name, without its owner.")
    may_be_keyword = rules.keywords_as_members and graph.hierarchy.is_member(symbol)
    if new_name == rules.constructor or (new_name in reserved[rules.family].split() and not may_be_keyword):
        raise UsageError(f"`{new_name}` is a reserved word in {symbol.path}. Choose another name.")
    if new_name == symbol.name:
        raise UsageError(f"`{symbol.definition.qualified}` already has that name.")


def check_renamable(graph: Graph, symbols: list[Declaration], lines: list[str]) -> None:
    """Refuse a name that something outside the repository chose. `lines` are those of the first symbol's file."""
    symbol = symbols[0]
    name, qualified, kind, start, end = symbol.definition
    if kind == "component":
        raise UsageError(
            f"`{name}` is named after {symbol.path}. Move that file, and edit what find_references lists."
        )
    if graph.hierarchy.is_constructor(symbol) or re.fullmatch(r"__\w+__", name):
        raise UsageError(f"The language gives `{qualified}` its name. For a constructor, rename its type.")
    for other in symbols:
        if _VENDORED.search(other.path) and not _VENDORED.search(symbol.path):
            raise UsageError(
                f"`{qualified}` implements a member of a library, in {other.path}. It must keep its name."
            )
    annotation = [line for line in lines[max(start - 2, 0) : start - 1] if line.lstrip().startswith("@")]
    text = "\n".join(annotation + lines[start - 1 : end])
    is_override = symbol.is_function and re.search(_OVERRIDE_MARK.format(name=re.escape(name)), text)
    if (
        is_override
        and graph.hierarchy.has_external_base(symbol)
        and not graph.hierarchy.base_methods_of(symbol)
    ):
        raise UsageError(f"`{qualified}` overrides a member of a library's type, so it must keep its name.")


def check_conflicts(
    graph: Graph, symbols: list[Declaration], uses: list[tuple[str, Use]], new_name: str
) -> None:
    """Refuse a name that already means something where the symbols are declared or used."""
    for other in only_declarations(_meanings(graph, symbols, uses, new_name)):
        raise UsageError(
            f"`{new_name}` is already declared at {other.path}:{other.binding.line}. Choose another name."
        )
    rules = graph.store.rules(symbols[0].path)
    for path in graph.store.load_files_containing(new_name, rules.family):
        for use in graph.store.facts(path).uses.get(new_name, []):
            if _would_be_captured(graph, symbols, path, use):
                raise UsageError(
                    f"{path}:{use.line} already uses `{new_name}` for something else. Choose another name."
                )
    if rules.module_system == "go" and not new_name[0].isupper():
        for path, use in uses:
            if all(dirname(path) != dirname(symbol.path) for symbol in symbols):
                raise UsageError(
                    f"{path}:{use.line} is in another package, so the name must start with a capital."
                )


def _meanings(
    graph: Graph, symbols: list[Declaration], uses: Iterable[tuple[str, Use]], name: str
) -> Iterator[Referent]:
    """Yield what a name means in each place where it would be written, and in the types that inherit it."""
    resolver = graph.resolver
    for symbol in symbols:
        if graph.hierarchy.is_member(symbol):
            yield from resolver.member(symbol.owner, name, symbol.use_kind)
            others = graph.store.members_named(name, graph.store.rules(symbol.path).family)
            yield from (other for other in others if symbol.owner in resolver.ancestors(other.owner))
        else:
            yield from resolver.look_up(symbol.path, Name(name, symbol.binding.scope), symbol.use_kind)
    for path, use in uses:
        if isinstance(use.expression, Member):
            yield from resolver.resolve(path, Member(use.expression.receiver, name), use.kind)
        else:
            yield from resolver.look_up(
                path, Name(name, use.expression.scope, use.expression.is_type), use.kind
            )


def _would_be_captured(graph: Graph, symbols: list[Declaration], path: str, use: Use) -> bool:
    """Return whether a use of an undeclared name, such as a built-in, would come to mean the renamed symbol."""
    if isinstance(use.expression, Member) or only_declarations(
        graph.resolver.look_up(path, use.expression, use.kind)
    ):
        return False
    visible = graph.resolver.resolve(path, Name(symbols[0].name, use.expression.scope), use.kind)
    return bool(symbol_keys(visible) & symbol_keys(symbols))
