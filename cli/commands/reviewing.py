"""`mc diff`, `mc undo` and `mc history`."""

import sys
from argparse import Namespace
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from rich.console import Console

from agent.conversation.history import conversation_files, find_conversation, load_conversation
from agent.undo.restore import FileDiff, Undone, last_changes, undo_last_turn
from cli.views.diffs import coloured, patch
from cli.views.plain import inert, print_json, say, warn
from indexer.errors import McError
from indexer.files.text import count, decode, is_binary
from indexer.home.roots import find_root


def diff(arguments: Namespace) -> None:
    root = find_root(Path.cwd())
    if arguments.json:
        files = [
            {"path": item.path, "status": item.status, "diff": _patch(item)} for item in last_changes(root)
        ]
        print_json({"files": files})
    else:
        show_last_changes(root)


def undo(arguments: Namespace) -> int:
    return take_back(find_root(Path.cwd()), arguments.json)


def history(arguments: Namespace) -> None:
    root = find_root(Path.cwd())
    if arguments.delete:
        every = arguments.delete == ["all"]
        files = (
            conversation_files(root)
            if every
            else {find_conversation(root, name) for name in arguments.delete}
        )
        for file in files:
            file.unlink()
        deleted = sorted(file.stem for file in files)
        print_json({"deleted": deleted}) if arguments.json else say(
            f"Deleted {count(len(files), 'conversation')}."
        )
    elif arguments.id:
        _show_conversation(find_conversation(root, arguments.id), arguments.json)
    else:
        _list_conversations(root, arguments.json)


def show_last_changes(root: Path) -> None:
    changes = last_changes(root)
    if not changes:
        warn("No turn has changed files here, or all were undone.")
    for change in changes:
        if sys.stdout.isatty():
            Console().print(coloured(_patch(change)), soft_wrap=True)
        else:  # Carriage returns are kept, so that `git apply` takes it.
            print("\r\n".join(map(inert, _patch(change).split("\r\n"))), end="")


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


def _patch(change: FileDiff) -> str:
    sides = (change.before, change.after)
    copied = (change.before is not None or change.status == "added") and (
        change.after is not None or change.status == "deleted"
    )
    if copied and not any(is_binary(side or b"") for side in sides):
        before, after = (None if side is None else decode(side).raw for side in sides)
        if text := patch(change.path, before, after):
            return text
    return f"{change.path}: {change.status}, with no text to compare\n"


def _list_conversations(root: Path, as_json: bool) -> None:
    rows: list[dict[str, Any]] = []
    for file in conversation_files(root):
        try:
            saved = load_conversation(file)
        except McError as error:
            warn(str(error))
            continue
        when = datetime.fromtimestamp(saved.updated).astimezone().isoformat(timespec="seconds")
        turns = len(saved.requests)
        rows.append(
            {"id": saved.id, "updated": when, "turns": turns, "model": saved.model, "title": saved.title}
        )
    if as_json:
        print_json({"conversations": rows})
    elif not rows:
        warn("No conversation is saved for this repository.")
    else:
        for row in rows:
            when = row["updated"][:16].replace("T", " ")
            say(f"{row['id']}  {when}  {count(row['turns'], 'turn'):<8}  {row['title'][:42]}")


def _show_conversation(file: Path, as_json: bool) -> None:
    saved = load_conversation(file)
    said = [item for item in saved.transcript() if item.origin not in ("", "mc") and item.text]
    if as_json:
        print_json({"id": saved.id, "messages": [{"role": item.role, "text": item.text} for item in said]})
    else:
        say("\n\n".join(f"> {item.text}" if item.role == "user" else item.text for item in said))
