"""How much fits in the model's window."""

import json
from dataclasses import dataclass

from agent.conversation.messages import InputMessage, Message, ModelMessage, ToolMessage
from agent.sizes import byte_size
from indexer.common.errors import McError

_BYTES_PER_TOKEN = 3  # Code runs at about 3.5, so this errs on the safe side.
_TOKENS_PER_MESSAGE = 8
_BYTES_PER_CALL = 60
_LARGEST_REPLY = 16_000  # Tokens. A smaller window keeps a sixth for the reply.
_SMALLEST_ROOM = 900
_LARGEST_RESULT = 30_000  # Bytes.
_RESULT_SHARE = 0.35
_QUESTION_SHARE = 0.8
_LONGEST_CONVERSATION = 150_000  # Tokens. Past this a request costs much, and models heed less of it.


class NoRoom(McError):
    """What must be sent does not fit the window."""


def working_size(window: int, is_set_by_user: bool) -> int:
    """How much of a model's window to use. A large one is no reason to fill it."""
    return window if is_set_by_user else min(window, _LONGEST_CONVERSATION + _LARGEST_REPLY)


@dataclass
class Window:
    size: int  # In tokens.
    preamble: str  # The system prompt and the tools, which every request carries.
    how_to_raise: str = ""
    correction: float = 1.0  # The server's count of tokens over ours.
    largest_accepted: int = 0  # The tokens of the longest request that the server has answered.

    @property
    def room(self) -> int:
        """Tokens for messages, once the preamble and the reply have their share."""
        return self.size - min(self.size // 6, _LARGEST_REPLY) - self._tokens(byte_size(self.preamble))

    @property
    def result_limit(self) -> int:
        """Bytes for the results of one step."""
        return min(self.share(_RESULT_SHARE), _LARGEST_RESULT)

    def share(self, fraction: float) -> int:
        """A fraction of the room, in bytes."""
        return max(int(self.room * fraction * _BYTES_PER_TOKEN / self.correction), 0)

    def used(self, messages: list[Message]) -> int:
        """The tokens that the messages take of the room."""
        return sum(self._tokens(_size_of_message(message)) + _TOKENS_PER_MESSAGE for message in messages)

    def fits(self, messages: list[Message]) -> bool:
        return self.used(messages) <= self.room

    def request_size(self, messages: list[Message]) -> int:
        """The tokens of a whole request with these messages."""
        return self.used(messages) + self._tokens(byte_size(self.preamble))

    def require_room_for_question(self, question: str) -> None:
        self._require(self._tokens(byte_size(question)) / _QUESTION_SHARE)

    def require_room_for(self, messages: list[Message]) -> None:
        self._require(self.used(messages))

    def learn_from_count(self, messages: list[Message], counted: int) -> None:
        """Correct the estimate. A server that truncates silently counts too few, so it falls only slowly."""
        if counted:
            estimated = self.request_size(messages) / self.correction
            self.correction = max(1.05 * counted / estimated, 0.9, 0.98 * self.correction)
        self.largest_accepted = max(self.largest_accepted, self.request_size(messages))

    def learn_from_overflow(self, messages: list[Message], told_size: int) -> None:
        """The server refused these messages, so the window is smaller than was thought, or the estimate low."""
        if 0 < told_size < self.size:
            self.size = told_size
        else:
            self.size = max(int(self.request_size(messages) * 0.85), self._smallest_size)

    @property
    def _smallest_size(self) -> int:
        return (self._tokens(byte_size(self.preamble)) + _SMALLEST_ROOM) * 6 // 5

    def _tokens(self, size: int) -> int:
        return int(size / _BYTES_PER_TOKEN * self.correction) + 1

    def _require(self, tokens: float) -> None:
        window = f"window of {self.size:,} tokens"
        if self.size < self._smallest_size:
            raise NoRoom(
                f"The model's {window} is too small: mc needs {self._smallest_size:,}. {self.how_to_raise}"
            )
        if tokens > self.room:
            raise NoRoom(f"The request does not fit the model's {window}. Shorten it. {self.how_to_raise}")


def _size_of_message(message: Message) -> int:
    size = byte_size(message.content)
    if isinstance(message, InputMessage):
        size += sum(image.size for image in message.images)
    if isinstance(message, ToolMessage):
        size += byte_size(message.call_id)
    if isinstance(message, ModelMessage):
        size += sum(
            byte_size(call.id + call.name + call.arguments) + _BYTES_PER_CALL for call in message.calls
        )
        size += sum(len(json.dumps(reasoning.data)) for reasoning in message.reasoning)
    return size
