"""How much fits in the model's window, and what goes when it is full."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from agent.conversation.messages import Block, Message, clip, size_of
from agent.conversation.storage import Conversation

BYTES_PER_TOKEN = 3  # Code runs at about 3.5, so this errs on the safe side.
_SMALLEST_ROOM = 900
_PER_MESSAGE = 8
_AFTER_SHRINKING = 0.6  # Shrinking rewrites history and costs the prefix cache, so it goes far and is rare.
_LARGEST_RESULT = 30_000


@dataclass
class Window:
    size: int
    fixed: str = ""  # The system prompt and the tools, which every request carries.
    correction: float = 1.0  # The server's count over ours.

    def tokens(self, text: str) -> int:
        return int(size_of(text) / BYTES_PER_TOKEN * self.correction) + 1

    def used(self, messages: list[Message]) -> int:
        return sum(self.tokens(_everything_in(message)) + _PER_MESSAGE for message in messages)

    @property
    def room(self) -> int:
        """Tokens for messages, once the reply has its share."""
        return self.size - min(self.size // 6, 16_000) - self.tokens(self.fixed)

    @property
    def smallest_size(self) -> int:
        return (self.tokens(self.fixed) + _SMALLEST_ROOM) * 6 // 5

    def bytes(self, share: float) -> int:
        return max(int(self.room * share * BYTES_PER_TOKEN / self.correction), 0)

    @property
    def result_limit(self) -> int:
        return min(self.bytes(0.35), _LARGEST_RESULT)

    def learn(self, messages: list[Message], counted: int) -> None:
        """A server that truncates silently reports too few, so a low count is believed only so far."""
        if counted:
            estimated = (self.used(messages) + self.tokens(self.fixed)) / self.correction
            self.correction = max(1.05 * counted / estimated, 0.9, 0.98 * self.correction)

    def overflowed(self, messages: list[Message], told: int) -> None:
        """The server refused these, so the window is smaller than was thought, or the count is low."""
        needed = self.used(messages) + self.tokens(self.fixed)
        self.size = told if 0 < told < self.size else max(int(needed * 0.85), self.smallest_size)


def shrink(conversation: Conversation, window: Window, summarise: Callable[[str, int], str]) -> str:
    """Make the messages fit. Returns what was done, for the user."""
    messages = conversation.messages
    if window.used(messages) <= window.room:
        return ""
    target = window.room * _AFTER_SHRINKING
    latest = max(at for at, message in enumerate(messages) if message.role != "tool")
    old = [block for message in messages[:latest] for block in message.blocks]
    for block in sorted(old, key=lambda block: not block.outdated):
        if len(block.text) > len(block.stand_in) + 40 and window.used(messages) > target:
            block.drop()
    if (
        window.used(messages)
        <= max(target, window.used(messages[latest:]) + window.room * 0.3)
        <= window.room
    ):
        return "Dropped old results to fit the model's window."
    _fold(conversation, window, summarise, latest)
    # The newest results alone can be too large, if their text is dense or the window was just corrected.
    for block in sorted(conversation.blocks(), key=lambda block: -len(block.text)):
        if window.used(conversation.messages) > window.room:
            block.drop()
    if window.used(conversation.messages) > window.room and messages[latest].origin != "user":
        _fold(conversation, window, summarise, len(conversation.messages))
    return "Summarised earlier steps to fit the model's window."


def _fold(
    conversation: Conversation, window: Window, summarise: Callable[[str, int], str], latest: int
) -> None:
    """Replace the older messages by a summary. The task stays, and no call is parted from its result."""
    messages = conversation.messages
    task = next(message for message in reversed(messages) if message.origin == "user")
    starts = [at for at, message in enumerate(messages[:latest]) if message.role != "tool"]
    cut = next((at for at in starts if window.used(messages[at:]) <= window.room * 0.3), latest)
    folded = [message for message in messages[:cut] if message is not task]
    if not folded:
        return
    size = min(window.bytes(0.12), 8000)
    summary = summarise(clip("\n".join(map(_transcribe, messages[:cut])), window.bytes(0.9)), size)
    conversation.archive += folded
    requests = "\n".join(
        f"- {clip(item.text, 300)}" for item in conversation.archive if item.origin == "user"
    )
    parts = [
        f"[mc] Earlier steps were summarised. Read files again before quoting them.\n{clip(summary, size)}"
    ]
    parts += [f"The user's earlier requests:\n{clip(requests, size // 2)}"] if requests else []
    kept = [message for at, message in enumerate(messages) if at >= cut or message is task]
    # Some chat templates demand that roles alternate, so the summary joins the first message.
    if kept[0].role != "user":
        kept.insert(0, Message("user", origin="mc"))
    kept[0].blocks = [block for block in kept[0].blocks if block.id != "summary"]
    text = "\n\n".join(parts)
    kept[0].blocks.insert(0, Block(text, text, id="summary"))
    conversation.messages = kept


def _transcribe(message: Message) -> str:
    calls = [f"{call.name}({clip(call.arguments, 200)})" for call in message.calls]
    blocks = [block.text if block.id == "summary" else clip(block.text, 300) for block in message.blocks]
    return f"{message.role}: " + " ".join(filter(None, [*blocks, clip(message.text, 1500), *calls]))


def _everything_in(message: Message) -> str:
    calls = "".join(f"{call.id}{call.name}{call.arguments}{' ' * 60}" for call in message.calls)
    return message.content + message.call_id + calls + (json.dumps(message.vendor) if message.vendor else "")
