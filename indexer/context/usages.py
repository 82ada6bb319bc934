"""The context for a request about a name's uses: its definition, and each line that uses it."""

from indexer.api import Match
from indexer.common.file_types import detect_role
from indexer.common.text import pluralize
from indexer.context.packing import Candidate, Packer
from indexer.search.document import Excerpt, Page
from indexer.search.retriever import Evidence
from indexer.search.usages import Uses

_FEW_USES = 10  # If the source has so few, each comes with the lines that show what is done with it.
_ABOVE = 2
_BELOW = 7
_MOST_DEFINITIONS = 3
_LONGEST_DEFINITION = 3000  # Characters. Of a longer one, only the line that names it is a use.


def pack_uses(evidence: Evidence, uses: Uses, packer: Packer, keep_free: int) -> str:
    """Returns a notice that says whether these are all of the uses."""
    for match in uses.definitions[:_MOST_DEFINITIONS]:
        whole = _definition(evidence, match, uses.name)
        if whole.size > min(_LONGEST_DEFINITION, packer.room // 3) or not packer.offer(whole, keep_free):
            packer.offer(_lines(evidence, match, whole.excerpt.reason, with_neighbours=True), keep_free)
    in_source = [match for match in uses.lines if detect_role(match["path"]) == "source"]
    explained = in_source if len(in_source) <= _FEW_USES and not uses.is_renamed else []
    missing = uses.total - len(uses.lines)
    for match in uses.lines:
        verb = "uses" if match.get("certain", True) else "may use"
        lines = _lines(evidence, match, f"{verb} {uses.name}", with_neighbours=match in explained)
        if not packer.offer(lines, keep_free):
            missing += 1
    return _notice(uses, missing + len(uses.definitions[_MOST_DEFINITIONS:]))


def _notice(uses: Uses, missing: int) -> str:
    if missing:
        return (
            f"{pluralize(missing, 'more line')} with `{uses.name}` did not fit. find_symbol lists them all."
        )
    if uses.is_every_mention:
        return f"That is every line of the repository that has `{uses.name}` as a whole word."
    return (
        f"That is every reference to `{uses.name}`, with imports and tests. Comments and docs do not count."
    )


def _definition(evidence: Evidence, match: Match, name: str) -> Candidate:
    page = _page_of(evidence, match)
    reason = f"defines {name}"
    named = [item for item in page.around(match["line"]) if item.qualified == match["symbol"]]
    return Candidate(page, page.whole(named[-1], 1.0, reason)) if named else _lines(evidence, match, reason)


def _lines(evidence: Evidence, match: Match, reason: str, with_neighbours: bool = False) -> Candidate:
    """Neighbours count only as far as they are in the same definition."""
    page = _page_of(evidence, match)
    line = match["line"]
    holders = page.around(line) if with_neighbours else []
    start = max(line - _ABOVE, holders[-1].start) if holders else line
    end = min(line + _BELOW, holders[-1].end) if holders else line
    return Candidate(page, Excerpt(start, end, match["symbol"], 1.0, reason))


def _page_of(evidence: Evidence, match: Match) -> Page:
    return evidence.page(evidence.index.catalog.files[match["path"]].id, match.get("cell", 0))
