"""The lines that the user has sent while the agent works."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from agent.conversation.messages import (
    ImagePart,
)
from agent.conversation.quotes import Quote
from indexer.api import Pin


class Inbox:
    """A line stays here, and can be taken back, until the model's next step."""

    def __init__(self, is_for_model: Callable[[str], bool] = lambda line: True) -> None:
        self.lines: list[str] = []
        self.is_for_model = is_for_model

    @property
    def has_steering(self) -> bool:
        """A line that is not for the model, such as `/clear`, waits for the turn's end, and so do those after it."""
        return bool(self.lines) and self.is_for_model(self.lines[0])


class QuotedText(NamedTuple):
    """Code that a request is about, such as a diff. The model has all of it for the whole turn, or the turn fails."""

    text: str
    quotes: list[Quote]  # The lines of files that `text` shows.


@dataclass(frozen=True)
class UserPrompt:
    """What the user asks, and what they send along."""

    question: str
    pins: tuple[Pin, ...] = ()
    attached: str = ""
    images: tuple[ImagePart, ...] = ()
    exhibit: QuotedText | None = None
    skill: str = ""  # The instructions of the skill that the question names. The agent fills this in.
