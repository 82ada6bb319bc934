"""The uses that are left of a definition that was removed, renamed or moved."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from indexer.api import FindingKind
from indexer.common.words import tokenize
from indexer.graph.declarations import Declaration
from indexer.graph.graph import reference_to
from indexer.graph.usages import Reference
from indexer.unfinished.change import Change, Leftover, body_of, is_distinctive, namesakes, receiver_of

_RENAME_LIKENESS = 0.7
_COMPARED_TOKENS = 300
_OVERRIDE = re.compile(r"\b(super|[Oo]verride|base\.|parent::)")


def find_removals(change: Change) -> Iterator[Leftover]:
    removed = {(symbol.path, symbol.definition.qualified): symbol for symbol in change.symbols("removed")}
    for symbol in removed.values():
        if (symbol.path, _owner(symbol)) in removed or _is_kept_by_name(change, symbol):
            continue
        kind, detail = _fate(change, symbol)
        left = _left_uses(change, symbol, kind)
        if kind == "renamed":
            left += _left_relatives(change, symbol)
        if left:
            yield Leftover(kind, symbol, detail, left)


def _owner(symbol: Declaration) -> str:
    return symbol.definition.qualified.removesuffix(symbol.name).removesuffix(".")


def _is_kept_by_name(change: Change, symbol: Declaration) -> bool:
    """Whether the file has newly quoted the name, as a lookup of deprecated names does."""
    quoted = re.compile(rf"[\"']{re.escape(symbol.name)}[\"']")
    now = quoted.findall(change.source(symbol.path).text)
    return len(now) > len(quoted.findall(change.old_sources[symbol.path].text))


def _fate(change: Change, symbol: Declaration) -> tuple[FindingKind, str]:
    """What became of a definition, and its new path or name."""
    added = [other for other in change.symbols("added") if other.definition.kind == symbol.definition.kind]
    old_words = _words(symbol, change.old_lines(symbol.path))

    def likeness(other: Declaration) -> float:
        return SequenceMatcher(
            None, old_words, _words(other, change.lines(other.path)), autojunk=False
        ).ratio()

    for other in added:
        if other.name == symbol.name:
            return (
                ("renamed", other.definition.qualified)
                if other.path == symbol.path
                else ("moved", other.path)
            )
    siblings = [other for other in added if other.path == symbol.path and _owner(other) == _owner(symbol)]
    # Of those that are equally alike, the nearest is the likeliest.
    siblings.sort(key=lambda other: abs(other.binding.line - symbol.binding.line))
    heir = max(siblings, key=likeness, default=None)
    if heir and likeness(heir) >= _RENAME_LIKENESS:
        return "renamed", heir.name
    return "removed", ""


def _words(symbol: Declaration, lines: list[str]) -> list[str]:
    return ["" if word == symbol.name else word for word in tokenize(body_of(symbol, lines))][
        :_COMPARED_TOKENS
    ]


def _left_uses(change: Change, symbol: Declaration, kind: FindingKind) -> list[Reference]:
    """The uses that lead to nothing now, and that are written as one that meant the symbol was."""
    family = change.now.sources.rules(symbol.path).family
    dangling = list(change.now.dangling(symbol.name, family))
    if not dangling:
        return []
    # A base outside the index may have a method of the same name, which then takes over.
    is_doubtful = kind != "renamed" and change.earlier.hierarchy.may_inherit(symbol)
    if is_doubtful and _looks_like_override(change, symbol):
        return []
    # A use whose receiver is unknown counts only if no other definition could be meant.
    trusts_name = is_distinctive(symbol.name) and not change.now.sources.symbols_named(symbol.name, family)
    certainty: dict[tuple[str, str], bool] = {}
    for old in change.earlier.references(namesakes(change.earlier, symbol)):
        if old.certain or trusts_name:
            spelling = (old.path, receiver_of(old, change.old_lines(old.path)))
            certainty[spelling] = old.certain or certainty.get(spelling, False)
    left = []
    for use in dangling:
        spelling = (use.path, receiver_of(use, change.lines(use.path)))
        if spelling in certainty:
            left.append(use._replace(certain=certainty[spelling] and not is_doubtful))
    return left


def _looks_like_override(change: Change, symbol: Declaration) -> bool:
    body = body_of(symbol, change.old_lines(symbol.path))
    return not is_distinctive(symbol.name) or _OVERRIDE.search(body) is not None


def _left_relatives(change: Change, symbol: Declaration) -> list[Reference]:
    """The methods that a renamed one overrode or was overridden by, and that still have the old name."""
    hierarchy = change.earlier.hierarchy
    relatives = hierarchy.overridden(symbol) or hierarchy.overrides([symbol])
    return [reference_to(method, certain=True) for old in relatives for method in namesakes(change.now, old)]
