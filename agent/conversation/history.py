"""A conversation: its messages, and the lines of code that they have shown."""

from copy import deepcopy
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct, field

from agent.conversation.messages import (
    DroppablePart,
    InputMessage,
    Mask,
    Message,
    ModelMessage,
    NoticePart,
    ResultPart,
    SummaryPart,
    ToolMessage,
    UserMessage,
    calls_in,
    new_id,
    requests_in,
)
from agent.conversation.quotes import ShownRanges

_UNFINISHED = "Error: mc was interrupted before this call returned. It may have run in part."
_LONGEST_TITLE = 100


class Utterance(NamedTuple):
    role: Literal["user", "assistant"]
    text: str


class Conversation(Struct):
    root: Path
    id: str = field(default_factory=new_id)
    model: str = ""  # The one that was used last.
    updated: float = 0.0
    unchecked: bool = False  # Files have changed, and no turn has ended well since.
    orientation: str = ""  # Part of the system prompt. It is made once, so that the prefix cache holds.
    folder: str = ""  # Where the model was last told that the user stands, from the root.
    mode: str = ""  # The last one that the model was told of.
    progress: str = ""  # How far the running call has come, for its result if it is interrupted.
    messages: list[Message] = field(default_factory=list)  # What the model is sent.
    archive: list[Message] = field(default_factory=list)  # What a summary has replaced.
    shown: ShownRanges = field(default_factory=ShownRanges)

    @property
    def requests(self) -> list[str]:
        """The user's own words, oldest first."""
        return requests_in(self.transcript())

    @property
    def title(self) -> str:
        first_request = next(iter(self.requests), "")
        return " ".join(first_request.split())[:_LONGEST_TITLE]

    @property
    def last_input(self) -> InputMessage:
        return next(message for message in reversed(self.messages) if isinstance(message, InputMessage))

    def transcript(self) -> list[Message]:
        """Every message, archived ones too, oldest first."""
        return sorted(self.archive + self.messages, key=lambda message: message.created)

    def utterances(self) -> list[Utterance]:
        """What the user and the models said to each other, without code, calls or notices."""
        said = []
        for message in self.transcript():
            if isinstance(message, UserMessage) and message.user_text:
                said.append(Utterance("user", message.user_text))
            elif isinstance(message, ModelMessage) and message.content:
                said.append(Utterance("assistant", message.content))
        return said

    def live_parts(self) -> dict[str, DroppablePart]:
        """The droppable parts whose text the model still has, by id."""
        parts = (part for message in self.messages for part in message.parts)
        return {part.id: part for part in parts if isinstance(part, DroppablePart) and not part.dropped}

    def mask(self, mask: Mask) -> None:
        self.orientation = mask(self.orientation)
        self.progress = mask(self.progress)
        for message in self.messages + self.archive:
            for part in message.parts:
                part.mask(mask)

    def answer_open_calls(self) -> None:
        """Give each interrupted call a result, as servers refuse a history in which one has none."""
        answered = {message.call_id for message in self.messages if isinstance(message, ToolMessage)}
        for call in calls_in(self.messages):
            if call.id not in answered:
                text = f"{_UNFINISHED}\n{self.progress}".rstrip()
                self.messages.append(ToolMessage([ResultPart(text, _UNFINISHED, failed=True)], call.id))
                self.progress = ""


_REWOUND = "[mc] Files may have changed since they were shown here. Read one again before you rely on it."


def request_messages(conversation: Conversation) -> list[UserMessage]:
    """The message of each of `conversation.requests`."""
    users = (message for message in conversation.transcript() if isinstance(message, UserMessage))
    return [message for message in users if message.request is not None]


def rewind_to(conversation: Conversation, position: int) -> Conversation:
    """A copy that ends just before the request at this position, counted from 0."""
    copy = deepcopy(conversation)
    request = request_messages(copy)[position]
    is_summary_older = all(message.created < request.created for message in copy.archive)
    if is_summary_older and any(message is request for message in copy.messages[1:]):
        copy.messages = _before(request, copy.messages)
    else:  # The summary would tell of what is being taken back, so the messages themselves return.
        earlier = map(_without_summary, _before(request, copy.transcript()))
        copy.messages = [message for message in earlier if message.parts]
        copy.archive = []
    # The ledger has followed edits and notices that are now cut off, so it no longer fits the text.
    copy.shown = ShownRanges()
    if copy.messages and _REWOUND not in copy.last_input.content:
        copy.last_input.add(NoticePart(_REWOUND, stand_in=_REWOUND))
    return copy


def _before(end: Message, messages: list[Message]) -> list[Message]:
    return messages[: next(position for position, message in enumerate(messages) if message is end)]


def _without_summary(message: Message) -> Message:
    if isinstance(message, UserMessage):
        message.parts = [part for part in message.parts if not isinstance(part, SummaryPart)]
    return message
