"""`mc chat`: a conversation at the terminal."""

import os
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from prompt_toolkit import PromptSession
from rich.console import Console
from rich.text import Text

from agent.agent import Agent
from agent.context.briefing import Prompt
from agent.context.ledger import Ledger
from agent.context.reasons import why_shown
from agent.conversation.storage import conversation_files, load_conversation
from cli.event_loop import run_until_signalled
from cli.terminal.choosing import ModelChooser
from cli.terminal.model_names import ModelNames
from cli.terminal.options import AgentOptions
from cli.terminal.turns import first_prompt, make_agent, offer_to_keep_servers, run_until_interrupted
from cli.terminal.undoing import Undoing
from cli.views.passages import link
from cli.views.plain import inert
from cli.views.prompt import input_line
from cli.views.turn import TurnView
from indexer import __version__
from indexer.api import IndexClient
from indexer.base.errors import McError, UsageError, describe_error
from indexer.base.passages import Pointer
from indexer.base.roots import find_root
from indexer.base.text import count, encodable

_KEYS = (
    "@file pins a file, @file:10-20 some lines, @folder/ an outline, @Name a definition.\n"
    "@shot.png attaches an image.\n"
    "Alt-Enter or Ctrl-J adds a line. Ctrl-C stops a turn."
)
_HOW_TO_BEGIN = "Ask or give a task. /help lists commands."
_RECALLED_CONVERSATIONS = 20


class _Command(NamedTuple):
    meaning: str
    run: Callable[[str], Awaitable[None]]  # Gets the rest of the line.


def hold_chat(options: AgentOptions) -> None:
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError("`mc chat` needs a terminal. In a script, use `mc ask`, with --continue to go on.")
    run_until_signalled(_Chat(find_root(Path.cwd()), options).run())


class _Chat:
    def __init__(self, root: Path, options: AgentOptions) -> None:
        self._root = root
        self._console = Console()
        self._view = TurnView(root, compact=True)
        self._agent: Agent = make_agent(root, options, before_asking=lambda: self._view.pause())
        self._next_prompt = first_prompt(root, options)
        self._model_names = ModelNames(self._agent.session.settings)
        self._undoing = Undoing(root, self._agent)
        self._is_over = False
        self._commands = {
            "/context": _Command("What the model has, and how full its window is", self._show_context),
            "/diff": _Command("What the last turn changed", self._undoing.diff),
            "/undo": _Command("Take the last turn's changes back", self._undoing.undo),
            "/redo": _Command("Put back what was last undone", self._undoing.redo),
            "/rewind": _Command(
                "Go back to an earlier request: files, conversation or both", self._undoing.rewind
            ),
            "/review": _Command("Review the uncommitted change, or since a base: /review BASE", self._review),
            "/model": _Command("Show the model, or switch: /model NAME", self._choose_model),
            "/clear": _Command("Start a new conversation", self._clear),
            "/help": _Command("This list", self._show_help),
            "/exit": _Command("Leave (or Ctrl-D)", self._exit),
        }

    async def run(self) -> None:
        self._greet()
        async with aclosing(self._agent):
            IndexClient(self._root).start()  # It indexes while the user types.
            if not self._agent.model_name:
                await run_until_interrupted(self._offer_models())
            await self._converse()
            await offer_to_keep_servers(self._agent)
        conversation = self._agent.session.conversation
        if conversation.messages:
            self._say(f"To go on: mc chat --resume {conversation.id}")

    async def _converse(self) -> None:
        tree = self._agent.session.workspace.tree
        meanings = {name: command.meaning for name, command in self._commands.items()}
        line = input_line(
            meanings,
            lambda: tree.files,
            lambda typed: self._model_names.for_typed(typed, self._agent.model_name),
            self._earlier_requests(),
        )
        while not self._is_over:
            await run_until_interrupted(self._take_input(line))

    async def _take_input(self, line: PromptSession[str]) -> None:
        """Read one line and act on it. Ctrl-C stops either, and never the chat."""
        self._agent.session.workspace.tree.follow_folders()
        self._console.print()
        try:
            text = await line.prompt_async(default=self._undoing.take_rewound_request())
        except KeyboardInterrupt:
            return
        except EOFError:
            text = "/exit"
        await self._handle(encodable(text).strip())

    async def _handle(self, text: str) -> None:
        try:
            await self._act_on(text)
        except (McError, OSError) as error:
            self._say(f"mc: {describe_error(error)}", "red")

    async def _act_on(self, text: str) -> None:
        word, _, rest = text.partition(" ")
        command = self._commands.get("/exit" if word == "/quit" else word)
        if command:
            await command.run(rest.strip())
        elif word.startswith("/") and word[1:].isalpha():
            self._say(f"There is no {word}. /help lists the commands.", "red")
        elif text:
            await self._take_turn(text)

    async def _take_turn(self, request: str) -> None:
        prompt = replace(self._next_prompt, question=request)
        self._next_prompt = Prompt("")
        self._view = TurnView(self._root, compact=True, bill=self._agent.session.bill)
        self._console.print()
        try:
            await self._agent.run_turn(prompt, self._view.show)
        finally:
            self._view.pause()

    def _greet(self) -> None:
        model = self._agent.model_name
        conversation = self._agent.session.conversation
        place = inert(str(self._root).replace(str(Path.home()), "~", 1))
        self._console.print(
            Text.assemble((f"mc {__version__}", "bold"), "  ", (place, "cyan"), "  ", inert(model))
        )
        if conversation.messages:
            self._say(f"Continuing after {count(len(conversation.requests), 'turn')}: {conversation.title}")
        if model:
            self._say(_HOW_TO_BEGIN)

    async def _offer_models(self) -> None:
        chooser = ModelChooser(self._console, self._agent.session.settings)
        self._agent.model_name = await chooser.choose()
        self._say(_HOW_TO_BEGIN if self._agent.model_name else "No model is named yet. /model chooses one.")
        await self._handle(chooser.unused_answer)

    def _earlier_requests(self) -> list[str]:
        requests = []
        for file in reversed(conversation_files(self._root)[:_RECALLED_CONVERSATIONS]):
            with suppress(McError):
                requests += load_conversation(file).requests
        return requests

    async def _show_context(self, _: str) -> None:
        session = self._agent.session
        connection = self._agent.connection
        for held in Ledger(session.conversation.shown, session.workspace.files.lines).held():
            place = Pointer(path=held.path, start_line=held.start, end_line=held.end, symbol="")
            if held.cell:
                place["cell"] = held.cell
            reason = (inert(why_shown(session.conversation, held)), "dim")
            self._console.print(Text.assemble("  ", link(self._root, place), "  ", reason))
        if connection is None:
            self._say("Nothing has been sent yet.")
            return
        used = connection.window.request_size(session.conversation.messages)
        self._say(f"About {used:,} of {connection.window.size:,} tokens.")

    async def _choose_model(self, name: str) -> None:
        if not (name or self._agent.model_name):
            await self._offer_models()
            return
        connection = await (self._agent.switch_model(name) if name else self._agent.connect())
        model = connection.model
        self._say(f"{model.endpoint.label}, with a window of {model.facts.window:,} tokens.")
        if assumed := model.introduction():
            self._say(assumed, "yellow")

    async def _review(self, base: str) -> None:
        from cli.terminal.review import review_in_chat

        await review_in_chat(self._agent, base)

    async def _clear(self, _: str) -> None:
        await self._agent.start_over()
        self._say("A new conversation. The last one is in `mc history`.")

    async def _show_help(self, _: str) -> None:
        for name, command in self._commands.items():
            self._console.print(Text.assemble("  ", (f"{name:<10}", "cyan"), command.meaning))
        self._say(_KEYS)

    async def _exit(self, _: str) -> None:
        self._is_over = True

    def _say(self, text: str, style: str = "dim") -> None:
        self._console.print(Text(inert(text), style))
