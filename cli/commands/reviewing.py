"""`mc diff`, `mc undo` and `mc history`."""

from argparse import Namespace
from datetime import datetime
from pathlib import Path
from typing import Any

from agent.conversation.storage import conversation_files, find_conversation, load_conversation
from agent.workspace.undo.restore import last_changes
from cli.views.changes import patch_of, show_last_changes, take_back
from cli.views.plain import print_json, say, warn
from indexer.base.errors import McError
from indexer.base.roots import find_root
from indexer.base.text import count


def diff(arguments: Namespace) -> None:
    root = find_root(Path.cwd())
    if arguments.json:
        files = [
            {"path": item.path, "status": item.status, "diff": patch_of(item)} for item in last_changes(root)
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
