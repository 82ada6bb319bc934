"""The chat's `/diff`, `/undo`, `/redo` and `/rewind`. They keep to their own conversation, unless told."""

from itertools import takewhile
from pathlib import Path

from agent.agent import Agent
from agent.conversation.history import request_messages
from agent.undo.commands import list_turns, undo_turns
from agent.undo.records import Direction, TurnRecord
from cli.views.changes import show_last_changes
from cli.views.chat.terminal import PlainTerminal
from cli.views.plain import say
from cli.views.undo import one_line, show_report, take_up
from indexer.common.errors import UsageError
from indexer.common.text import pluralize

_PARTS = ("files", "conversation", "both")


class Undoing:
    def __init__(self, root: Path, agent: Agent, terminal: PlainTerminal) -> None:
        self._terminal = terminal
        self._root = root
        self._agent = agent

    def diff(self, _: str) -> None:
        has_own = any(self._is_own(listed.turn) for listed in list_turns(self._root))
        show_last_changes(self._root, wanted=self._is_own if has_own else lambda turn: True)

    async def undo(self, _: str) -> None:
        await self._take_up(Direction.UNDO)

    async def redo(self, _: str) -> None:
        await self._take_up(Direction.REDO)

    async def rewind(self, line: str) -> None:
        """`line` may answer either question in advance, as in `/rewind 2 files`."""
        requests = request_messages(self._agent.session.conversation)
        if not requests:
            raise UsageError("This conversation has no request to go back to.")
        number, _, part = line.partition(" ")
        if not number:
            for position, message in enumerate(requests, 1):
                say(f"{position:>3}  {one_line(message.request or '')}")
            number = await self._terminal.ask("Go back to before which request? Enter cancels.")
        if not number:
            return
        if number not in map(str, range(1, len(requests) + 1)):
            raise UsageError(f"Give a request's number, from 1 to {len(requests)}. /rewind lists them.")
        part = part.strip() or await self._terminal.ask(
            "Take back the (f)iles, the (c)onversation or (b)oth?"
        )
        if not part:
            return
        chosen = next((name for name in _PARTS if name.startswith(part.lower())), None)
        if chosen is None:
            raise UsageError(f"Say files, conversation or both, as in `/rewind {number} both`.")
        request = requests[int(number) - 1]
        if chosen != "conversation":
            self._rewind_files(since=request.created)
        if chosen != "files":
            kept = await self._agent.rewind(int(number) - 1, on_wait=lambda: say("Waiting for another mc."))
            say(f"The conversation is back before request {number}. `mc history {kept}` has all of it.")
            self._terminal.offer_draft(request.request or "")

    def _rewind_files(self, since: float) -> None:
        later = [listed.turn for listed in list_turns(self._root) if listed.turn.began >= since]
        own = [turn for turn in later if self._is_own(turn)]
        if not own:
            say("No turn of this conversation is left to undo from there on.")
        for report in undo_turns(self._root, wanted=own.__contains__):
            show_report(report, Direction.UNDO)
        _tell_of_others(len(later) - len(own))

    async def _take_up(self, direction: Direction) -> None:
        turns = [listed.turn for listed in list_turns(self._root, direction)]
        others = list(takewhile(lambda turn: not self._is_own(turn), turns))
        if others and others == turns:
            say(
                f"This conversation has nothing to {direction}. Another one has: {one_line(turns[0].request)}"
            )
            if (await self._terminal.ask(f"{direction.title()} that? [y/N]")).lower() in ("y", "yes"):
                take_up(self._root, direction, wanted=lambda turn: turn.id == turns[0].id)
            return
        take_up(self._root, direction, wanted=self._is_own)
        if direction is Direction.UNDO:
            _tell_of_others(len(others))

    def _is_own(self, turn: TurnRecord) -> bool:
        return turn.conversation == self._agent.session.conversation.id


def _tell_of_others(number: int) -> None:
    if number:
        say(f"Not undone: {pluralize(number, 'later turn')} of other conversations. See `mc undo --list`.")
