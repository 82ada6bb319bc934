"""`mc diff`, `mc undo`, `mc redo` and `mc history`."""

from pathlib import Path
from typing import Annotated

import typer

from cli.parsing.completion import complete_conversation
from cli.parsing.parameters import Json
from cli.views.plain import print_json, say
from indexer.api import open_sources
from indexer.common.roots import find_root
from indexer.common.text import pluralize


def diff(as_json: Json = False) -> None:
    """Show what the last turn changed.

    Examples:
      mc diff
      mc diff > turn.patch
    """
    from cli.views.changes import show_last_changes

    show_last_changes(find_root(Path.cwd()), as_json)


def undo(
    only_list: Annotated[
        bool, typer.Option("--list", help="Only list the turns that can be undone.")
    ] = False,
    as_json: Json = False,
) -> int:
    """Take back the last turn that changed files.

    Your own later edits stay. Run it again to go back one more turn.

    Examples:
      mc undo
      mc undo --list
    """
    from agent.undo.records import Direction
    from cli.views.undo import show_turns, take_up

    root = find_root(Path.cwd())
    if only_list:
        show_turns(root, as_json)
        return 0
    return take_up(root, Direction.UNDO, as_json)


def redo(as_json: Json = False) -> int:
    """Put back the turn that was last undone.

    Examples:
      mc redo
    """
    from agent.undo.records import Direction
    from cli.views.undo import take_up

    return take_up(find_root(Path.cwd()), Direction.REDO, as_json)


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
    as_json: Json = False,
) -> None:
    """List, show or delete this repository's conversations.

    Examples:
      mc history
      mc history 3f2a
      mc history --delete 3f2a 91bc
    """
    from agent.conversation.storage import find_conversation
    from cli.views.conversations import list_conversations, show_conversation

    root = find_root(Path.cwd())
    if delete:
        _delete_conversations(root, delete, as_json)
    elif conversation:
        show_conversation(find_conversation(root, conversation), as_json)
    else:
        list_conversations(root, as_json)


def _delete_conversations(root: Path, ids: list[str], as_json: bool) -> None:
    """Every id is looked up first, so that a wrong one deletes nothing."""
    from agent.conversation.storage import conversation_files, find_conversation

    every = ids == ["all"]
    files = conversation_files(root) if every else {find_conversation(root, start) for start in ids}
    for file in files:
        file.unlink()
    open_sources(root, None).forget_conversations()
    if as_json:
        print_json({"deleted": sorted(file.stem for file in files)})
    else:
        say(f"Deleted {pluralize(len(files), 'conversation')}.")
