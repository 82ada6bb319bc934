"""`mc diff`, `mc undo` and `mc redo`."""

import sys
from typing import Annotated

import typer

from cli.commands.options import JsonFlag
from cli.inputs import current_root
from cli.render.plain import warn


def diff(
    all_turns: Annotated[bool, typer.Option("--all", help="Show all that its conversation changed.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show what the last turn changed.

    Examples:
      mc diff
      mc diff --all > task.patch
    """
    from cli.render.diffs import show_last_changes

    show_last_changes(current_root(), as_json, all_turns=all_turns)


def undo(
    list_only: Annotated[
        bool, typer.Option("--list", help="Only list the turns that can be undone.")
    ] = False,
    as_json: JsonFlag = False,
) -> int:
    """Undo the last turn that changed files.

    Your own later edits are kept. Run it again to go back one more turn.

    Examples:
      mc undo
      mc undo --list
    """
    from agent.undo.records import Direction
    from cli.render.undo import (
        DOUBTFUL_QUESTION,
        paths_to_keep,
        show_doubtful_paths,
        show_turns,
        undo_or_redo,
    )

    root = current_root()
    if list_only:
        show_turns(root, as_json)
        return 0
    if keep := show_doubtful_paths(root):
        warn(DOUBTFUL_QUESTION)
        keep = paths_to_keep(keep, sys.stdin.readline())
    return undo_or_redo(root, Direction.UNDO, as_json, keep=keep)


def redo(as_json: JsonFlag = False) -> int:
    """Redo the turn that was last undone.

    Examples:
      mc redo
    """
    from agent.undo.records import Direction
    from cli.render.undo import undo_or_redo

    return undo_or_redo(current_root(), Direction.REDO, as_json)
