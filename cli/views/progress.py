"""The service's progress and notices, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cli.views.plain import inert, warn
from indexer.api import IndexClient, Notice, Progress, Update

_LABELS = {
    "files": "Parsing files",
    "download": "Downloading the model",
    "loading": "Starting",
    "vectors": "Embedding chunks",
}
_QUIET_SECONDS = 0.4  # What ends sooner needs no bar.


class ProgressView:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self._bars: Any = None
        self._stage, self._task = "", None

    def __call__(self, update: Update) -> None:
        if isinstance(update, Notice) and self._bars:
            self._bars.console.print(inert(update.message), markup=False, highlight=False, emoji=False)
        elif isinstance(update, Notice):
            warn(update.message)
        elif isinstance(update, Progress) and time.monotonic() - self._began > _QUIET_SECONDS:
            self._show(update.stage, update.done, update.total)

    def close(self) -> None:
        if self._bars:
            self._bars.stop()
        self._bars, self._stage, self._task = None, "", None

    def _show(self, stage: str, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            if stage == "download" != self._stage:
                warn("Downloading the embedding model. This happens once.")
            self._stage = stage
            return
        if stage == "vectors" and done == total and stage != self._stage:
            return
        if self._bars is None:
            self._bars = _start_bars()
        if stage != self._stage:
            self._finish_task()
            self._stage, self._task = stage, self._bars.add_task(_LABELS[stage], total=None, amount="")
        amount = f"{done / 1e6:.0f}/{total / 1e6:.0f} MB" if stage == "download" else f"{done:,}/{total:,}"
        self._bars.update(self._task, completed=done, total=total or None, amount=amount if total else "")

    def _finish_task(self) -> None:
        for task in self._bars.tasks[-1:]:
            if task.total:
                self._bars.update(task.id, completed=task.total, amount="done")
            else:
                self._bars.remove_task(task.id)


def _start_bars() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}"), BarColumn(30), TextColumn("{task.fields[amount]}")
    bars = Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True)
    bars.start()
    return bars


@contextmanager
def watched_client(root: Path) -> Iterator[IndexClient]:
    """A client whose progress shows until the block ends."""
    view = ProgressView()
    try:
        yield IndexClient(root, view)
    finally:
        view.close()
