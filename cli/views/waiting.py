"""The line that shows while mc waits for the model: how long it has been thinking, or how long until a retry."""

import math
import time

from rich.console import RenderableType
from rich.spinner import Spinner
from rich.text import Text


class Waiting:
    """It is redrawn several times a second, and reads the clock each time."""

    def __init__(self, pause: float = 0) -> None:
        self._begins = time.monotonic() + pause
        self._spinner = Spinner("dots")

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._begins

    def __rich__(self) -> RenderableType:
        seconds = self.seconds
        if seconds < 0:
            text = f"Trying again in {duration(math.ceil(-seconds))}"
        else:
            text = f"Thinking {duration(seconds)}" if seconds >= 1 else "Thinking"
        self._spinner.update(text=Text(text, "dim"))
        return self._spinner


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
