"""Follows edges outwards, nearest first: callers of callers, or callees of callees."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from indexer.graph.declarations import Declaration, identities
from indexer.graph.graph import Graph
from indexer.graph.usages import Reference

MOST_FOLLOWED = 200  # Symbols. A few steps from a central one lies most of a repository.


class Step(NamedTuple):
    reference: Reference  # It is certain only if each step that led to it is.
    depth: int  # From 1.


class Reach(NamedTuple):
    steps: list[Step]
    complete: bool  # False if there were too many symbols to follow.


def callers(graph: Graph, symbols: list[Declaration], depth: int) -> Reach:
    return spread(graph, graph.references(symbols), symbols, depth, graph.references)


def callees(graph: Graph, symbols: list[Declaration], depth: int) -> Reach:
    """Each reference here is the line that defines a callee."""

    def called_by(group: list[Declaration]) -> list[Reference]:
        return [
            Reference(callee.path, callee.binding.line, callee.binding.column, "call", certain)
            for symbol in group
            for callee, certain in graph.callees(symbol.path, symbol.definition.start, symbol.definition.end)
        ]

    return spread(graph, called_by(symbols), symbols, depth, called_by)


def spread(
    graph: Graph,
    first: Iterable[Reference],
    origins: list[Declaration],
    depth: int,
    edges: Callable[[list[Declaration]], list[Reference]],
) -> Reach:
    """The first references, then the edges of the symbol that each one lies in, and so on."""
    steps: dict[tuple[str, int, int], Step] = {}
    followed = identities(origins)
    room = MOST_FOLLOWED
    complete = True
    references = list(first)
    for level in range(1, depth + 1):
        frontier: dict[Declaration, bool] = {}
        for reference in sorted(references, key=lambda reference: not reference.certain):
            steps.setdefault((reference.path, reference.line, reference.column), Step(reference, level))
            symbol = graph.symbol_at(reference.path, reference.line) if level < depth else None
            if symbol and symbol.identity not in followed and reference.kind != "import":
                if len(frontier) == room:
                    complete = False
                    continue
                followed.add(symbol.identity)
                frontier[symbol] = reference.certain
        if not frontier:
            break
        room -= len(frontier)
        references = edges([symbol for symbol, certain in frontier.items() if certain])
        doubtful = edges([symbol for symbol, certain in frontier.items() if not certain])
        references += [reference._replace(certain=False) for reference in doubtful]
    return Reach(list(steps.values()), complete)
