"""The last turn's changes, as a patch."""

import sys
from pathlib import Path

from rich.console import Console

from agent.undo.commands import FileDiff, TurnFilter, last_changes
from cli.views.diffs import coloured, patch
from cli.views.plain import inert, print_json, warn
from indexer.common.text import decode, is_binary


def show_last_changes(root: Path, as_json: bool = False, wanted: TurnFilter = lambda turn: True) -> None:
    changes = last_changes(root, wanted)
    if as_json:
        files = [{"path": file.path, "status": file.status, "diff": patch_of(file)} for file in changes]
        print_json({"files": files})
        return
    if not changes:
        warn("The last turn on undo's list changed no file, or there is none.")
    for change in changes:
        diff = patch_of(change)
        if sys.stdout.isatty():
            Console().print(coloured(diff), soft_wrap=True)
        else:  # Carriage returns are kept, so that `git apply` takes it.
            print("\r\n".join(inert(part) for part in diff.split("\r\n")), end="")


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
