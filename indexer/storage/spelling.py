"""The defined names that are nearest to a mistyped or unfinished one."""

from collections import defaultdict
from difflib import get_close_matches

from indexer.api import CompleteName
from indexer.common.words import fuzzy_matches
from indexer.index import Index

_MOST_NAMES = 3
_LEAST_LIKENESS = 0.75


def nearest_names(index: Index, name: str) -> list[str]:
    """The nearest first. Letter case and underscores count for nothing, and the name itself is left out."""
    spellings = defaultdict(list)
    for defined in sorted(index.catalog.names_around(name) - {name}):
        spellings[_folded(defined)].append(defined)
    nearest = get_close_matches(_folded(name), spellings, _MOST_NAMES, _LEAST_LIKENESS)
    return [spelling for folded in nearest for spelling in spellings[folded]][:_MOST_NAMES]


def complete_name(index: Index, request: CompleteName) -> list[str]:
    return fuzzy_matches(request.typed, index.catalog.names_around(request.typed), request.limit)


def did_you_mean(index: Index, name: str) -> str:
    """A question that offers the nearest names, or "" where none is near."""
    names = " or ".join(f"`{near}`" for near in nearest_names(index, name))
    return f"Did you mean {names}?" if names else ""


def _folded(name: str) -> str:
    return name.casefold().replace("_", "")
