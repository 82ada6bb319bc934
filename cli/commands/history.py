"""`mc history`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from cli.commands.options import JsonFlag, complete_conversation
from cli.inputs import current_root
from cli.render.plain import print_json, say, warn
from indexer.common.errors import McError
from indexer.common.text import pluralize

_TITLE_WIDTH = 42  # What the other columns leave of 80.


def history(
    conversation: Annotated[
        str | None,
        typer.Argument(
            metavar="ID",
            help="Show this one. The start of an id is enough.",
            autocompletion=complete_conversation,
        ),
    ] = None,
    delete: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID...", help="Delete these, or `all` of them.", autocompletion=complete_conversation
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List, show or delete this repository's conversations.

    Examples:
      mc history
      mc history 3f2a
      mc history --delete 3f2a 91bc
    """
    root = current_root()
    if delete:
        _delete_conversations(root, delete, as_json)
    elif conversation:
        _show_conversation(root, conversation, as_json)
    else:
        _list_conversations(root, as_json)


def _list_conversations(root: Path, as_json: bool) -> None:
    from agent.conversation.storage import conversation_files, load_conversation

    rows = []
    for file in conversation_files(root):
        try:
            saved = load_conversation(file)
        except McError as error:
            warn(str(error))
            continue
        updated = datetime.fromtimestamp(saved.updated).astimezone()
        turns = len(saved.requests)
        rows.append(
            {
                "id": saved.id,
                "updated": updated.isoformat(timespec="seconds"),
                "turns": turns,
                "model": saved.model,
                "title": saved.title,
            }
        )
        if not as_json:
            say(
                f"{saved.id}  {updated:%Y-%m-%d %H:%M}  {pluralize(turns, 'turn'):<8}  {saved.title[:_TITLE_WIDTH]}"
            )
    if as_json:
        print_json({"conversations": rows})
    elif not rows:
        warn("No conversation is saved for this repository.")


def _show_conversation(root: Path, id_prefix: str, as_json: bool) -> None:
    from agent.conversation.storage import find_conversation, load_conversation

    saved = load_conversation(find_conversation(root, id_prefix))
    messages = saved.utterances()
    if as_json:
        print_json(
            {"id": saved.id, "messages": [{"role": item.role, "text": item.text} for item in messages]}
        )
    else:
        say("\n\n".join(f"> {item.text}" if item.role == "user" else item.text for item in messages))


def _delete_conversations(root: Path, ids: list[str], as_json: bool) -> None:
    """Look up every id before deleting, so that a wrong one deletes nothing."""
    from agent.conversation.storage import conversation_files, find_conversation
    from agent.undo.commands import erase_requests
    from indexer.sources.registry import SourceRegistry

    files = (
        conversation_files(root) if ids == ["all"] else {find_conversation(root, prefix) for prefix in ids}
    )
    for file in files:
        file.unlink()

    SourceRegistry(root, None).delete_conversation_index()
    erase_requests(root, None if ids == ["all"] else {file.stem for file in files})
    if as_json:
        print_json({"deleted": sorted(file.stem for file in files)})
    else:
        say(f"Deleted {pluralize(len(files), 'conversation')}.")
