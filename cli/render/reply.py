"""The model's reply: streamed at a terminal, where only its last block is redrawn, or held back in a pipe."""

from agent import events
from cli.render.plain import escape_controls
from cli.render.screen import Screen, escaped_text


class ReplyView:
    """Shows a reply at a terminal as it streams in, as Markdown."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._unfinished = ""  # The last block.
        self._is_streaming = False

    def add(self, text: str) -> None:
        from cli.render.markdown import LastLines, MarkdownText, split_finished  # Slow to import.

        is_first = not self._is_streaming
        self._is_streaming = True
        finished, self._unfinished = split_finished(self._unfinished + text.replace("\r", ""))
        if is_first or finished:
            self._screen.clear_live()
            if finished.strip():
                self._screen.out.print(MarkdownText(finished))
            self._screen.out.print()
        self._screen.set_live(LastLines(self._unfinished))

    def end(self, next_event: events.Event) -> None:
        if not self._is_streaming:
            return
        from cli.render.markdown import MarkdownText

        self._screen.clear_live()
        self._screen.out.print(MarkdownText(self._unfinished))
        self._screen.out.print()
        self._unfinished = ""
        self._is_streaming = False


class PipedReplyView:
    """Holds a reply until it is known to be the answer, for standard output, or narration, for standard error."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._pieces: list[str] = []
        self._has_replied = False
        self._is_streaming = False

    def add(self, text: str) -> None:
        if not self._is_streaming:
            self._print_narration()
        self._is_streaming = self._has_replied = True
        self._pieces.append(text)

    def end(self, next_event: events.Event) -> None:
        self._is_streaming = False
        match next_event:
            case events.Done("complete" | "declined" | "check_failed", answer) if (
                answer and self._has_replied
            ):
                self._screen.clear_live()
                print(escape_controls(answer.replace("\r", "")).removesuffix("\n"), flush=True)
            case events.ToolCalled() | events.TextDiscarded() | events.Failure() | events.Done():
                self._print_narration()

    def _print_narration(self) -> None:
        if text := "".join(self._pieces).replace("\r", "").strip():
            self._screen.print_paragraph(escaped_text(text))
        self._pieces = []
