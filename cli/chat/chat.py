"""The chat's loop: read a line, and run it as a slash command, a shell command or a turn."""

import asyncio
import inspect
import shlex
from collections.abc import Iterator
from contextlib import aclosing, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from rich.text import Text

from agent import events
from agent.conversation.checklist import latest_checklist
from agent.conversation.inputs import UserPrompt
from agent.models.cost import format_dollars
from agent.tasks import run_in_daemon_thread
from cli.chat.commands import ChatCommands, describe_jobs
from cli.chat.completion import ChatCompleter
from cli.chat.history import earlier_requests, show_last_turn
from cli.chat.model_picker import ModelPicker
from cli.chat.terminal import SHELL_COMMAND, SLASH_COMMAND, PlainTerminal
from cli.invocation import AgentOptions
from cli.render.plain import escape_controls, one_line
from cli.render.turn import TurnView
from cli.turns import confirm_plan, create_agent, offer_to_keep_dev_servers, prompt_from_options
from indexer import __version__
from indexer.client import IndexClient
from indexer.common.errors import McError, UsageError, describe_error

_WELCOME = "Ask or give a task. /help lists commands."
_MAX_MODEL_NAME_WIDTH = 30


class Chat:
    """An agent at a terminal. It is the `Frontend` of the shared slash commands."""

    def __init__(self, root: Path, options: AgentOptions, terminal: PlainTerminal) -> None:
        self._root = root
        self._terminal = terminal
        self._worktree = options.worktree
        self._next_prompt = prompt_from_options(root, options)  # Sent along with the next request.
        self._agent = create_agent(root, options, terminal)
        self._commands = ChatCommands(self._agent, terminal, frontend=self)
        self._side_tasks: list[asyncio.Future[None]] = []  # Such as stopping a job during a turn.
        self._done: events.Done | None = None  # The last event of the latest turn.

    async def run(self) -> None:
        terminal = self._terminal
        self._greet()
        self._update_status()
        history = await run_in_daemon_thread(earlier_requests, self._root)
        terminal.run_immediately = self._run_immediately
        terminal.cycle_mode = self._cycle_mode
        terminal.start_completing(ChatCompleter(self._agent, self._commands, terminal), history)
        await run_in_daemon_thread(IndexClient(self._root).start)  # It indexes while the user types.
        if not self._agent.model_name:
            await terminal.run_cancellable(self.choose_model())
        while not self._commands.should_exit:
            self._update_status()
            await terminal.run_cancellable(self._handle_line(await terminal.next_line()))

    async def finish(self, failure: type[BaseException] | None, *_: object) -> None:
        """Close the agent and say how to resume. This runs after the input line is erased."""
        async with aclosing(self._agent):
            if failure:
                return
            await offer_to_keep_dev_servers(self._agent)
        conversation = self._agent.conversation
        if conversation.messages:
            worktree = f" --worktree {shlex.quote(self._worktree)}" if self._worktree else ""
            self.say(f"To continue: mc chat{worktree} --resume {conversation.id}")

    async def run_turn(self, request: str) -> None:
        """Run one turn, and more if its answer is a plan that the user accepts or comments on."""
        inbox = self._terminal.inbox
        typed = self._terminal.pastes.refold(request)
        prompt: UserPrompt | None = replace(self._next_prompt, question=request, typed=typed)
        while prompt:
            self._next_prompt = UserPrompt("")
            self._done = None
            self._terminal.print()
            try:
                await self._agent.run_turn(prompt, self.turn_emitter(), inbox)
            finally:
                if not (self._done and self._done.stop_reason in ("complete", "no_model")):
                    self._restore_unsent_input(prompt)
            prompt = None if inbox.lines else await confirm_plan(self._agent, self._done, self._terminal)
            self._update_status()

    async def choose_model(self) -> None:
        self._agent.model_name = await ModelPicker(self._terminal, self._agent.settings).pick()
        self.say(_WELCOME if self._agent.model_name else "No model is named yet. /model chooses one.")

    def say(self, text: str) -> None:
        self._terminal.say(text)

    def turn_emitter(self) -> events.Emit:
        view = TurnView(self._root, is_chat=True, bill=self._agent.bill, screen=self._terminal.screen)

        def show(event: events.Event) -> None:
            view.show(event)
            self._commands.results.record(event)
            if isinstance(event, events.Done):
                self._done = event
            unwrapped = event.event if isinstance(event, events.SubagentEvent) else event
            if isinstance(unwrapped, events.Retrieved | events.ToolResult | events.Done):
                self._update_status()

        return show

    @contextmanager
    def review_emitter(self) -> Iterator[events.Emit]:
        from cli.render.review import ReviewView

        view = ReviewView(self._root, bill=self._agent.bill, screen=self._terminal.screen)
        with closing(view):
            yield view.show

    async def _handle_line(self, line: str) -> None:
        with self._printing_errors():
            slash = SLASH_COMMAND.fullmatch(line)
            if slash and (command := self._commands.find(slash["name"])):
                conversation_id = self._agent.conversation.id
                if pending := command.run(slash["rest"] or ""):
                    await pending
                if self._agent.conversation.id != conversation_id:
                    self._next_prompt = replace(self._next_prompt, attached="")
            elif slash and slash["name"][1:].isalpha():
                raise UsageError(f"There is no {slash['name']}. /help lists the commands.")
            elif shell := SHELL_COMMAND.fullmatch(line):
                await self._run_shell_command(shell["command"].strip())
            elif line:
                await self.run_turn(line)

    def _run_immediately(self, line: str) -> bool:
        """Run `line` if it is a slash command that need not wait for the turn. Return whether it was."""
        slash = SLASH_COMMAND.fullmatch(line)
        command = slash and self._commands.find(slash["name"])
        if not (slash and command) or inspect.iscoroutinefunction(command.run):
            return False
        with self._printing_errors():
            if pending := command.run(slash["rest"] or ""):
                self._side_tasks.append(asyncio.ensure_future(pending))
        self._update_status()
        return True

    async def _run_shell_command(self, command: str) -> None:
        view = TurnView(self._root, screen=self._terminal.screen)
        report = await self._agent.run_shell_command(command, view.show)
        attached = f"{self._next_prompt.attached}\n\n{report}".strip()
        self._next_prompt = replace(self._next_prompt, attached=attached)

    def _restore_unsent_input(self, prompt: UserPrompt) -> None:
        """Give queued lines back after a stopped or failed turn, since the user may no longer want them sent."""
        self._terminal.unqueue_all()
        was_sent = self._agent.conversation.requests[-1:] == [self._agent.mask(prompt.question)]
        if not was_sent:
            self._next_prompt = prompt

    @contextmanager
    def _printing_errors(self) -> Iterator[None]:
        try:
            yield
        except (McError, OSError) as error:
            self._terminal.say(f"mc: {describe_error(error)}", "red")

    def _greet(self) -> None:
        model = escape_controls(self._agent.model_name)
        folder = escape_controls(str(self._root).replace(str(Path.home()), "~", 1))
        self._terminal.print(Text.assemble((f"mc {__version__}  ", "bold"), (folder, "cyan"), "  ", model))
        if model:
            self.say(_WELCOME)
        if self._agent.conversation.messages:
            show_last_turn(self._agent.conversation, self._terminal)

    def _update_status(self) -> None:
        fields = list(self._status_fields())
        self._terminal.status = lambda: " · ".join([*fields, *describe_jobs(self._agent.jobs)])
        self._terminal.checklist = latest_checklist(self._agent.conversation)

    def _status_fields(self) -> Iterator[str]:
        """Yield the mode, the model, how full its window is, and the cost."""
        agent = self._agent
        yield "read-only" if agent.read_only else f"{agent.modes.current} mode"
        name = one_line(agent.model_name) or "no model"
        yield name if len(name) <= _MAX_MODEL_NAME_WIDTH else f"…{name[1 - _MAX_MODEL_NAME_WIDTH :]}"
        if agent.settings.effort:
            yield f"{agent.settings.effort} effort"
        if usage := agent.context_usage():
            yield f"{usage.used / usage.size:.0%} of {usage.size / 1000:,.0f}k"
        bill = agent.bill
        if bill.total:
            yield format_dollars(bill.total) + ("+" if bill.is_partial else "")
        elif bill.is_partial:
            yield "price unknown"

    def _cycle_mode(self) -> None:
        self._commands.cycle_mode()
        self._update_status()
