"""The repository's earlier conversations, as the chat offers them."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from rich.text import Text

from agent.conversation.history import Conversation
from agent.conversation.storage import conversation_files, find_conversation, load_conversation
from cli.views.chat.terminal import PlainTerminal
from cli.views.markdown import Prose
from cli.views.plain import inert
from cli.views.sent import sent_line
from indexer.common.errors import McError, UsageError
from indexer.common.text import pluralize

_MOST_RECALLED = 20


def recent_conversations(root: Path) -> list[Conversation]:
    """The newest first."""
    conversations = []
    for file in conversation_files(root)[:_MOST_RECALLED]:
        with suppress(McError):
            conversations.append(load_conversation(file))
    return conversations


def earlier_requests(root: Path) -> list[str]:
    """What Up recalls. It comes from saved conversations, so it is masked and goes when they are deleted."""
    said = (item for saved in reversed(recent_conversations(root)) for item in saved.utterances())
    return [item.text for item in said if item.role == "user"]


async def pick_conversation(
    current: Conversation, wanted: str, terminal: PlainTerminal
) -> Conversation | None:
    """`wanted` is a number in the list, words of a title, or the start of an id."""
    others = [saved for saved in recent_conversations(current.root) if saved.id != current.id]
    if not wanted:
        if not others:
            raise UsageError("This repository has no other conversation.")
        for number, saved in enumerate(others, 1):
            when = f"{datetime.fromtimestamp(saved.updated):%b %d %H:%M}"
            facts = f"{saved.id}  {when}  {pluralize(len(saved.requests), 'turn'):<8}  "
            terminal.screen.line(
                Text.assemble((f"{number:>4}  ", "cyan"), (facts, "dim"), inert(saved.title))
            )
        titles = [inert(saved.title) for saved in others]
        wanted = await terminal.ask("Which one? Give a number, or part of its title. Enter cancels.", titles)
    if not wanted:
        return None
    numbered = {str(number): saved for number, saved in enumerate(others, 1)}
    by_id = [saved for saved in others if saved.id.startswith(wanted)]
    by_title = [saved for saved in others if wanted.casefold() in inert(saved.title).casefold()]
    found = numbered.get(wanted) or next(iter(by_id or by_title), None)
    return found or load_conversation(find_conversation(current.root, wanted))


def show_last_turn(conversation: Conversation, terminal: PlainTerminal) -> None:
    console = terminal.screen.out
    turns = pluralize(len(conversation.requests), "turn")
    console.print(Text(inert(f"Continuing after {turns}: {conversation.title}"), "dim"))
    said = conversation.utterances()
    if said and said[-1].role == "assistant":
        console.print(sent_line(conversation.requests[-1]))
        console.print()
        console.print(Prose(said[-1].text))
