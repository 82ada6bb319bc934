"""The service's progress and notices, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cli.views.plain import warn
from indexer.api import IndexClient, Notice, Progress, Stage, Update
from indexer.common.text import format_time_left

if TYPE_CHECKING:
    from cli.views.bars import Bars

_QUIET_SECONDS = 0.4  # What ends sooner needs no bar.
_LONG_SECONDS = 30


class ProgressView:
    """A listener for an `IndexClient`. A terminal gets bars, and a pipe only what is worth a line."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._bars: Bars | None = None
        self._stage: Stage | None = None
        self._estimated: Stage | None = None  # The last whose time left a pipe was told.

    def __call__(self, update: Update) -> None:
        if isinstance(update, Notice):
            self._show_notice(update.message)
        elif isinstance(update, Progress) and time.monotonic() - self._began > _QUIET_SECONDS:
            self._show_progress(update)

    def close(self) -> None:
        """Removes the bars. A later update brings them back."""
        if self._bars:
            self._bars.close()
        self._bars = None
        self._stage = None

    def _show_notice(self, message: str) -> None:
        if self._bars:
            self._bars.print_above(message)
        else:
            warn(message)

    def _show_progress(self, progress: Progress) -> None:
        is_new_stage = progress.stage != self._stage
        if is_new_stage and progress.stage == "vectors" and progress.done == progress.total:
            return  # There was nothing to embed.
        self._stage = progress.stage
        if sys.stderr.isatty():
            from cli.views.bars import Bars

            self._bars = self._bars or Bars()
            if is_new_stage:
                self._bars.begin(progress.stage)
            self._bars.advance(progress)
        elif is_new_stage and progress.stage == "download":
            warn("Downloading the embedding model. This happens once.")
        elif (progress.seconds_left or 0) > _LONG_SECONDS and self._estimated != progress.stage:
            self._estimated = progress.stage
            work = "Parsing" if progress.stage == "files" else "Embedding"
            warn(f"{work}: {format_time_left(progress.seconds_left or 0)}.")


@contextmanager
def watched_client(root: Path) -> Iterator[IndexClient]:
    """A client whose progress shows until the block ends."""
    with closing(ProgressView()) as view:
        yield IndexClient(root, view)
