"""The chat's loop: take a line, and run it as a command or as a turn."""

import asyncio
import inspect
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from rich.text import Text

from agent import events
from agent.conversation.checklist import latest_checklist
from agent.conversation.inputs import UserPrompt
from agent.index import AsyncIndex
from agent.tasks import run_in_daemon_thread
from agent.user_command import run_user_command
from cli.terminal.chat.commands import HOW_TO_BEGIN, Commands
from cli.terminal.chat.history import earlier_requests, show_last_turn
from cli.terminal.chat.model_names import ModelNames
from cli.terminal.chat.results import FoldedResults
from cli.terminal.chat.status import status_line
from cli.terminal.chat.syntax import COMMAND, SHELL
from cli.terminal.options import AgentOptions
from cli.terminal.planning import is_plan, request_after_plan
from cli.terminal.turns import first_prompt, make_agent, offer_to_keep_servers
from cli.views.approval import ask_approval
from cli.views.chat.completion import ChatCompleter
from cli.views.chat.terminal import Hooks, PlainTerminal
from cli.views.plain import inert
from cli.views.turn import TurnView
from indexer import __version__
from indexer.api import CompleteName, IndexClient
from indexer.common.errors import McError, UsageError, describe_error

_SYMBOL_PATIENCE = 0.5  # Seconds. While the index is being built, `@` offers files alone.


class Chat:
    def __init__(self, root: Path, options: AgentOptions, terminal: PlainTerminal) -> None:
        self._root = root
        self._terminal = terminal
        self._inbox = terminal.inbox
        self._next_prompt = first_prompt(root, options)  # What goes along with the next request.
        self._agent = make_agent(root, options, partial(ask_approval, terminal))
        self._results = FoldedResults()
        self._commands = Commands(self._agent, self._terminal, self._results, self._take_turn, self._new_view)
        self._done: events.Done | None = None

    async def run(self) -> None:
        terminal = self._terminal
        self._greet()
        self._refresh()
        terminal.equip(self._hooks(), await run_in_daemon_thread(partial(earlier_requests, self._root)))
        await run_in_daemon_thread(IndexClient(self._root).start)  # It indexes while the user types.
        if not self._agent.model_name:
            await terminal.work(self._commands.offer_models())
        while not self._commands.is_over:
            self._refresh()
            await terminal.work(self._handle(await terminal.next_line()))

    async def end(self, failure: type[BaseException] | None, *_: object) -> None:
        """Once the input line has gone."""
        async with aclosing(self._agent):
            if failure:
                return
            await offer_to_keep_servers(self._agent)
        conversation = self._agent.session.conversation
        if conversation.messages:
            self._commands.say(f"To go on: mc chat --resume {conversation.id}")

    async def _handle(self, line: str) -> None:
        with self._saying_errors():
            named = COMMAND.fullmatch(line)
            if named and (command := self._commands.find(named["word"])):
                conversation = self._agent.session.conversation.id
                await (command.run(named["rest"] or "") or asyncio.sleep(0))
                if self._agent.session.conversation.id != conversation:
                    self._next_prompt = replace(self._next_prompt, attached="")
            elif named and named["word"][1:].isalpha():
                raise UsageError(f"There is no {named['word']}. /help lists the commands.")
            elif shell := SHELL.fullmatch(line):
                await self._run_shell(shell["command"].strip())
            elif line:
                await self._take_turn(line)

    def _run_at_once(self, line: str) -> bool:
        named = COMMAND.fullmatch(line)
        command = named and self._commands.find(named["word"])
        if not (named and command) or inspect.iscoroutinefunction(command.run):
            return False
        with self._saying_errors():
            command.run(named["rest"] or "")
        self._refresh()
        return True

    async def _take_turn(self, request: str) -> None:
        """A turn, and those that follow from what the user makes of a plan."""
        while request:
            prompt = replace(self._next_prompt, question=request)
            self._next_prompt = UserPrompt("")
            self._done = None
            self._terminal.screen.out.print()
            try:
                await self._agent.run_turn(prompt, self._new_view(), self._inbox)
            finally:
                self._give_back_unsent(prompt)
            if self._inbox.lines or not (self._done and is_plan(self._agent.session, self._done)):
                return
            request = await request_after_plan(self._agent.session, self._done.answer, self._terminal)
            self._refresh()

    def _give_back_unsent(self, prompt: UserPrompt) -> None:
        """After a turn that was stopped or failed, what was queued may no longer be wanted, so it is not sent."""
        if self._done and self._done.stop_reason in ("complete", "no_model"):
            return
        self._terminal.give_back_queued()
        mask = self._agent.session.workspace.secrets.mask
        if self._agent.session.conversation.requests[-1:] != [mask(prompt.question)]:  # It never began.
            self._next_prompt = prompt

    async def _run_shell(self, command: str) -> None:
        view = TurnView(self._root, screen=self._terminal.screen)
        report = await run_user_command(self._agent.session, command, view.show)
        self._next_prompt = replace(
            self._next_prompt, attached=f"{self._next_prompt.attached}\n\n{report}".strip()
        )

    def _new_view(self) -> events.Emit:
        view = TurnView(self._root, compact=True, bill=self._agent.session.bill, screen=self._terminal.screen)

        def show(event: events.Event) -> None:
            view.show(event)
            self._results.note(event)
            if isinstance(event, events.Done):
                self._done = event
            happening = event.event if isinstance(event, events.SubagentEvent) else event
            if isinstance(happening, events.Retrieved | events.ToolResult | events.Done):
                self._refresh()

        return show

    def _refresh(self) -> None:
        self._terminal.status = status_line(self._agent)
        self._terminal.checklist = latest_checklist(self._agent.session.conversation)

    def _next_mode(self) -> None:
        self._commands.next_mode()
        self._refresh()

    @contextmanager
    def _saying_errors(self) -> Iterator[None]:
        try:
            yield
        except (McError, OSError) as error:
            self._commands.say(f"mc: {describe_error(error)}", "red")

    def _hooks(self) -> Hooks:
        model_names = ModelNames(self._agent.session.settings)
        completer = ChatCompleter(
            commands=lambda: {name: command.meaning for name, command in self._commands.table.items()},
            files=self._files,
            symbols=self._symbols,
            models=lambda typed: model_names.for_typed(typed, self._agent.model_name),
        )
        return Hooks(completer, self._run_at_once, self._next_mode)

    def _files(self) -> list[str]:
        tree = self._agent.session.workspace.tree
        if not self._terminal.is_working:  # A turn follows them itself, in another thread.
            tree.refresh()
        return list(tree.files)

    async def _symbols(self, typed: str) -> list[str]:
        try:
            async with asyncio.timeout(_SYMBOL_PATIENCE):
                return await AsyncIndex(IndexClient(self._root)).ask(CompleteName(typed))
        except (McError, OSError):
            return []

    def _greet(self) -> None:
        model = self._agent.model_name
        conversation = self._agent.session.conversation
        place = inert(str(self._root).replace(str(Path.home()), "~", 1))
        self._terminal.screen.out.print(
            Text.assemble((f"mc {__version__}", "bold"), "  ", (place, "cyan"), "  ", inert(model))
        )
        if model:
            self._commands.say(HOW_TO_BEGIN)
        if conversation.messages:
            show_last_turn(conversation, self._terminal)
