"""One turn's events on screen: the answer on standard output, all else on standard error."""

import sys
from pathlib import Path
from typing import Any

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.segment import Segment
from rich.spinner import Spinner
from rich.text import Text
from rich.theme import Theme

from agent import events
from cli.views.calls import describe_call
from cli.views.markdown import Prose, split_finished
from cli.views.passages import link
from cli.views.plain import inert
from indexer.base.text import count

THEME = Theme(
    {"markdown.code": "cyan", "markdown.h1": "bold underline", "markdown.h2": "bold", "markdown.h3": "bold"}
)
_TAIL_LINES = 6
_MOST_OUTPUT = 200_000  # Characters of one command's output that are printed.


class TurnView:
    def __init__(self, root: Path, compact: bool = False) -> None:
        """`compact` shows only the end of a command's output, while it runs or if it fails."""
        self._root, self._compact = root, compact
        self._out, self._err = Console(theme=THEME), Console(stderr=True, theme=THEME)
        self._live: Live | None = None
        self._text, self._in_text = "", False
        self._call, self._tail, self._printed = Text(), list[str](), 0
        self._files: list[str] = []

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.Text):
            self._stream(event.text)
            return
        self._end_text()
        match event:
            case events.Retrieved(context):
                self._files = list(dict.fromkeys(passage["path"] for passage in context["passages"]))
                size = f"{count(len(context['passages']), 'passage')} from {count(len(self._files), 'file')}"
                self._line(Text.assemble(("● ", "dim"), ("Context ", "bold"), (size, "dim")))
            case events.ToolCalled(_, name, arguments):
                self._call, self._tail, self._printed = _title(name, arguments), [], 0
            case events.ToolOutput(_, text):
                self._output(text)
            case events.ToolResult():
                self._result(event)
            case events.Notice(message):
                self._err.print(Text(inert(message), "yellow"), soft_wrap=True)
            case events.Failure(message):
                self.pause()
                self._err.print(Text(inert(f"mc: {message}"), "red"), soft_wrap=True)
                return
            case events.Done():
                self.pause()
                self._footer(event)
                return
        running = isinstance(event, events.ToolCalled | events.ToolOutput)
        tail = [Text(f"  {line}", "dim", no_wrap=True, overflow="ellipsis") for line in self._tail]
        self._draw(
            Group(Spinner("dots", self._call), *tail) if running else Spinner("dots", Text("Thinking", "dim"))
        )

    def pause(self) -> None:
        """Clear what is being redrawn, so that something else can use the screen."""
        if self._live:
            self._live.stop()
            self._live = None

    def _stream(self, text: str) -> None:
        starting, self._in_text = not self._in_text, True
        if not self._out.is_terminal:
            self.pause()
            self._text = text
            print(inert(text.replace("\r", "")), end="", flush=True)
            return
        finished, self._text = split_finished(self._text + text.replace("\r", ""))
        if starting or finished:
            self.pause()
            if finished.strip():
                self._out.print(Prose(finished))
            self._out.print()
        self._draw(_LastLines(self._text))

    def _end_text(self) -> None:
        if self._in_text:
            self.pause()
            if self._out.is_terminal:
                self._out.print(Prose(self._text))
                self._out.print()
            elif not self._text.endswith("\n"):
                print(flush=True)
        self._text, self._in_text = "", False

    def _output(self, text: str) -> None:
        lines = inert(text).removesuffix("\n").split("\n")
        if self._compact:
            self._tail = (self._tail + lines)[-_TAIL_LINES:]
            return
        if not self._printed:
            self._line(Text.assemble(("● ", "dim"), self._call))
        if self._printed < _MOST_OUTPUT:
            self._err.print(Text("\n".join(f"  {line}" for line in lines), "dim"), soft_wrap=True)
        self._printed += len(text)

    def _result(self, result: events.ToolResult) -> None:
        summary = Text(inert(" ".join(result.summary.split())), "red" if result.error else "dim")
        mark = ("✗ ", "red") if result.error else ("● ", "green")
        if self._printed:
            cut = " (the output above is cut short)" * (self._printed > _MOST_OUTPUT)
            self._line(Text.assemble("  ", mark, summary, cut))
        elif result.error and len(summary) > 30 and len(summary) + len(self._call) + 4 > self._err.width:
            self._line(Text.assemble(mark, self._call))
            self._err.print(Text.assemble("  ", summary), soft_wrap=True)
        else:
            title = self._call.copy()
            if self._err.is_terminal:
                title.truncate(max(self._err.width - len(summary) - 4, 30), overflow="ellipsis")
            self._line(Text.assemble(mark, title, "  ", summary))
        for line in self._tail if result.error else ():
            self._line(Text(f"  {line}", "dim"))
        self._tail = []

    def _footer(self, done: events.Done) -> None:
        if done.stop_reason == "cancelled":
            self._err.print(
                Text("Stopped. The conversation is kept." if done.conversation else "Stopped.", "yellow")
            )
        cited = [link(self._root, citation) for citation in done.citations if citation["verified"]]
        unseen = [
            link(self._root, citation, "red") for citation in done.citations if not citation["verified"]
        ]
        if done.stop_reason == "complete" and not done.citations:
            cited = [Text(inert(path), "dim") for path in self._files[:3]]
            cited += [Text(f"and {len(self._files) - 3} more", "dim")] * (len(self._files) > 3)
        if cited:
            self._err.print(Text.assemble(("Sources  ", "dim"), Text(", ", "dim").join(cited)))
        if unseen:
            why = (" (not shown to the model, or changed since)", "dim")
            self._err.print(Text.assemble(("Unverified  ", "bold red"), Text(", ").join(unseen), why))
        if done.changed:
            hint = "/diff, /undo" if self._compact else "mc diff, mc undo"
            self._err.print(Text(f"Changed  {count(len(done.changed), 'file')} ({hint})", "dim"))
        usage = done.usage
        if usage.input_tokens:
            cached = f" ({usage.cached_tokens:,} cached)" * bool(usage.cached_tokens)
            self._err.print(
                Text(f"Tokens   {usage.input_tokens:,} in{cached}, {usage.output_tokens:,} out", "dim")
            )

    def _line(self, text: Text) -> None:
        fit: dict[str, Any] = {"no_wrap": True, "overflow": "ellipsis"}
        self._err.print(text, **fit if self._err.is_terminal else {"soft_wrap": True})

    def _draw(self, what: RenderableType) -> None:
        if not sys.stderr.isatty():
            return
        if self._live is None:
            self._live = Live(console=self._err, transient=True, redirect_stdout=False, refresh_per_second=12)
            self._live.start()
        self._live.update(what)


class _LastLines:
    """As much of an unfinished block as fits the screen; more could not be erased again."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in console.render_lines(Prose(self._text), options, pad=False)[3 - console.height :]:
            yield from line
            yield Segment.line()


def _title(name: str, arguments: dict[str, Any]) -> Text:
    verb, subject = map(inert, describe_call(name, arguments))
    return Text.assemble((verb, "bold"), " ", subject, no_wrap=True, overflow="ellipsis")
