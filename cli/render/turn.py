"""One turn's events on screen: the answer on standard output, and everything else on standard error."""

import math
import time
from collections.abc import Iterator
from pathlib import Path

from rich.console import RenderableType
from rich.spinner import Spinner
from rich.text import Text

from agent import events
from agent.models.cost import Bill, format_dollars
from cli.render.passages import file_link, show_context
from cli.render.progress import ProgressView
from cli.render.reply import PipedReplyView, ReplyView
from cli.render.screen import Screen, checklist_lines, escaped_text, has_unfinished_steps, user_message
from cli.render.tool_calls import SubagentsView, ToolCallView
from indexer.common.text import pluralize
from indexer.protocol import BuildProgress


class TurnView:
    def __init__(
        self, root: Path, is_chat: bool = False, bill: Bill | None = None, screen: Screen | None = None
    ) -> None:
        """The chat's view shows less of a command's output, and adds the total of its `bill`."""
        self.done: events.Done | None = None  # How the latest turn ended.
        self._bill = bill
        self._root = root
        self._is_chat = is_chat
        self._screen = screen or Screen()
        self._progress = ProgressView()
        self._reply = (ReplyView if self._screen.out.is_terminal else PipedReplyView)(self._screen)
        self._spinner = _WaitSpinner()
        self._is_reasoning = False
        self._call: ToolCallView | None = None
        self._subagents: SubagentsView | None = None  # Until the result of the call that started them.
        self._has_context = False

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.SubagentEvent):
            self._show_subagent_event(event)
            return
        if self._subagents and isinstance(event, events.Notice):
            self._subagents.show_lead_notice(event.message)
            return
        self._subagents = None
        if isinstance(event, events.IndexProgress):
            self._show_progress(event.progress)
            return
        if isinstance(event, events.ToolApproved):
            if self._call:
                self._call.draw()
            return
        self._progress.close()
        if isinstance(event, events.Reasoning):
            if not self._is_reasoning:
                self._reply.end(event)
                self._is_reasoning = True
                self._screen.set_live(self._spinner)
            return
        if type(event) is not events.Notice:  # A plain notice can arrive while the model thinks.
            self._end_reasoning()
        if isinstance(event, events.Text):
            self._reply.add(event.text)
            return
        self._reply.end(event)
        self._print(event)
        if type(event) is not events.Notice:
            self._spinner = _WaitSpinner(delay=event.wait if isinstance(event, events.Retry) else 0)
        if self._call:
            self._call.draw()
        elif not isinstance(event, events.Failure | events.Done):
            self._screen.set_live(self._spinner)

    def clear_live(self) -> None:
        """Erase the live region, so that something else can use the screen."""
        self._progress.close()
        self._screen.clear_live()

    def _show_subagent_event(self, event: events.SubagentEvent) -> None:
        if self._subagents is None:
            self._subagents = SubagentsView(self._screen)
            if self._call:
                self._call.print_title()
        self._subagents.show(event.agent, event.event)

    def _end_reasoning(self) -> None:
        if self._is_reasoning:
            self._is_reasoning = False
            duration = format_duration(max(self._spinner.seconds, 1))
            self._screen.print_line(Text(f"● Thought for {duration}", "dim"))

    def _print(self, event: events.Event) -> None:
        match event:
            case events.Retrieved():
                self._print_context(event)
            case events.ToolCalled():
                self._call = ToolCallView(self._screen, event, self._is_chat)
            case events.ToolOutput() if self._call:
                self._call.add_output(event.text)
            case events.ToolResult() if self._call:
                self._call.end(event)
                self._call = None
            # The chat shows an unfinished checklist above its input line instead.
            case events.ChecklistUpdated(steps) if not (self._is_chat and has_unfinished_steps(steps)):
                for line in checklist_lines(steps):
                    self._screen.print_line(line)
            case events.Steered():
                self._screen.out.print(user_message(event.text))
            case events.Notice():
                self._screen.print_paragraph(escaped_text(event.message, "yellow"))
            case events.Failure():
                self._stop_drawing()
                self._screen.print_paragraph(escaped_text(f"mc: {event.message}", "red"))
            case events.Done():
                self.done = event
                self._stop_drawing()
                for line in self._footer(event):
                    self._screen.err.print(line)

    def _show_progress(self, progress: BuildProgress) -> None:
        if self._has_context:  # A call's spinner shows that mc is waiting.
            return
        if self._screen.allows_progress_bars:
            self._screen.clear_live()
            self._progress(progress)
        else:
            from cli.render.progress_bars import progress_line

            self._screen.set_live(Text(progress_line(progress), "dim"))

    def _print_context(self, event: events.Retrieved) -> None:
        self._has_context = True
        passages = event.context["passages"]
        if event.is_answer:
            self.clear_live()
            show_context(self._root, event.context)
            return
        if event.terms:
            self._print_step("Searched", event.terms)
        if files := {passage["path"] for passage in passages}:
            size = f"{pluralize(len(passages), 'passage')} from {pluralize(len(files), 'file')}"
            self._print_step("Context", size)

    def _print_step(self, label: str, detail: str) -> None:
        self._screen.print_line(
            Text.assemble(("● ", "dim"), (f"{label} ", "bold"), escaped_text(detail, "dim"))
        )

    def _stop_drawing(self) -> None:
        self._call = None
        self.clear_live()

    def _footer(self, done: events.Done) -> Iterator[Text]:
        """Yield the lines under an answer: its sources, what it changed and what it cost."""
        if done.stop_reason == "cancelled":
            yield Text("Stopped. The conversation is kept." if done.conversation else "Stopped.", "yellow")
        if sources := [file_link(self._root, cited) for cited in done.citations if cited["verified"]]:
            yield Text.assemble(("Sources  ", "dim"), Text(", ", "dim").join(sources))
        if unverified := [citation for citation in done.citations if not citation["verified"]]:
            links = Text(", ").join(file_link(self._root, citation, "red") for citation in unverified)
            reason = (" (not shown to the model, or changed since)", "dim")
            yield Text.assemble(("Unverified  ", "bold red"), links, reason)
        if done.changed:
            hint = "/diff, /undo" if self._is_chat else "mc diff, mc undo"
            yield Text(f"Changed  {pluralize(len(done.changed), 'file')} ({hint})", "dim")
        if done.usage.input_tokens or done.usage.cost or done.stop_reason == "complete":
            yield Text(
                f"Tokens   {_format_tokens(done.usage)}, {_format_cost(done.usage, self._bill)}", "dim"
            )


class _WaitSpinner:
    """Shows how long the model has been thinking, or how long it is until a retry."""

    def __init__(self, delay: float = 0) -> None:
        self._starts_at = time.monotonic() + delay
        self._spinner = Spinner("dots")

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._starts_at

    def __rich__(self) -> RenderableType:
        seconds = self.seconds
        if seconds < 0:
            text = f"Trying again in {format_duration(math.ceil(-seconds))}"
        else:
            text = f"Thinking {format_duration(seconds)}" if seconds >= 1 else "Thinking"
        self._spinner.update(text=Text(text, "dim"))
        return self._spinner


def format_duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def _format_tokens(usage: events.Usage) -> str:
    if not usage.input_tokens:
        return "not counted by the server"
    read, _ = usage.cache_shares()
    cached = f" ({read / usage.input_tokens:.0%} cached)" if read else ""
    return f"{usage.input_tokens:,} in{cached}, {usage.output_tokens:,} out"


def _format_cost(usage: events.Usage, bill: Bill | None) -> str:
    cost = "price unknown" if usage.cost is None else format_dollars(usage.cost)
    if usage.is_estimate:
        cost = f"about {cost}"
    if bill and bill.total:
        cost += f" ({'at least ' if bill.is_partial else ''}{format_dollars(bill.total)} in total)"
    return cost
