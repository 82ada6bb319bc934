"""The chat's slash commands: the shared ones from `cli.slash_commands`, and those that need a terminal."""

import base64
from collections import defaultdict, deque
from collections.abc import Awaitable
from textwrap import shorten

from rich.console import RenderableType
from rich.text import Text

from agent import events
from agent.agent import Agent
from agent.execution.jobs import Jobs
from agent.execution.sandbox.sandbox import NoSandboxError
from agent.permissions.modes import MODE_DESCRIPTIONS
from cli.chat.history import UndoCommands, pick_conversation, show_last_turn
from cli.chat.live_terminal import KEY_HELP
from cli.chat.terminal import EXIT, PlainTerminal
from cli.render.diffs import DiffView
from cli.render.passages import display_path, format_span
from cli.render.plain import escape_controls, one_line
from cli.render.screen import escaped_text
from cli.render.turn import format_duration
from cli.slash_commands import Frontend, SlashCommand, shared_commands, with_skills
from indexer.common.errors import UsageError
from indexer.passages import render_context

_MAX_RECENT_RESULTS = 30
_MAX_JOB_WIDTH = 24


class RecentResults:
    """The full text of the latest tool results, which the chat shows as one line each until `/open`."""

    def __init__(self, terminal: PlainTerminal) -> None:
        self._terminal = terminal
        self._results: deque[tuple[str, RenderableType]] = deque(maxlen=_MAX_RECENT_RESULTS)
        self._titles: dict[str, str] = {}  # Of the running calls, by id.

    def record(self, event: events.Event, prefix: str = "") -> None:
        match event:
            case events.SubagentEvent(name, inner):
                self.record(inner, f"{name}: ")
            case events.Retrieved(context) if context["passages"]:
                self._results.appendleft((f"{prefix}Context", escaped_text(render_context(context))))
            case events.ToolCalled():
                self._titles[event.id] = f"{prefix}{event.label} {event.subject}".strip()
            case events.ToolResult(changes=changes):
                text = DiffView(changes) if changes else escaped_text(event.text)
                self._results.appendleft((self._titles.pop(event.id, ""), text))

    def show(self, which: str) -> None:
        """Show the list, or one result. Numbers count back from the newest, which is 1."""
        if not self._results:
            raise UsageError("There is no result to open yet.")
        if which == "list":
            for number, (title, _) in reversed(list(enumerate(self._results, 1))):
                self._terminal.print_choice(number, escape_controls(title))
            return
        if (which or "1") not in map(str, range(1, len(self._results) + 1)):
            raise UsageError(f"Give a number from 1 to {len(self._results)}. `/open list` shows them.")
        title, text = self._results[int(which or 1) - 1]
        self._terminal.say(f"▾ {title}", "bold")
        self._terminal.screen.out.print(text, soft_wrap=isinstance(text, Text))


def describe_jobs(jobs: Jobs) -> list[str]:
    """Return the status line's field for the running jobs, if there are any."""
    running = jobs.background()
    if len(running) == 1:
        return [f"job: {shorten(one_line(running[0].command), _MAX_JOB_WIDTH, placeholder='…')}"]
    return [f"{len(running)} jobs"] if running else []


class ChatCommands:
    def __init__(self, agent: Agent, terminal: PlainTerminal, frontend: Frontend) -> None:
        self.should_exit = False
        self.results = RecentResults(terminal)
        self._agent = agent
        self._terminal = terminal
        self._frontend = frontend
        undo = UndoCommands(agent, terminal)
        shared = shared_commands(agent, frontend)
        self._builtin = {  # In the order of the help: the most used first.
            "/diff": SlashCommand("Show what the last turn changed, or all turns", undo.diff, "[all]"),
            "/undo": SlashCommand("Undo the last turn's changes", undo.undo),
            "/review": shared["/review"],
            "/clear": SlashCommand("Start a new conversation", self._clear),
            "/resume": SlashCommand("Continue another conversation", self._resume),
            "/mode": SlashCommand("Show the modes, or switch (Shift-Tab)", self._show_or_set_mode, "[NAME]"),
            "/model": shared["/model"],
            "/effort": shared["/effort"],
            "/context": SlashCommand("Show the code in the model's context", self._show_context),
            "/open": SlashCommand("Show a result in full (Ctrl-O)", self.results.show, "[N|list]"),
            "/copy": SlashCommand("Copy the last answer", self._copy),
            "/jobs": SlashCommand("Show the running jobs, or stop one", self._show_or_stop_jobs, "[stop N]"),
            "/rewind": SlashCommand("Take files or conversation back to a request", undo.rewind),
            "/redo": SlashCommand("Redo what was last undone", undo.redo),
            **shared,
            "/help": SlashCommand("Show this list", self._show_help),
            EXIT: SlashCommand("Leave (or Ctrl-D)", self._exit),
        }

    def all(self) -> dict[str, SlashCommand]:
        return with_skills(self._builtin, self._agent, self._frontend)

    def find(self, name: str) -> SlashCommand | None:
        return self.all().get(EXIT if name == "/quit" else name)

    def cycle_mode(self) -> None:
        if self._agent.read_only:
            return
        modes = self._agent.modes
        if self._terminal.is_busy:
            modes.start_debounce()
        mode = modes.next_after(modes.current)
        try:
            modes.switch(mode)
        except NoSandboxError as error:
            self._terminal.say(f"There is no auto mode here, as it has no sandbox. {error}", "yellow")
            modes.switch(modes.next_after(mode))
            modes.offered.remove(mode)

    def _show_or_set_mode(self, name: str) -> None:
        if self._agent.read_only:
            raise UsageError("This chat is --read-only, so it has no other mode.")
        modes = self._agent.modes
        if name:
            modes.switch(modes.parse(name))
        for mode in [modes.current] if name else modes.offered:
            style = "bold" if mode == modes.current else "dim"
            self._terminal.say(f"  {mode:<6}{MODE_DESCRIPTIONS[mode]}", style)

    def _show_context(self, _: str) -> None:
        by_path: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for span, reason in self._agent.shown_code():
            by_path[display_path(self._agent.root, span)][reason].append(format_span("", span, separator=""))
        for path, by_reason in by_path.items():
            details = "; ".join(f"{', '.join(lines)} {reason}" for reason, lines in by_reason.items())
            self._terminal.print(
                Text.assemble("  ", escaped_text(path, "cyan"), "  ", escaped_text(details, "dim"))
            )
        if usage := self._agent.context_usage():
            self._terminal.say(f"About {usage.used:,} of {usage.size:,} tokens.")
        else:
            self._terminal.say("Nothing has been sent yet.")

    def _show_or_stop_jobs(self, line: str) -> Awaitable[None] | None:
        jobs = {f"stop {job.id}": job for job in self._agent.jobs.background()}
        if line in jobs:
            return jobs[line].stop()
        if line:
            raise UsageError("/jobs lists the running jobs, and `/jobs stop N` stops one of them.")
        for job in jobs.values():
            where = "in the sandbox, port" if job.has_private_network else "port"
            ports = f"{where} {', '.join(map(str, ports))}  " if (ports := job.ports()) else ""
            self._terminal.print_choice(
                job.id, (f"{format_duration(job.age)}  {ports}", "dim"), one_line(job.command)
            )
        if not jobs:
            self._terminal.say("No job is running.")
        return None

    def _copy(self, _: str) -> None:
        import pyperclip

        answers = [text for role, text in self._agent.conversation.utterances() if role == "assistant"]
        if not answers:
            raise UsageError("There is no answer to copy yet.")
        answer = escape_controls(answers[-1])
        try:
            pyperclip.copy(answer)
            self._terminal.say("Copied the last answer.")
        except pyperclip.PyperclipException:  # As over SSH, where only the terminal has a clipboard.
            print(f"\x1b]52;c;{base64.b64encode(answer.encode()).decode()}\a", end="")
            self._terminal.say("Asked the terminal to copy the last answer. Not every terminal does.")

    async def _resume(self, query: str) -> None:
        if conversation := await pick_conversation(self._agent.conversation, query, self._terminal):
            await self._agent.start_over(conversation)
            show_last_turn(conversation, self._terminal)

    async def _clear(self, rest: str) -> None:
        if rest:
            raise UsageError("/clear takes no arguments. Send them as the next line.")
        await self._agent.start_over()
        self._terminal.say("A new conversation. /resume goes back to the last one.")

    def _show_help(self, _: str) -> None:
        for name, command in self.all().items():
            usage = f"{name} {command.usage}"
            row = Text.assemble("  ", (f"{usage:<31}", "cyan"), one_line(command.description))
            self._terminal.screen.print_line(row)
        self._terminal.say(f"\n{KEY_HELP}")

    async def _exit(self, _: str) -> None:
        self.should_exit = True
