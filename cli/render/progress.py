"""The index service's progress and notices, on standard error."""

import sys
import time
from typing import TYPE_CHECKING

from cli.render.plain import warn
from indexer.common.text import format_time_left
from indexer.protocol import BuildProgress, ServiceNotice, Stage, Update

if TYPE_CHECKING:
    from cli.render.progress_bars import ProgressBars

_BAR_DELAY_SECONDS = 0.4
_MIN_PIPE_NOTICE_SECONDS = 30


class ProgressView:
    """A listener for an `IndexClient`. A terminal gets bars, and a pipe one line for each long wait."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._bars: ProgressBars | None = None
        self._stage: Stage | None = None
        self._estimated_stage: Stage | None = None  # The last stage whose remaining time was printed.

    def __call__(self, update: Update) -> None:
        if isinstance(update, ServiceNotice):
            self._show_notice(update.message)
        elif isinstance(update, BuildProgress) and time.monotonic() - self._started > _BAR_DELAY_SECONDS:
            self._show_progress(update)

    def close(self) -> None:
        """Erase the bars. A later update brings them back."""
        if self._bars:
            self._bars.close()
        self._bars = None
        self._stage = None

    def _show_notice(self, message: str) -> None:
        if self._bars:
            self._bars.print_above(message)
        else:
            warn(message)

    def _show_progress(self, progress: BuildProgress) -> None:
        is_new_stage = progress.stage != self._stage
        if is_new_stage and progress.stage == "vectors" and progress.done == progress.total:
            return  # There was nothing to embed.
        self._stage = progress.stage
        seconds_left = progress.seconds_left or 0
        if sys.stderr.isatty():
            from cli.render.progress_bars import ProgressBars

            self._bars = self._bars or ProgressBars()
            if is_new_stage:
                self._bars.start_stage(progress.stage)
            self._bars.advance(progress)
        elif is_new_stage and progress.stage == "download":
            warn("Downloading the embedding model. This happens once.")
        elif seconds_left > _MIN_PIPE_NOTICE_SECONDS and self._estimated_stage != progress.stage:
            self._estimated_stage = progress.stage
            work = "Parsing" if progress.stage == "files" else "Embedding"
            warn(f"{work}: {format_time_left(seconds_left)}.")
