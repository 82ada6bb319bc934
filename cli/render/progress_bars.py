"""Progress bars on a terminal: one for each stage of indexing, all erased at the end."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from cli.render.plain import escape_controls
from indexer.common.text import format_time_left
from indexer.protocol import BuildProgress, Stage

_LABELS: dict[Stage, str] = {
    "files": "Parsing files",
    "download": "Downloading the model",
    "loading": "Starting",
    "vectors": "Embedding chunks",
}


class ProgressBars:
    def __init__(self) -> None:
        self._display = Progress(
            TextColumn("{task.description}"),
            BarColumn(bar_width=30),
            TextColumn("{task.fields[amount]}"),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
        )
        self._display.start()

    def start_stage(self, stage: Stage) -> None:
        for previous in self._display.tasks[-1:]:
            if previous.total:
                self._display.update(previous.id, completed=previous.total, amount="done")
            else:
                self._display.remove_task(previous.id)
        self._display.add_task(_LABELS[stage], total=None, amount="")

    def advance(self, progress: BuildProgress) -> None:
        current = self._display.task_ids[-1]
        total = progress.total or None
        self._display.update(current, completed=progress.done, total=total, amount=_format_amount(progress))

    def print_above(self, message: str) -> None:
        self._display.console.print(Text(escape_controls(message)))

    def close(self) -> None:
        self._display.stop()


def progress_line(progress: BuildProgress) -> str:
    return f"{_LABELS[progress.stage]} {_format_amount(progress)}"


def _format_amount(progress: BuildProgress) -> str:
    if not progress.total:
        return ""
    if progress.stage == "download":
        return f"{progress.done / 1e6:.0f}/{progress.total / 1e6:.0f} MB"
    left = f", {format_time_left(progress.seconds_left)}" if progress.seconds_left else ""
    return f"{progress.done:,}/{progress.total:,}{left}"
