"""Suggest defined names for a misspelled or partly typed one."""

from collections import defaultdict

from rapidfuzz import fuzz, process

from indexer.common.words import fuzzy_matches
from indexer.protocol import CompleteName
from indexer.storage.snapshot import IndexSnapshot

_MAX_SUGGESTIONS = 3
_MIN_SIMILARITY = 75  # Out of 100.


def complete_name(index: IndexSnapshot, request: CompleteName) -> list[str]:
    return fuzzy_matches(request.partial_name, index.catalog.names_near(request.partial_name), request.limit)


def did_you_mean(index: IndexSnapshot, name: str) -> str:
    """Return a question that suggests the most similar other names, or "" if there are none."""
    spellings = defaultdict(list)
    for defined in sorted(index.catalog.names_near(name) - {name}):
        spellings[_normalize(defined)].append(defined)
    closest = process.extract(
        _normalize(name), list(spellings), scorer=fuzz.ratio, score_cutoff=_MIN_SIMILARITY
    )
    suggestions = [f"`{spelling}`" for key, _, _ in closest for spelling in spellings[key]][:_MAX_SUGGESTIONS]
    return f"Did you mean {' or '.join(suggestions)}?" if suggestions else ""


def _normalize(name: str) -> str:
    return name.casefold().replace("_", "")
