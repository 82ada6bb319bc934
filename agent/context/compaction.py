"""Shrinks a conversation to fit the context window: first drop old results, then summarize old steps."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from agent import prompts
from agent.context.window import ContextWindow
from agent.conversation.checklist import latest_checklist
from agent.conversation.history import Conversation
from agent.conversation.messages import (
    CallPart,
    DroppablePart,
    ImagePart,
    Mask,
    Message,
    NoticePart,
    Part,
    ReadablePart,
    RequestPart,
    SummaryPart,
    ToolMessage,
    UserMessage,
    requests_in,
)
from agent.events import Emit, Event, Notice, TextDiscarded
from agent.models.cost import UsageMeter
from agent.models.errors import ModelError
from agent.models.types import ModelRequest
from indexer.common.text import byte_size, truncate_middle

if TYPE_CHECKING:
    from agent.models.client import ModelClient

# Fractions of the context window.
_TARGET_FRACTION = 0.6  # Compaction invalidates the prefix cache, so it frees a lot at once.
_RECENT_STEPS_FRACTION = 0.3  # Kept unchanged after a summary.
_TRANSCRIPT_FRACTION = 0.9
_SUMMARY_FRACTION = 0.12
_SKILLS_FRACTION = 0.4  # The newest skills' instructions are kept word for word, up to this.

_MAX_SUMMARY_BYTES = 8000
_MIN_SAVING_BYTES = 40
_EXCERPT_BYTES = 300
_BYTES_PER_WORD = 7


@dataclass(frozen=True)
class Compactor:
    conversation: Conversation
    window: ContextWindow
    model: "ModelClient"
    meter: UsageMeter
    mask: Mask
    emit: Emit

    async def compact_if_full(self) -> str | None:
        """Make the messages fit. Return a notice for the user, or None if they already fit."""
        conversation = self.conversation
        if self.window.fits(conversation.messages):
            return None
        last_step = _step_starts(conversation.messages)[-1]
        is_first_step = bool(requests_in(conversation.messages[last_step:]))
        self._drop_parts_before(last_step)
        if self._is_small_enough(last_step):
            return "Dropped old results to fit the model's window."
        await self._summarize_before(last_step)
        # The newest results alone can be too large, if their text is dense or the window has just shrunk.
        skills = self._skills_to_keep()
        parts = conversation.live_parts().values()
        for part in sorted(parts, key=lambda part: (part in skills, -_part_size(part))):
            if not self.window.fits(conversation.messages):
                part.drop()
        if not self.window.fits(conversation.messages) and not is_first_step:
            await self._summarize_before(len(conversation.messages))
        return "Summarised earlier steps to fit the model's window."

    async def compact_now(self, focus: str) -> None:
        """Summarize everything but the latest request and its answer, even if the window is not full."""
        last_step = _step_starts(self.conversation.messages)[-1]
        await self._summarize_before(last_step, kept_fraction=0, focus=focus)
        for part in self._parts_worth_dropping(self.conversation.messages):
            part.drop()

    def _parts_worth_dropping(self, messages: list[Message]) -> list[DroppablePart]:
        skills = self._skills_to_keep()
        return [
            part
            for part in _droppable_parts(messages)
            if _part_size(part) - len(part.placeholder) > _MIN_SAVING_BYTES and part not in skills
        ]

    def _skills_to_keep(self) -> list[DroppablePart]:
        """Return the instructions of the most recently loaded skills, oldest first and each only once."""
        remaining = self.window.byte_budget(_SKILLS_FRACTION)
        kept: dict[str, DroppablePart] = {}
        for part in reversed(self.conversation.live_parts().values()):
            is_new_skill = part.placeholder == prompts.SKILL_DROPPED and part.text not in kept
            if is_new_skill and byte_size(part.text) <= remaining:
                remaining -= byte_size(part.text)
                kept[part.text] = part
        return list(reversed(kept.values()))

    def _drop_parts_before(self, end: int) -> None:
        """Drop outdated parts, then the oldest ones, until the messages are within the target size."""
        messages = self.conversation.messages
        target = self.window.capacity * _TARGET_FRACTION
        for part in sorted(self._parts_worth_dropping(messages[:end]), key=lambda part: not part.outdated):
            if self.window.count_tokens(messages) > target:
                part.drop()

    def _is_small_enough(self, last_step: int) -> bool:
        """Return whether the messages are within the target size, or a summary would save almost nothing."""
        messages = self.conversation.messages
        capacity = self.window.capacity
        after_summary = self.window.count_tokens(messages[last_step:]) + capacity * _RECENT_STEPS_FRACTION
        threshold = max(capacity * _TARGET_FRACTION, after_summary)
        return self.window.count_tokens(messages) <= threshold <= capacity

    async def _summarize_before(
        self, end: int, kept_fraction: float = _RECENT_STEPS_FRACTION, focus: str = ""
    ) -> None:
        """Replace the older messages before `end` with a summary. Keep the latest request and its steering."""
        window = self.window
        messages = self.conversation.messages
        from_user = [
            message for message in messages if isinstance(message, UserMessage) and message.user_text
        ]
        latest_request = max(position for position, message in enumerate(from_user) if message.request)
        protected = {id(message) for message in from_user[latest_request:]}
        kept_tokens = window.capacity * kept_fraction
        starts = _step_starts(messages[:end])
        cut = next((start for start in starts if window.count_tokens(messages[start:]) <= kept_tokens), end)
        archived = [message for message in messages[:cut] if id(message) not in protected]
        if not archived:
            return
        limit = min(window.byte_budget(_SUMMARY_FRACTION), _MAX_SUMMARY_BYTES)
        transcript = "\n".join(map(_transcribe, messages[:cut]))
        transcript = truncate_middle(transcript, window.byte_budget(_TRANSCRIPT_FRACTION))
        summary = await self._request_summary(self.mask(transcript), limit, focus)
        self.conversation.archive += archived
        kept = [message for message in messages[:cut] if id(message) in protected]
        self._drop_quoted_code(kept)
        archived_parts = _droppable_parts(archived)
        skills = [part.text for part in self._skills_to_keep() if part in archived_parts]
        summary_part = self._summary_part(summary, limit)
        self.conversation.messages = _prepend_summary(summary_part, skills, kept + messages[cut:])
        self.conversation.forget_told_mode()

    def _drop_quoted_code(self, messages: list[Message]) -> None:
        """Drop even small quotes from these messages, because the notices that correct them are being archived."""
        quoting = {shown.part_id for shown in self.conversation.shown.ranges}
        for part in _droppable_parts(messages):
            if (part.outdated or part.id in quoting) and part.text != part.placeholder:
                part.drop()

    async def _request_summary(self, transcript: str, limit: int, focus: str) -> str:
        """Ask the model for a summary of about `limit` bytes. If that fails, return the transcript itself."""
        instruction = prompts.SUMMARIZE.format(words=limit // _BYTES_PER_WORD)
        if focus:
            instruction += self.mask(prompts.SUMMARY_FOCUS.format(focus=focus))
        messages: list[Message] = [UserMessage([RequestPart(transcript)])]
        request = ModelRequest(instruction, messages, [], self.window.count_tokens(messages), is_one_off=True)
        try:
            reply = await self.model.ask(request, self._emit_notices, self.meter)
        except ModelError:
            return transcript
        return reply.message.content.strip() or transcript

    def _emit_notices(self, event: Event) -> None:
        """Show the user notices such as retries, but not the text of the summary."""
        if isinstance(event, Notice) and not isinstance(event, TextDiscarded):
            self.emit(event)

    def _summary_part(self, summary: str, limit: int) -> SummaryPart:
        text = prompts.SUMMARY.format(summary=truncate_middle(summary, limit))
        if requests := requests_in(self.conversation.archive):
            listed = "\n".join(f"- {truncate_middle(request, _EXCERPT_BYTES)}" for request in requests)
            text += prompts.SUMMARY_REQUESTS.format(requests=truncate_middle(listed, limit // 2))
        if steps := latest_checklist(self.conversation):
            text += prompts.SUMMARY_CHECKLIST.format(steps=truncate_middle("\n".join(map(str, steps)), limit))
        return SummaryPart(text)


def _step_starts(messages: list[Message]) -> list[int]:
    """Return the positions at which the messages can be cut without separating a call from its result."""
    return [position for position, message in enumerate(messages) if not isinstance(message, ToolMessage)]


def _droppable_parts(messages: list[Message]) -> list[DroppablePart]:
    return [part for message in messages for part in message.parts if isinstance(part, DroppablePart)]


def _part_size(part: DroppablePart) -> int:
    return len(part.text) + (part.size if isinstance(part, ImagePart) else 0)


def _prepend_summary(summary: SummaryPart, skills: list[str], messages: list[Message]) -> list[Message]:
    """Put the summary and skills first. They join a user message, as some chat templates need alternating roles."""
    notices = [NoticePart(text.removeprefix(prompts.SKILL_INVOKED), prompts.SKILL_DROPPED) for text in skills]
    first = messages[0]
    if not isinstance(first, UserMessage):
        return [UserMessage([summary, *notices]), *messages]
    first.parts = [summary, *notices, *(part for part in first.parts if not isinstance(part, SummaryPart))]
    return messages


def _transcribe(message: Message) -> str:
    return f"{message.role}: " + " ".join(filter(None, map(_excerpt, message.parts)))


def _excerpt(part: Part) -> str:
    match part:
        case SummaryPart():
            return part.text
        case DroppablePart():
            return truncate_middle(part.text, _EXCERPT_BYTES)
        case ReadablePart():
            return truncate_middle(part.text, 1500)
        case CallPart():
            return f"{part.name}({truncate_middle(part.arguments, 200)})"
    return ""
