"""The output of undo and redo, which the commands and the chat share."""

import sys
from collections.abc import Collection, Iterator
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from agent.undo.commands import TurnFilter, doubtful_paths, list_turns, redo_last_turn, undo_last_turn
from agent.undo.records import Direction
from agent.undo.revert import RevertReport
from cli.render.plain import is_yes, one_line, print_json, say, warn
from indexer.common.text import pluralize, replace_surrogates

_REQUEST_WIDTH = 72
_REQUEST_WIDTH_IN_LIST = 32  # What the other columns leave of 80.
_MAX_STAGED_PATHS = 5
_MAX_DOUBTFUL_PATHS = 50
DOUBTFUL_QUESTION = "Revert them too? Enter keeps them, and numbers choose some to revert. [y/N]"


def show_doubtful_paths(
    root: Path, wanted: TurnFilter = lambda turn: True, all_turns: bool = False
) -> list[str]:
    """At a terminal, list and return the files about which `DOUBTFUL_QUESTION` must be asked."""
    paths = doubtful_paths(root, wanted, all_turns) if sys.stdin.isatty() else []
    if paths:
        warn("These changed while a command ran that did not name them. You may have saved them yourself:")
    for number, path in enumerate(paths[:_MAX_DOUBTFUL_PATHS], 1):
        warn(replace_surrogates(f"{number:>3}  {path}"))
    if len(paths) > _MAX_DOUBTFUL_PATHS:
        warn(f"     and {len(paths) - _MAX_DOUBTFUL_PATHS:,} more, which `mc diff` names")
    return paths


def paths_to_keep(paths: list[str], answer: str) -> list[str]:
    chosen = set(answer.replace(",", " ").split())
    unchosen = [path for number, path in enumerate(paths, 1) if str(number) not in chosen]
    return [] if is_yes(answer) else unchosen


def undo_or_redo(
    root: Path,
    direction: Direction,
    as_json: bool = False,
    wanted: TurnFilter = lambda turn: True,
    keep: Collection[str] = (),
) -> int:
    """Undo or redo one turn, print the report, and return the exit status."""
    is_undo = direction is Direction.UNDO
    report = undo_last_turn(root, wanted, keep) if is_undo else redo_last_turn(root, wanted)
    if as_json:
        print_json(asdict(report) if report else asdict(RevertReport("")) | {"request": None})
    elif report:
        show_undo_report(report, direction)
    else:
        warn(f"There is nothing to {direction}.")
    return 1 if report and (report.conflicts or report.is_failure) else 0


def show_undo_report(report: RevertReport, direction: Direction) -> None:
    for line in undo_report_lines(report, direction):
        say(line)


def undo_report_lines(report: RevertReport, direction: Direction) -> Iterator[str]:
    for request in report.passed_over:
        yield f"Skipped, as it is still blocked: {shorten_request(request)}"
    verb, participle = ("Undid", "undone") if direction is Direction.UNDO else ("Redid", "redone")
    if report.is_failure:
        verb = f"Could not {direction}"
    yield f"{verb}: {shorten_request(report.request)}"
    rows = [f"restored  {path}" for path in report.restored]
    rows += [f"removed   {path}" for path in report.removed]
    rows += [f"left      {path}, as mc keeps no copy of it" for path in report.ignored]
    rows += [f"conflict  {path}: {reason}" for path, reason in report.conflicts.items()]
    yield from (replace_surrogates(f"  {row}") for row in rows)
    if not (rows or report.head):
        yield "  No file had to change."
    if report.head:
        yield replace_surrogates("HEAD moved from {} to {}. Only git can reverse that.".format(*report.head))
    if staged := report.staged:
        more = f" and {len(staged) - _MAX_STAGED_PATHS:,} more" if len(staged) > _MAX_STAGED_PATHS else ""
        yield replace_surrogates(f"Still staged in git: {', '.join(staged[:_MAX_STAGED_PATHS])}{more}.")
    if report.copies:
        conflicts = ", and conflicts' earlier versions" if report.conflicts else ""
        yield f"Copies of what was {participle}{conflicts}: {report.copies}"
    if report.stays:
        yield f"The turn stays on the list. Run {direction} again to retry it, or to skip it if still blocked."


def show_turns(root: Path, as_json: bool) -> None:
    applied, undone = _turn_rows(root, Direction.UNDO), _turn_rows(root, Direction.REDO)
    if as_json:
        print_json({"turns": applied, "undone": undone})
        return
    if not applied:
        warn("There is nothing to undo.")
    _show_rows(applied)
    if undone:
        say("\nUndone, for `mc redo`:")
        _show_rows(undone)


def shorten_request(request: str, width: int = _REQUEST_WIDTH) -> str:
    return one_line(request)[:width]


def _turn_rows(root: Path, direction: Direction) -> list[dict[str, Any]]:
    return [
        {
            "request": turn.request,
            "began": datetime.fromtimestamp(turn.began).astimezone().isoformat(timespec="seconds"),
            "conversation": turn.conversation or None,
            "files": paths,
            "waits": turn.blocked_direction == direction,
        }
        for turn, paths in list_turns(root, direction)
    ]


def _show_rows(rows: list[dict[str, Any]]) -> None:
    for row in rows:
        began = datetime.fromisoformat(row["began"])
        files = pluralize(len(row["files"]), "file")
        waits = "  (blocked)" if row["waits"] else ""
        request = shorten_request(row["request"], _REQUEST_WIDTH_IN_LIST)
        say(f"{row['conversation'] or '-':<8}  {began:%Y-%m-%d %H:%M}  {files:<9}  {request}{waits}")
