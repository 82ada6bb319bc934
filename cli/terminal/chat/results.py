"""The whole of the results that the chat shows as one line each."""

from collections import deque

from rich.console import Console
from rich.text import Text

from agent.events import Event, Retrieved, SubagentEvent, ToolCalled, ToolResult
from cli.views.diffs import coloured, patch
from cli.views.plain import inert
from indexer.common.errors import UsageError
from indexer.common.passages import render_context

_KEPT = 30


class FoldedResults:
    def __init__(self) -> None:
        self._results: deque[tuple[str, Text]] = deque(maxlen=_KEPT)  # With their titles, the newest first.
        self._titles: dict[str, str] = {}  # Of the running calls, by id.

    def note(self, event: Event, whose: str = "") -> None:
        match event:
            case SubagentEvent(agent, inner):
                self.note(inner, f"{agent}: ")
            case Retrieved(context) if context["passages"]:
                self._results.appendleft((f"{whose}Context", Text(inert(render_context(context)))))
            case ToolCalled():
                self._titles[event.id] = f"{whose}{event.label} {event.subject}".strip()
            case ToolResult(change=change) if change:
                self._results.appendleft(
                    (
                        self._titles.pop(event.id, ""),
                        coloured(patch(change.path, change.before, change.after)),
                    )
                )
            case ToolResult():
                self._results.appendleft((self._titles.pop(event.id, ""), Text(inert(event.text))))

    def show(self, console: Console, which: str) -> None:
        """`which` counts back from the newest, which is 1."""
        if not self._results:
            raise UsageError("There is no result to open yet.")
        if which == "list":
            for number, (title, _) in reversed(list(enumerate(self._results, 1))):
                console.print(
                    Text.assemble((f"{number:>4}  ", "cyan"), inert(title)), no_wrap=True, overflow="ellipsis"
                )
            return
        if (which or "1") not in map(str, range(1, len(self._results) + 1)):
            raise UsageError(f"Give a number from 1 to {len(self._results)}. `/open list` shows them.")
        title, text = self._results[int(which or 1) - 1]
        console.print(Text(f"▾ {inert(title)}", "bold"))
        console.print(text, soft_wrap=True)
