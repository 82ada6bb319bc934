"""A conversation as it was before one of its requests."""

from copy import deepcopy

from agent.conversation.history import Conversation
from agent.conversation.messages import Message, UserMessage
from agent.conversation.parts import NoticePart, SummaryPart
from agent.conversation.quotes import ShownLines

_REWOUND = "[mc] Files may have changed since they were shown here. Read one again before you rely on it."


def request_messages(conversation: Conversation) -> list[UserMessage]:
    """The message of each of `conversation.requests`."""
    users = (message for message in conversation.transcript() if isinstance(message, UserMessage))
    return [message for message in users if message.request is not None]


def rewound(conversation: Conversation, position: int) -> Conversation:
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
    copy.shown = ShownLines()
    if copy.messages and _REWOUND not in copy.last_input.content:
        copy.last_input.add(NoticePart(_REWOUND, stand_in=_REWOUND))
    return copy


def _before(end: Message, messages: list[Message]) -> list[Message]:
    return messages[: next(position for position, message in enumerate(messages) if message is end)]


def _without_summary(message: Message) -> Message:
    if isinstance(message, UserMessage):
        message.parts = [part for part in message.parts if not isinstance(part, SummaryPart)]
    return message
