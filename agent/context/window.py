"""Estimates what fits in the model's context window."""

import json
from dataclasses import dataclass

from agent.conversation.messages import InputMessage, Message, ModelMessage, ToolMessage
from indexer.common.errors import McError
from indexer.common.text import byte_size

_BYTES_PER_TOKEN = 3  # Code averages about 3.5, so this overestimates tokens.
_OVERHEAD_TOKENS_PER_MESSAGE = 8
_OVERHEAD_BYTES_PER_CALL = 60
_MAX_REPLY_TOKENS = 16_000  # A smaller window reserves a sixth for the reply.
_MIN_MESSAGE_TOKENS = 900
_MAX_CONVERSATION_TOKENS = 150_000  # Longer requests are expensive, and models follow them less well.
_MAX_RESULT_BYTES = 30_000
_RESULT_FRACTION = 0.35
_QUESTION_FRACTION = 0.8


class WindowTooSmall(McError):
    """What must be sent does not fit the context window."""


def usable_size(model_window: int, is_set_by_user: bool) -> int:
    """Return how many tokens of a model's window to use. A very large one is capped, unless the user set it."""
    return model_window if is_set_by_user else min(model_window, _MAX_CONVERSATION_TOKENS + _MAX_REPLY_TOKENS)


@dataclass
class ContextWindow:
    size: int  # In tokens.
    prefix: str  # The system prompt and the tool schemas, which every request carries.
    resize_hint: str = ""  # Tells the user how to enlarge the window with this provider.
    token_ratio: float = 1.0  # The server's token count divided by our estimate.
    largest_accepted: int = 0  # Tokens in the largest request that the server has answered.

    @property
    def capacity(self) -> int:
        """The tokens that are left for messages, after the prefix and the reply."""
        return self.size - min(self.size // 6, _MAX_REPLY_TOKENS) - self._prefix_tokens

    @property
    def result_limit(self) -> int:
        """The bytes that the tool results of one step may take."""
        return min(self.byte_budget(_RESULT_FRACTION), _MAX_RESULT_BYTES)

    def byte_budget(self, fraction: float) -> int:
        """Return a fraction of the capacity, in bytes."""
        return max(int(self.capacity * fraction * _BYTES_PER_TOKEN / self.token_ratio), 0)

    def count_tokens(self, messages: list[Message]) -> int:
        return sum(
            self._to_tokens(_message_bytes(message)) + _OVERHEAD_TOKENS_PER_MESSAGE for message in messages
        )

    def request_size(self, messages: list[Message]) -> int:
        """Return the tokens of a whole request with these messages."""
        return self.count_tokens(messages) + self._prefix_tokens

    def fits(self, messages: list[Message]) -> bool:
        return self.count_tokens(messages) <= self.capacity

    def require_fit(self, messages: list[Message]) -> None:
        self._require_capacity(self.count_tokens(messages))

    def require_question_fits(self, question: str) -> None:
        self._require_capacity(self._to_tokens(byte_size(question)) / _QUESTION_FRACTION)

    def calibrate(self, messages: list[Message], server_count: int) -> None:
        """Adjust `token_ratio` to the server's count. Lower it only slowly, as a server may truncate silently."""
        if server_count:
            estimate = self.request_size(messages) / self.token_ratio
            self.token_ratio = max(1.05 * server_count / estimate, 0.9, 0.98 * self.token_ratio)
        self.largest_accepted = max(self.largest_accepted, self.request_size(messages))

    def shrink(self, rejected: list[Message], reported_size: int = 0) -> None:
        """Reduce the size to what the server reported, or else to less than the request that it rejected."""
        if 0 < reported_size < self.size:
            self.size = reported_size
        else:
            self.size = max(int(self.request_size(rejected) * 0.85), self._min_size)

    @property
    def _prefix_tokens(self) -> int:
        return self._to_tokens(byte_size(self.prefix))

    @property
    def _min_size(self) -> int:
        return (self._prefix_tokens + _MIN_MESSAGE_TOKENS) * 6 // 5

    def _to_tokens(self, size: int) -> int:
        return int(size / _BYTES_PER_TOKEN * self.token_ratio) + 1

    def _require_capacity(self, tokens: float) -> None:
        window = f"model's window of {self.size:,} tokens"
        hint = self.resize_hint
        if self.size < self._min_size:
            raise WindowTooSmall(f"The {window} is too small: mc needs {self._min_size:,}. {hint}")
        if tokens > self.capacity:
            raise WindowTooSmall(f"The request does not fit the {window}. Shorten it. {hint}")


def _message_bytes(message: Message) -> int:
    size = byte_size(message.content)
    if isinstance(message, InputMessage):
        size += sum(image.size for image in message.images)
    if isinstance(message, ToolMessage):
        size += byte_size(message.call_id)
    if isinstance(message, ModelMessage):
        size += sum(
            byte_size(call.id + call.name + call.arguments) + _OVERHEAD_BYTES_PER_CALL
            for call in message.calls
        )
        size += sum(len(json.dumps(reasoning.data)) for reasoning in message.reasoning)
    return size
