"""What `mc refs` and `mc impact` found."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from cli.views.matches import show_matches
from cli.views.plain import say
from indexer.api import Impact, Match, Place, Reference, ReferencePage


def show_references(root: Path, page: ReferencePage, callees: bool) -> None:
    _show_group(root, "Definitions", page["definitions"])
    _show_by_distance(root, "callees" if callees else "references", page["references"])


def show_impact(root: Path, impact: Impact) -> None:
    _show_group(root, "Changed", [as_match(symbol, f"({symbol['change']})") for symbol in impact["symbols"]])
    _show_by_distance(root, "callers", impact["callers"])
    _show_group(root, "Tests to run", [as_match(test) for test in impact["tests"]])


def as_match(place: Place, text: str = "") -> Match:
    match = Match(path=place["path"], line=place["line"], symbol=place["symbol"], text=text)
    if "cell" in place:
        match["cell"] = place["cell"]
    return match


def _show_by_distance(root: Path, noun: str, references: Sequence[Reference]) -> None:
    for (depth, certain), group in groupby(references, lambda row: (row["depth"], row["certain"])):
        title = noun.capitalize() if certain else f"Possible {noun}"
        _show_group(root, title if depth == 1 else f"{title} at depth {depth}", list(group))


def _show_group(root: Path, title: str, matches: Sequence[Match]) -> None:
    if matches:
        say(f"{title} ({len(matches):,})")
        show_matches(root, matches, indent="  ")
