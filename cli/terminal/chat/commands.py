"""The chat's slash commands."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from rich.text import Text

from agent.agent import Agent
from agent.context.reasons import why_shown
from agent.context.shown_lines import ShownLines
from agent.events import Emit
from agent.execution.sandbox.sandbox import NoSandboxError
from agent.permissions.modes import MODE_DESCRIPTIONS
from agent.prompts import DRAFT_INSTRUCTIONS
from cli.terminal.chat.choosing import ModelChooser
from cli.terminal.chat.history import pick_conversation, show_last_turn
from cli.terminal.chat.results import FoldedResults
from cli.terminal.chat.undoing import Undoing
from cli.views.chat.keys import HELP
from cli.views.chat.terminal import EXIT, PlainTerminal
from cli.views.passages import link
from cli.views.plain import inert
from indexer.common.errors import UsageError
from indexer.common.passages import Pointer

HOW_TO_BEGIN = "Ask or give a task. /help lists commands."


class Command(NamedTuple):
    meaning: str
    # It gets the rest of the line. One that is not async changes nothing, and so need not wait for a turn.
    run: Callable[[str], Awaitable[None] | None]


class Commands:
    def __init__(
        self,
        agent: Agent,
        terminal: PlainTerminal,
        results: FoldedResults,
        take_turn: Callable[[str], Awaitable[None]],
        new_view: Callable[[], Emit],
    ) -> None:
        self.is_over = False
        self._agent = agent
        self._root = agent.session.workspace.root
        self._terminal = terminal
        self._console = terminal.screen.out
        self._take_turn = take_turn
        self._new_view = new_view
        undoing = Undoing(self._root, agent, terminal)
        self._own = {
            "/context": Command("What the model has, and how full its window is", self._show_context),
            "/open": Command(
                "The last result in full (Ctrl-O), or: /open N, /open list",
                lambda which: results.show(self._console, which),
            ),
            "/diff": Command("What the last turn changed", undoing.diff),
            "/undo": Command("Take the last turn's changes back", undoing.undo),
            "/redo": Command("Put back what was last undone", undoing.redo),
            "/rewind": Command("Go back to an earlier request: files, conversation or both", undoing.rewind),
            "/review": Command("Review the uncommitted change, or: /review BASE", self._review),
            "/mode": Command("Show the modes (Shift-Tab), or switch: /mode plan", self._choose_mode),
            "/model": Command("Show the model, or switch: /model NAME", self._choose_model),
            "/compact": Command("Summarise the conversation: /compact [what to keep]", self._compact),
            "/resume": Command("Go on with another conversation", self._resume),
            "/clear": Command("Start a new conversation", self._clear),
            "/init": Command("Have the model draft an AGENTS.md", self._init),
            "/help": Command("This list", self._show_help),
            EXIT: Command("Leave (or Ctrl-D)", self._exit),
        }

    @property
    def table(self) -> dict[str, Command]:
        """mc's own commands, then the user's skills."""
        skills = {
            f"/{name}": Command(skill.description, partial(self._run_skill, name))
            for name, skill in self._agent.session.skills.items()
        }
        return self._own | {name: skill for name, skill in skills.items() if name not in self._own}

    def find(self, word: str) -> Command | None:
        return self.table.get(EXIT if word == "/quit" else word)

    def next_mode(self) -> None:
        modes = self._agent.session.modes
        if self._agent.session.toolset.read_only:
            return
        if self._terminal.is_working:
            modes.start_debounce()
        mode = modes.next_after(modes.current)
        try:
            modes.switch(mode)
        except NoSandboxError as error:
            self.say(f"There is no auto mode here, as it has no sandbox. {error}", "yellow")
            modes.switch(modes.next_after(mode))
            modes.offered.remove(mode)

    async def offer_models(self) -> None:
        chooser = ModelChooser(self._terminal, self._agent.session.settings)
        self._agent.model_name = await chooser.choose()
        self.say(HOW_TO_BEGIN if self._agent.model_name else "No model is named yet. /model chooses one.")

    def say(self, text: str, style: str = "dim") -> None:
        self._console.print(Text(inert(text), style))

    def _show_context(self, _: str) -> None:
        session = self._agent.session
        connection = self._agent.connection
        for held in ShownLines(session.conversation.shown, session.workspace.files.lines).held():
            place = Pointer(path=held.path, start_line=held.start, end_line=held.end, symbol="")
            if held.cell:
                place["cell"] = held.cell
            if elsewhere := session.workspace.files.sources.find(held.path):
                place["file"] = str(elsewhere.file)
            reason = (inert(why_shown(session.conversation, held)), "dim")
            self._console.print(Text.assemble("  ", link(self._root, place), "  ", reason))
        if connection is None:
            self.say("Nothing has been sent yet.")
        else:
            self.say(f"About {connection.used_tokens():,} of {connection.window.size:,} tokens.")

    def _choose_mode(self, name: str) -> None:
        modes = self._agent.session.modes
        if self._agent.session.toolset.read_only:
            raise UsageError("This chat is --read-only, so it has no other mode.")
        if name:
            modes.switch(modes.parse(name))
        for mode in [modes.current] if name else modes.offered:
            self.say(f"  {mode:<6}{MODE_DESCRIPTIONS[mode]}", "bold" if mode == modes.current else "dim")

    async def _choose_model(self, name: str) -> None:
        if not (name or self._agent.model_name):
            await self.offer_models()
            return
        model = await (self._agent.switch_model(name) if name else self._agent.connect())
        self.say(f"{model.endpoint.label}, with a window of {model.facts.window:,} tokens.")
        if assumed := model.introduction():
            self.say(assumed, "yellow")

    async def _review(self, base: str) -> None:
        from cli.terminal.review import review_in_chat

        await review_in_chat(self._agent, base, self._terminal.screen)

    async def _compact(self, focus: str) -> None:
        await self._agent.compact(focus, self._new_view())

    async def _resume(self, wanted: str) -> None:
        if conversation := await pick_conversation(self._agent.session.conversation, wanted, self._terminal):
            await self._agent.start_over(conversation)
            show_last_turn(conversation, self._terminal)

    async def _clear(self, rest: str) -> None:
        if rest:
            raise UsageError("/clear takes no words. Send them as the next line.")
        await self._agent.start_over()
        self.say("A new conversation. /resume goes back to the last one.")

    async def _init(self, wishes: str) -> None:
        if not self._agent.model_name:
            raise UsageError("/init needs a model. /model chooses one.")
        await self._take_turn(f"{DRAFT_INSTRUCTIONS}\n{wishes}".strip())

    async def _run_skill(self, name: str, arguments: str) -> None:
        await self._take_turn(f"/{name} {arguments}".strip())

    def _show_help(self, _: str) -> None:
        for name, command in self.table.items():
            self._terminal.screen.line(
                Text.assemble("  ", (f"{name:<10} ", "cyan"), inert(" ".join(command.meaning.split())))
            )
        self.say(f"\n{HELP}")

    async def _exit(self, _: str) -> None:
        self.is_over = True
