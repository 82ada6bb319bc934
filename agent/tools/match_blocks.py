"""Matches with the lines around them, joined so that no line comes twice."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from indexer.common.passages import numbered

MOST_CONTEXT = 30  # Lines that a model may ask for on each side of a match.


class Run(NamedTuple):
    """Neighbouring lines of one file or cell."""

    path: str
    cell: int
    start: int
    lines: list[str]
    matches: list[Mapping[str, Any]]

    @property
    def end(self) -> int:
        return self.start + len(self.lines) - 1


def runs_of(matches: Iterable[Mapping[str, Any]]) -> list[Run]:
    """The matches come in order, each with its `before` and `after`."""
    runs: list[Run] = []
    for match in matches:
        lines = [*match["before"], match["text"], *match["after"]]
        run = Run(match["path"], match.get("cell", 0), match["line"] - len(match["before"]), lines, [match])
        last = runs[-1] if runs else None
        if last and (last.path, last.cell) == (run.path, run.cell) and run.start <= last.end + 1:
            last.lines[run.start - last.start :] = lines
            last.matches.append(match)
        else:
            runs.append(run)
    return runs


def render_run(run: Run) -> str:
    """A heading that names the matching lines, then every line."""
    cell = f" (cell {run.cell})" if run.cell else ""
    matching = ",".join(str(match["line"]) for match in run.matches)
    symbols = ", ".join(dict.fromkeys(match["symbol"] for match in run.matches if match["symbol"]))
    role = f" [in {symbols}]" if symbols else ""
    return f"{run.path}:{matching}{cell}{role}:\n{numbered(run.lines, run.start)}"
