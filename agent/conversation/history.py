"""A conversation's state, and rewinding it to an earlier request."""

from copy import deepcopy
from itertools import takewhile
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct, field

from agent import prompts
from agent.conversation.messages import (
    CallPart,
    DroppablePart,
    InputMessage,
    Mask,
    Message,
    ModelMessage,
    ResultPart,
    SummaryPart,
    ToolMessage,
    UserMessage,
    calls_in,
    new_id,
    requests_in,
)
from agent.conversation.quotes import ShownRanges

_MAX_TITLE_CHARACTERS = 100


class Utterance(NamedTuple):
    role: Literal["user", "assistant"]
    text: str


class Conversation(Struct):
    """Everything that is saved of a conversation. A field's key in the file is its name, or an older `name=`."""

    root: Path
    id: str = field(default_factory=new_id)
    model: str = ""  # The model that was used last.
    updated: float = 0.0
    needs_check_command: bool = field(default=False, name="unchecked")  # Files changed since it last passed.
    overview: str = field(default="", name="orientation")  # Saved so that the system prompt never changes.
    folder: str = ""  # The working directory that the model was last told about.
    mode: str = ""  # The mode that the model was last told about.
    progress: str = ""  # The partial result of the running call, in case it is interrupted.
    typed_urls: set[str] = field(default_factory=set)  # The keys of the URLs that the user has typed.
    messages: list[Message] = field(default_factory=list)  # What is sent to the model.
    archive: list[Message] = field(default_factory=list)  # What compaction has replaced with a summary.
    shown: ShownRanges = field(default_factory=ShownRanges)

    @property
    def requests(self) -> list[str]:
        """The user's requests, oldest first."""
        return requests_in(self.transcript())

    @property
    def title(self) -> str:
        first_request = next(iter(self.requests), "")
        return " ".join(first_request.split())[:_MAX_TITLE_CHARACTERS]

    @property
    def last_input(self) -> InputMessage:
        return next(message for message in reversed(self.messages) if isinstance(message, InputMessage))

    def transcript(self) -> list[Message]:
        """Return every message, including archived ones, oldest first."""
        return sorted(self.archive + self.messages, key=lambda message: message.created)

    def utterances(self) -> list[Utterance]:
        """Return the user's and the model's text, without code, tool calls or notices."""
        utterances = []
        for message in self.transcript():
            if isinstance(message, UserMessage) and message.user_text:
                utterances.append(Utterance("user", message.user_text))
            elif isinstance(message, ModelMessage) and message.content:
                utterances.append(Utterance("assistant", message.content))
        return utterances

    def live_parts(self) -> dict[str, DroppablePart]:
        """Return the droppable parts that are still in the context, by id."""
        parts = (part for message in self.messages for part in message.parts)
        return {part.id: part for part in parts if isinstance(part, DroppablePart) and not part.dropped}

    def mask(self, mask: Mask) -> None:
        self.overview = mask(self.overview)
        self.progress = mask(self.progress)
        for message in self.messages + self.archive:
            for part in message.parts:
                part.mask(mask)

    def assign_unique_ids(self, calls: list[CallPart]) -> None:
        """Replace each id of these new calls that is missing or already in use. A signature may cover the rest."""
        used = {call.id for call in calls_in(self.messages)}
        for call in calls:
            if call.id in used or not (call.id and call.id.isprintable()):
                call.id = f"call_{new_id()}"
            used.add(call.id)

    def close_interrupted_calls(self) -> None:
        """Add an error result for each call that has no result, because servers reject such a history."""
        answered = {message.call_id for message in self.messages if isinstance(message, ToolMessage)}
        for call in calls_in(self.messages):
            if call.id not in answered:
                text = f"{prompts.CALL_INTERRUPTED}\n{self.progress}".rstrip()
                result = ResultPart(text, prompts.CALL_INTERRUPTED, failed=True)
                self.messages.append(ToolMessage([result], call.id))
                self.progress = ""

    def forget_told_mode(self) -> None:
        """Have the next step state the mode again, because the notice that stated it may have been removed."""
        if self.mode:
            self.mode = prompts.UNKNOWN

    def restore_messages(self, other: "Conversation") -> None:
        """Take the messages and the shown lines of another conversation, in place."""
        self.messages = other.messages
        self.archive = other.archive
        self.shown.ranges = other.shown.ranges
        self.shown.versions = other.shown.versions


def request_messages(conversation: Conversation) -> list[UserMessage]:
    """Return the message of each of `conversation.requests`."""
    user_messages = (message for message in conversation.transcript() if isinstance(message, UserMessage))
    return [message for message in user_messages if message.request is not None]


def rewind_to(conversation: Conversation, position: int) -> Conversation:
    """Return a copy that ends just before the request at `position`, counted from 0."""
    copy = deepcopy(conversation)
    request = request_messages(copy)[position]
    is_summary_older = all(message.created < request.created for message in copy.archive)
    keeps_summary = is_summary_older and any(message is request for message in copy.messages[1:])
    messages = copy.messages if keeps_summary else copy.transcript()
    copy.messages = list(takewhile(lambda message: message is not request, messages))
    if not keeps_summary:  # It covers removed messages, so the archived originals take its place.
        for message in copy.messages:
            if isinstance(message, UserMessage):
                message.parts = [part for part in message.parts if not isinstance(part, SummaryPart)]
        copy.messages = [message for message in copy.messages if message.parts]
        copy.archive = []
    copy.shown = ShownRanges()  # The ranges reflect edits and notices that were just removed.
    copy.forget_told_mode()
    copy.folder = prompts.UNKNOWN
    if copy.messages and prompts.REWOUND not in copy.last_input.content:
        copy.last_input.add_notice(prompts.REWOUND)
    return copy
