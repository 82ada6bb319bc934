"""The lines that the user has sent while the agent works."""

from collections.abc import Callable


class Inbox:
    """A line stays here, and can be taken back, until the model's next step."""

    def __init__(self, is_for_model: Callable[[str], bool] = lambda line: True) -> None:
        self.lines: list[str] = []
        self.is_for_model = is_for_model

    @property
    def has_steering(self) -> bool:
        """A line that is not for the model, such as `/clear`, waits for the turn's end, and so do those after it."""
        return bool(self.lines) and self.is_for_model(self.lines[0])
