"""One turn's events on screen: the answer on standard output, all else on standard error."""

from pathlib import Path

from rich.text import Text

from agent import events
from agent.models.spending import Bill
from cli.views.call import CallView
from cli.views.checklist import checklist_lines, is_open
from cli.views.footer import footer
from cli.views.helpers import HelpersView
from cli.views.passages import show_context
from cli.views.plain import inert
from cli.views.progress import ProgressView
from cli.views.reply import ReplyView
from cli.views.screen import Screen
from cli.views.sent import sent_line
from cli.views.waiting import Waiting, duration
from indexer.api import Progress
from indexer.common.text import pluralize


class TurnView:
    def __init__(
        self, root: Path, compact: bool = False, bill: Bill | None = None, screen: Screen | None = None
    ) -> None:
        """A view of one turn. A chat's is `compact`, with less of a command's output, and shows the whole `bill`."""
        self._bill = bill
        self._root = root
        self._compact = compact
        self._screen = screen or Screen()
        self._progress = ProgressView()
        self._reply = ReplyView(self._screen)
        self._waiting = Waiting()
        self._is_reasoning = False
        self._call: CallView | None = None
        self._helpers: HelpersView | None = None  # Until the result of the call that started them.
        self._retrieved_files: list[str] | None = None

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.SubagentEvent):
            self._show_helper(event)
            return
        if self._helpers and isinstance(event, events.Notice):
            self._helpers.note(event.message)
            return
        self._helpers = None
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
                self._reply.end()
                self._is_reasoning = True
                self._screen.draw(self._waiting)
            return
        if type(event) is not events.Notice:  # That of a long silence comes while the model thinks.
            self._end_reasoning()
        if isinstance(event, events.Text):
            self._reply.add(event.text)
            return
        self._reply.end()
        self._print(event)
        if type(event) is not events.Notice:
            self._waiting = Waiting(pause=event.wait if isinstance(event, events.Retry) else 0)
        if self._call:
            self._call.draw()
        elif not isinstance(event, events.Failure | events.Done):
            self._screen.draw(self._waiting)

    def pause(self) -> None:
        """Clear what is being redrawn, so that something else can use the screen."""
        self._progress.close()
        self._screen.clear()

    def _show_helper(self, event: events.SubagentEvent) -> None:
        if self._helpers is None:
            self._helpers = HelpersView(self._screen)
            if self._call:
                self._call.begin()
        self._helpers.show(event.agent, event.event)

    def _end_reasoning(self) -> None:
        if self._is_reasoning:
            self._is_reasoning = False
            self._screen.line(Text(f"● Thought for {duration(max(self._waiting.seconds, 1))}", "dim"))

    def _print(self, event: events.Event) -> None:
        match event:
            case events.Retrieved():
                self._print_context(event)
            case events.ToolCalled():
                self._call = CallView(self._screen, event, self._compact)
            case events.ToolOutput() if self._call:
                self._call.add_output(event.text)
            case events.ToolResult() if self._call:
                self._call.end(event)
                self._call = None
            case events.Plan(steps) if not self._compact or not is_open(
                steps
            ):  # A chat keeps an open one in view.
                for line in checklist_lines(event.steps):
                    self._screen.line(line)
            case events.Steered():
                self._screen.out.print(sent_line(event.text))
            case events.Notice():
                self._screen.paragraph(Text(inert(event.message), "yellow"))
            case events.Failure():
                self._stop_drawing()
                self._screen.paragraph(Text(inert(f"mc: {event.message}"), "red"))
            case events.Done():
                self._stop_drawing()
                how_to_review = "/diff, /undo" if self._compact else "mc diff, mc undo"
                for line in footer(self._root, event, self._retrieved_files or [], how_to_review, self._bill):
                    self._screen.err.print(line)

    def _show_progress(self, progress: Progress) -> None:
        if self._retrieved_files is not None:  # A call's spinner shows that mc is waiting.
            return
        if self._screen.has_bars:
            self._screen.clear()
            self._progress(progress)
        else:
            from cli.views.bars import progress_line

            self._screen.draw(Text(progress_line(progress), "dim"))

    def _print_context(self, event: events.Retrieved) -> None:
        passages = event.context["passages"]
        self._retrieved_files = list(dict.fromkeys(passage["path"] for passage in passages))
        if event.is_answer:
            self.pause()
            show_context(self._root, event.context)
            return
        size = f"{pluralize(len(passages), 'passage')} from {pluralize(len(self._retrieved_files), 'file')}"
        self._screen.line(Text.assemble(("● ", "dim"), ("Context ", "bold"), (size, "dim")))

    def _stop_drawing(self) -> None:
        self._call = None
        self.pause()
