"""`/undo` and `/redo` in an editor. They touch only the turns of their own conversation."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agent.agent import Agent
from agent.permissions.policy import Question
from agent.tasks import run_in_daemon_thread, run_to_completion
from agent.undo.commands import doubtful_paths, list_turns, redo_last_turn, undo_last_turn
from agent.undo.records import Direction, TurnRecord
from agent.undo.revert import RevertReport
from cli.render.undo import undo_report_lines
from cli.slash_commands import SlashCommand
from indexer.common.errors import McError
from indexer.common.text import replace_surrogates

_REVERT = "Revert them too"


def undo_commands(agent: Agent, say: Callable[[str], None]) -> dict[str, SlashCommand]:
    def is_own(turn: TurnRecord) -> bool:
        return turn.conversation == agent.conversation.id

    def report(outcome: RevertReport | None, direction: Direction) -> None:
        nothing = [f"This conversation has nothing to {direction}."]
        say("\n".join(undo_report_lines(outcome, direction) if outcome else nothing))

    async def undo(_: str) -> None:
        keep = await run_in_daemon_thread(doubtful_paths, agent.root, is_own)
        ask = agent.session.policy.ask_question
        if keep and ask and await ask(_doubtful_question(keep)) == _REVERT:
            keep = []
        report(await run_to_completion(lambda: undo_last_turn(agent.root, is_own, keep)), Direction.UNDO)

    async def redo(_: str) -> None:
        report(await run_to_completion(lambda: redo_last_turn(agent.root, is_own)), Direction.REDO)

    return {
        "/undo": SlashCommand("Undo the last turn that changed files", undo),
        "/redo": SlashCommand("Redo the turn that was last undone", redo),
    }


def undo_status(agent: Agent) -> dict[str, Any] | None:
    """Return the request and the files of the turn that `/undo` would revert."""
    with suppress(McError, OSError):  # `/undo` itself reports a damaged journal.
        for turn, paths in list_turns(agent.root):
            if turn.conversation == agent.conversation.id:
                return {"request": turn.request, "files": list(map(replace_surrogates, paths))}
    return None


def _doubtful_question(paths: list[str]) -> Question:
    text = f"You may have saved these yourself while a command ran: {', '.join(paths)}"
    return Question(replace_surrogates(text), ("Keep them", _REVERT))
