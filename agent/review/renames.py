"""Pairs deleted files with added ones, so that a move is not reviewed as two whole files."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from agent.conversation.quotes import Cells

_LEAST_SIMILARITY = 0.5  # As in git.
_MOST_HOLDERS = 50  # A line that more files have, such as `}`, only slows the search.


def find_renames(deleted: Mapping[str, Cells], added: Mapping[str, Cells]) -> dict[str, str]:
    """The earlier path of each added file that is mostly a deleted one."""
    old_lines = {path: _distinct_lines(cells) for path, cells in deleted.items()}
    holders = defaultdict(list)
    for path, lines in old_lines.items():
        for line in lines:
            holders[line].append(path)
    candidates = []
    for path, cells in added.items():
        lines = _distinct_lines(cells)
        telling = (holders[line] for line in lines if len(holders[line]) <= _MOST_HOLDERS)
        for old_path, _ in Counter(holder for group in telling for holder in group).most_common(
            _MOST_HOLDERS
        ):
            similarity = len(lines & old_lines[old_path]) / max(len(lines), len(old_lines[old_path]))
            if similarity >= _LEAST_SIMILARITY:
                candidates.append((-similarity, path, old_path))
    renames: dict[str, str] = {}
    for _, path, old_path in sorted(candidates):
        if path not in renames and old_path in old_lines:
            renames[path] = old_path
            del old_lines[old_path]
    return renames


def _distinct_lines(cells: Cells) -> set[str]:
    return {line for lines in cells.values() for line in lines if line.strip()}
