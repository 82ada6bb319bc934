"""What the user sends: the prompt that starts a turn, and the lines that steer it."""

from collections.abc import Callable
from dataclasses import dataclass

from agent.conversation.messages import ImagePart
from agent.conversation.quotes import QuotedText
from indexer.protocol import Pin


@dataclass(frozen=True)
class UserPrompt:
    """The user's question, with its attachments."""

    question: str
    pins: tuple[Pin, ...] = ()
    attached: str = ""
    images: tuple[ImagePart, ...] = ()
    required_code: QuotedText | None = None  # Such as a diff to review. It is never shortened or dropped.
    skill: str = ""  # The instructions of the skill that the question invokes. `Agent` fills this in.


class Inbox:
    """The lines that the user sends during a turn. A line can be taken back until the model's next step."""

    def __init__(self, is_for_model: Callable[[str], bool] = lambda line: True) -> None:
        self.lines: list[str] = []
        self.is_for_model = is_for_model

    @property
    def has_steering(self) -> bool:
        """Whether the first line is for the model. A command such as `/clear` holds the queue until the turn ends."""
        return bool(self.lines) and self.is_for_model(self.lines[0])
