"""A turn's events as JSON, one a line, for `mc ask --json`."""

from agent.events import (
    Done,
    Event,
    Failure,
    IndexProgress,
    Reasoning,
    Retrieved,
    StopReason,
    SubagentEvent,
    ToolApproved,
)
from cli.views.plain import print_json
from cli.views.progress import ProgressView


class JsonView:
    def __init__(self) -> None:
        self._progress = ProgressView()
        self._has_context = False
        self._has_ended = False

    def show(self, event: Event) -> None:
        if isinstance(event, SubagentEvent) and isinstance(
            event.event, IndexProgress | Reasoning | ToolApproved
        ):
            return
        if isinstance(event, IndexProgress):
            if not self._has_context:
                self._progress(event.progress)
            return
        if isinstance(event, Reasoning | ToolApproved):
            return
        self.pause()
        if isinstance(event, Retrieved):
            self._has_context = True
        if isinstance(event, Done):
            self._has_ended = True
        print_json(event.to_json())

    def pause(self) -> None:
        self._progress.close()

    def end(self, stop_reason: StopReason, error: str = "") -> None:
        """End a turn that broke off or never began, since a reader counts on `done` coming last."""
        if self._has_ended:
            return
        if error:
            self.show(Failure(error))
        self.show(Done(stop_reason))
