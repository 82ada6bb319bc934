"""A turn's events as JSON lines, for `mc ask --json`."""

from agent import events
from cli.render.plain import print_json
from cli.render.progress import ProgressView

_OMITTED = (events.IndexProgress, events.Reasoning, events.TermsRequested, events.ToolApproved)


class JsonView:
    def __init__(self) -> None:
        self._progress = ProgressView()
        self._has_context = False
        self.done: events.Done | None = None

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.IndexProgress) and not self._has_context:
            self._progress(event.progress)
        if isinstance(event.event if isinstance(event, events.SubagentEvent) else event, _OMITTED):
            return
        self.clear_live()
        self._has_context |= isinstance(event, events.Retrieved)
        if isinstance(event, events.Done):
            self.done = event
        print_json(event.to_json())

    def clear_live(self) -> None:
        """Erase the progress bars, so that something else can use the screen."""
        self._progress.close()

    def finish(self, stop_reason: events.StopReason, error: str = "") -> None:
        """Print `done` for a turn that broke off or never started, since readers rely on it coming last."""
        if self.done:
            return
        if error:
            self.show(events.Failure(error))
        self.show(events.Done(stop_reason))
