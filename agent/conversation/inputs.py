"""What the user sends: the prompt that starts a turn, and the lines that steer it."""

from collections.abc import Callable
from dataclasses import dataclass

from agent.conversation.messages import ImagePart
from agent.conversation.quotes import QuotedText
from indexer.common.text import truncate_middle
from indexer.protocol import Pin

# Limits on the search query.
_MAX_QUESTION_BYTES = 20_000
_MAX_ATTACHED_BYTES = 6000


@dataclass(frozen=True)
class UserPrompt:
    """The user's question, with its attachments."""

    question: str
    pins: tuple[Pin, ...] = ()
    attached: str = ""
    images: tuple[ImagePart, ...] = ()
    required_code: QuotedText | None = None  # Such as a diff to review. It is never shortened or dropped.
    typed: str = ""  # What the user wrote, unlike piped or generated text. Its URLs need no approval.
    active_file: str = ""  # The file that is open in an editor. It is only a hint to retrieval.
    skill: str = ""  # The instructions of the skill that the question invokes. `Agent` fills this in.
    terms: str | None = ""  # Search terms in the code's vocabulary. None if the question needs no new code.

    @property
    def query(self) -> str:
        """The text that the index searches for."""
        question = truncate_middle(self.question, _MAX_QUESTION_BYTES)
        return f"{question}\n{truncate_middle(self.attached, _MAX_ATTACHED_BYTES)}".rstrip()


class Inbox:
    """The lines that the user sends during a turn. A line can be taken back until the model's next step."""

    def __init__(self, is_for_model: Callable[[str], bool] = lambda line: True) -> None:
        self.lines: list[str] = []
        self.is_for_model = is_for_model
        self.typed_part: Callable[[str], str] = lambda line: line  # As `UserPrompt.typed`.

    @property
    def has_steering(self) -> bool:
        """Whether the first line is for the model. A command such as `/clear` holds the queue until the turn ends."""
        return bool(self.lines) and self.is_for_model(self.lines[0])
