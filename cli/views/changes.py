"""The last turn's changes, and what undoing them did."""

import sys
from dataclasses import asdict
from pathlib import Path

from rich.console import Console

from agent.workspace.undo.restore import FileDiff, Undone, last_changes, undo_last_turn
from cli.views.diffs import coloured, patch
from cli.views.plain import inert, print_json, say, warn
from indexer.base.text import decode, is_binary


def show_last_changes(root: Path) -> None:
    changes = last_changes(root)
    if not changes:
        warn("No turn has changed files here, or all were undone.")
    for change in changes:
        if sys.stdout.isatty():
            Console().print(coloured(patch_of(change)), soft_wrap=True)
        else:  # Carriage returns are kept, so that `git apply` takes it.
            print("\r\n".join(map(inert, patch_of(change).split("\r\n"))), end="")


def take_back(root: Path, as_json: bool = False) -> int:
    undone = undo_last_turn(root)
    if as_json:
        print_json(asdict(undone) if undone else asdict(Undone("")) | {"request": None})
    elif undone is None:
        warn("There is nothing to undo.")
    else:
        say(f"Undid: {' '.join(undone.request.split())[:72]}")
        for verb, paths in (("restored", undone.restored), ("removed ", undone.removed)):
            for path in paths:
                say(f"  {verb}  {path}")
        for path, reason in undone.conflicts.items():
            say(f"  conflict  {path} is left as it is: {reason}")
        if undone.copies:
            also = ", and conflicts as they were before the turn" * bool(undone.conflicts)
            say(f"Copies of what was undone{also}: {undone.copies}")
    return 1 if undone and undone.conflicts else 0


def patch_of(change: FileDiff) -> str:
    sides = (change.before, change.after)
    copied = (change.before is not None or change.status == "added") and (
        change.after is not None or change.status == "deleted"
    )
    if copied and not any(is_binary(side or b"") for side in sides):
        before, after = (None if side is None else decode(side).raw for side in sides)
        if text := patch(change.path, before, after):
            return text
    return f"{change.path}: {change.status}, with no text to compare\n"
