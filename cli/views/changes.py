"""The last turn's changes, and what undoing them did."""

import sys
from dataclasses import asdict
from pathlib import Path

from rich.console import Console

from agent.workspace.undo.restore import FileDiff, Undone, last_changes, undo_last_turn
from cli.views.diffs import coloured, patch
from cli.views.plain import inert, print_json, say, warn
from indexer.base.text import decode, is_binary

_REQUEST_WIDTH = 72


def show_last_changes(root: Path, as_json: bool = False) -> None:
    changes = last_changes(root)
    if as_json:
        files = [{"path": file.path, "status": file.status, "diff": patch_of(file)} for file in changes]
        print_json({"files": files})
        return
    if not changes:
        warn("No turn has changed files here, or all were undone.")
    for change in changes:
        diff = patch_of(change)
        if sys.stdout.isatty():
            Console().print(coloured(diff), soft_wrap=True)
        else:  # Carriage returns are kept, so that `git apply` takes it.
            print("\r\n".join(inert(part) for part in diff.split("\r\n")), end="")


def take_back(root: Path, as_json: bool = False) -> int:
    """Undoes the last turn and reports on that. Returns the exit status."""
    undone = undo_last_turn(root)
    if undone is None:
        if as_json:
            print_json(asdict(Undone("")) | {"request": None})
        else:
            warn("There is nothing to undo.")
        return 0
    if as_json:
        print_json(asdict(undone))
    else:
        _show_undone(undone)
    return 1 if undone.conflicts else 0


def patch_of(change: FileDiff) -> str:
    diff = patch(change.path, _text(change.before), _text(change.after)) if _is_comparable(change) else ""
    return diff or f"{change.path}: {change.status}, with no text to compare\n"


def _is_comparable(change: FileDiff) -> bool:
    """Whether both sides are known, and are text."""
    knows_before = change.before is not None or change.status == "added"
    knows_after = change.after is not None or change.status == "deleted"
    has_binary = is_binary(change.before or b"") or is_binary(change.after or b"")
    return knows_before and knows_after and not has_binary


def _text(data: bytes | None) -> str | None:
    return None if data is None else decode(data).raw


def _show_undone(undone: Undone) -> None:
    request = " ".join(undone.request.split())
    say(f"Undid: {request[:_REQUEST_WIDTH]}")
    for path in undone.restored:
        say(f"  restored  {path}")
    for path in undone.removed:
        say(f"  removed   {path}")
    for path, reason in undone.conflicts.items():
        say(f"  conflict  {path} is left as it is: {reason}")
    if undone.copies:
        also = ", and conflicts as they were before the turn" if undone.conflicts else ""
        say(f"Copies of what was undone{also}: {undone.copies}")
