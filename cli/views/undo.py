"""The list of turns that can be undone, and what an undo or a redo did."""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TypedDict

from agent.undo.commands import ListedTurn, TurnFilter, list_turns, redo_last_turn, undo_last_turn
from agent.undo.records import Direction
from agent.undo.revert import RevertReport
from cli.views.plain import print_json, say, warn
from indexer.common.text import pluralize, replace_surrogates

_REQUEST_WIDTH = 72
_LISTED_WIDTH = 32  # What the other columns leave of 80.
_MOST_STAGED = 5


class _Row(TypedDict):
    request: str
    began: str
    conversation: str | None
    files: list[str]
    waits: bool


def take_up(
    root: Path, direction: Direction, as_json: bool = False, wanted: TurnFilter = lambda turn: True
) -> int:
    """Undoes or redoes the next turn, and reports on that. Returns the exit status."""
    report = undo_last_turn(root, wanted) if direction is Direction.UNDO else redo_last_turn(root, wanted)
    if report is None:
        if as_json:
            print_json(asdict(RevertReport("")) | {"request": None})
        else:
            warn(f"There is nothing to {direction}.")
        return 0
    if as_json:
        print_json(asdict(report))
    else:
        show_report(report, direction)
    return 1 if report.conflicts else 0


def show_report(report: RevertReport, direction: Direction) -> None:
    for request in report.passed_over:
        say(f"Passed over, as it still has to wait: {one_line(request)}")
    say(f"{_verb(report, direction)}: {one_line(report.request)}")
    rows = [f"restored  {path}" for path in report.restored]
    rows += [f"removed   {path}" for path in report.removed]
    rows += [f"left      {path}, as ignored files have no copy" for path in report.ignored]
    rows += [f"conflict  {path}: {reason}" for path, reason in report.conflicts.items()]
    for row in rows:
        say(replace_surrogates(f"  {row}"))
    if not (rows or report.head):
        say("  No file had to change.")
    if report.head:
        say(replace_surrogates("HEAD moved from {} to {}. Only git takes that back.".format(*report.head)))
    if staged := report.staged:
        more = f" and {len(staged) - _MOST_STAGED:,} more" if len(staged) > _MOST_STAGED else ""
        say(replace_surrogates(f"Still staged in git: {', '.join(staged[:_MOST_STAGED])}{more}."))
    if report.copies:
        say(f"Copies of what was {direction}ne{_also(report)}: {report.copies}")
    if report.stays:
        say(
            f"The turn stays on the list. The next {direction} tries it again, and failing that goes past it."
        )


def show_turns(root: Path, as_json: bool) -> None:
    applied, undone = ([_row(listed, way) for listed in list_turns(root, way)] for way in Direction)
    if as_json:
        print_json({"turns": applied, "undone": undone})
        return
    if not applied:
        warn("There is nothing to undo.")
    _show_rows(applied)
    if undone:
        say("\nUndone, for `mc redo`:")
        _show_rows(undone)


def one_line(request: str, width: int = _REQUEST_WIDTH) -> str:
    return " ".join(request.split())[:width]


def _verb(report: RevertReport, direction: Direction) -> str:
    is_something_left = report.conflicts or report.ignored or report.head
    if is_something_left and not (report.restored or report.removed):
        return f"Could not {direction}"
    return "Undid" if direction is Direction.UNDO else "Redid"


def _also(report: RevertReport) -> str:
    return ", and conflicts' earlier versions" if report.conflicts else ""


def _row(listed: ListedTurn, direction: Direction) -> _Row:
    turn = listed.turn
    return _Row(
        request=turn.request,
        began=datetime.fromtimestamp(turn.began).astimezone().isoformat(timespec="seconds"),
        conversation=turn.conversation or None,
        files=listed.paths,
        waits=turn.tried == direction,
    )


def _show_rows(rows: list[_Row]) -> None:
    for row in rows:
        began = datetime.fromisoformat(row["began"])
        files = pluralize(len(row["files"]), "file")
        waits = "  (waits)" if row["waits"] else ""
        request = one_line(row["request"], _LISTED_WIDTH)
        say(f"{row['conversation'] or '-':<8}  {began:%Y-%m-%d %H:%M}  {files:<9}  {request}{waits}")
