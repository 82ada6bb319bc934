"""Going back in the chat: earlier conversations and requests, and undoing their changes."""

from datetime import datetime
from itertools import takewhile
from pathlib import Path

from agent.agent import Agent
from agent.conversation.history import Conversation, request_messages
from agent.conversation.storage import find_conversation, load_conversation, recent_conversations
from agent.undo.commands import TurnFilter, list_turns, undo_turns
from agent.undo.records import Direction, TurnRecord
from cli.chat.terminal import PlainTerminal
from cli.render.diffs import show_last_changes
from cli.render.markdown import MarkdownText
from cli.render.plain import escape_controls, is_yes, say
from cli.render.screen import user_message
from cli.render.undo import (
    DOUBTFUL_QUESTION,
    paths_to_keep,
    shorten_request,
    show_doubtful_paths,
    show_undo_report,
    undo_or_redo,
)
from indexer.common.errors import UsageError
from indexer.common.text import pluralize

_REWIND_TARGETS = ("files", "conversation", "both")


def earlier_requests(root: Path) -> list[str]:
    """Return the input history. It comes from saved conversations, so it is masked and is deleted with them."""
    messages = (item for saved in reversed(recent_conversations(root)) for item in saved.utterances())
    return [item.text for item in messages if item.role == "user"]


async def pick_conversation(
    current: Conversation, query: str, terminal: PlainTerminal
) -> Conversation | None:
    """Find a conversation by its number in the list, words of its title, or the start of its id."""
    others = [saved for saved in recent_conversations(current.root) if saved.id != current.id]
    if not query:
        if not others:
            raise UsageError("This repository has no other conversation.")
        for number, saved in enumerate(others, 1):
            when = f"{datetime.fromtimestamp(saved.updated):%b %d %H:%M}"
            details = f"{saved.id}  {when}  {pluralize(len(saved.requests), 'turn'):<8}  "
            terminal.print_choice(number, (details, "dim"), escape_controls(saved.title))
        titles = [escape_controls(saved.title) for saved in others]
        query = await terminal.ask("Which one? Give a number, or part of its title. Enter cancels.", titles)
    if not query:
        return None
    numbered = {str(number): saved for number, saved in enumerate(others, 1)}
    by_id = [saved for saved in others if saved.id.startswith(query)]
    by_title = [saved for saved in others if query.casefold() in escape_controls(saved.title).casefold()]
    found = numbered.get(query) or next(iter(by_id or by_title), None)
    return found or load_conversation(find_conversation(current.root, query))


def show_last_turn(conversation: Conversation, terminal: PlainTerminal) -> None:
    terminal.say(f"Continuing after {pluralize(len(conversation.requests), 'turn')}: {conversation.title}")
    messages = conversation.utterances()
    if messages and messages[-1].role == "assistant":
        terminal.print(user_message(conversation.requests[-1]))
        terminal.print()
        terminal.print(MarkdownText(messages[-1].text))


class UndoCommands:
    """`/diff`, `/undo`, `/redo` and `/rewind`. They ask before they touch another conversation's turns."""

    def __init__(self, agent: Agent, terminal: PlainTerminal) -> None:
        self._terminal = terminal
        self._root = agent.root
        self._agent = agent

    def diff(self, scope: str) -> None:
        if scope not in ("", "all", "--all"):
            raise UsageError("/diff shows the last turn's changes, and `/diff all` the conversation's.")
        has_own = any(self._is_from_this_chat(listed.turn) for listed in list_turns(self._root))
        wanted = self._is_from_this_chat if has_own else lambda turn: True
        show_last_changes(self._root, wanted=wanted, all_turns=bool(scope))

    async def undo(self, _: str) -> None:
        await self._undo_or_redo(Direction.UNDO)

    async def redo(self, _: str) -> None:
        await self._undo_or_redo(Direction.REDO)

    async def rewind(self, line: str) -> None:
        """Go back to before a request. `line` may answer the questions in advance, as in `/rewind 2 files`."""
        requests = request_messages(self._agent.conversation)
        if not requests:
            raise UsageError("This conversation has no request to go back to.")
        number, _, answer = line.partition(" ")
        if not number:
            for position, message in enumerate(requests, 1):
                say(f"{position:>3}  {shorten_request(message.request or '')}")
            number = await self._terminal.ask("Go back to before which request? Enter cancels.")
        if not number:
            return
        if number not in map(str, range(1, len(requests) + 1)):
            raise UsageError(f"Give a request's number, from 1 to {len(requests)}. /rewind lists them.")
        answer = answer.strip() or await self._terminal.ask(
            "Rewind the (f)iles, the (c)onversation or (b)oth?"
        )
        if not answer:
            return
        target = next((name for name in _REWIND_TARGETS if name.startswith(answer.lower())), None)
        if target is None:
            raise UsageError(f"Say files, conversation or both, as in `/rewind {number} both`.")
        request = requests[int(number) - 1]
        if target != "conversation":
            await self._rewind_files(since=request.created)
        if target != "files":
            backup_id = await self._agent.rewind(
                int(number) - 1, on_wait=lambda: say("Waiting for another mc.")
            )
            say(f"The conversation is back before request {number}. `mc history {backup_id}` has all of it.")
            self._terminal.prepend_to_draft(request.request or "")

    async def _rewind_files(self, since: float) -> None:
        later = [listed.turn for listed in list_turns(self._root) if listed.turn.began >= since]
        own = [turn for turn in later if self._is_from_this_chat(turn)]
        if not own:
            say("This conversation has nothing to undo after that request.")
        keep = await self._ask_what_to_keep(own.__contains__, all_turns=True)
        for report in undo_turns(self._root, own.__contains__, keep):
            show_undo_report(report, Direction.UNDO)
        _report_skipped_turns(len(later) - len(own))

    async def _undo_or_redo(self, direction: Direction) -> None:
        turns = [listed.turn for listed in list_turns(self._root, direction)]
        others = list(takewhile(lambda turn: not self._is_from_this_chat(turn), turns))
        if others and others == turns:
            say(
                f"This conversation has nothing to {direction}. Another one has: {shorten_request(turns[0].request)}"
            )
            if is_yes(await self._terminal.ask(f"{direction.title()} that? [y/N]")):
                await self._revert(direction, lambda turn: turn.id == turns[0].id)
            return
        await self._revert(direction, self._is_from_this_chat)
        if direction is Direction.UNDO:
            _report_skipped_turns(len(others))

    async def _revert(self, direction: Direction, wanted: TurnFilter) -> None:
        keep = await self._ask_what_to_keep(wanted) if direction is Direction.UNDO else []
        undo_or_redo(self._root, direction, wanted=wanted, keep=keep)

    async def _ask_what_to_keep(self, wanted: TurnFilter, all_turns: bool = False) -> list[str]:
        paths = show_doubtful_paths(self._root, wanted, all_turns)
        return paths and paths_to_keep(paths, await self._terminal.ask(DOUBTFUL_QUESTION))

    def _is_from_this_chat(self, turn: TurnRecord) -> bool:
        return turn.conversation == self._agent.conversation.id


def _report_skipped_turns(number: int) -> None:
    if number:
        say(f"Not undone: {pluralize(number, 'later turn')} of other conversations. See `mc undo --list`.")
