"""Completion from a few of a name's letters, as `pyret` finds `payments/retry.py`."""

import heapq
import re
from collections.abc import Iterable
from posixpath import basename


def best_matches(typed: str, candidates: Iterable[str], limit: int) -> list[str]:
    """Those that have the letters in order. Letters that stand together, and in the last part, count most."""
    wanted = typed.casefold()
    in_order = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, wanted)))

    def order(candidate: str) -> tuple[bool, bool, bool, bool, int, str]:
        whole = candidate.casefold()
        name = basename(whole)
        misses = (
            not name.startswith(wanted),
            wanted not in name,
            wanted not in whole,
            not in_order.match(name),
        )
        return *misses, len(candidate), candidate

    return heapq.nsmallest(
        limit, (found for found in candidates if in_order.match(found.casefold())), key=order
    )
