"""Makes a conversation fit its window: first by dropping old results, then by summarising old steps."""

from collections.abc import Awaitable, Callable

from agent.context.window import Window
from agent.conversation.checklist import latest_checklist
from agent.conversation.history import Conversation
from agent.conversation.messages import (
    CallPart,
    DroppablePart,
    ImagePart,
    Message,
    Part,
    ReadablePart,
    SummaryPart,
    ToolMessage,
    UserMessage,
    requests_in,
)
from agent.sizes import truncate_middle

Summarise = Callable[
    [str, int], Awaitable[str]
]  # Takes a transcript, and the bytes that its summary may have.

# Shares of the window's room.
_TARGET = 0.6  # Compaction rewrites history and costs the prefix cache, so it goes far and is rare.
_KEPT_STEPS = 0.3
_TRANSCRIPT = 0.9
_SUMMARY = 0.12

_LARGEST_SUMMARY = 8000
_LEAST_SAVING = 40
_SHORT_EXCERPT = 300


async def compact(conversation: Conversation, window: Window, summarise: Summarise) -> str | None:
    """Make the messages fit. Returns what was done, for the user, or None if they already fitted."""
    if window.fits(conversation.messages):
        return None
    newest_step = _step_starts(conversation.messages)[-1]
    opens_turn = bool(requests_in(conversation.messages[newest_step:]))
    _drop_old_parts(conversation.messages, newest_step, window)
    if _has_room_to_go_on(conversation.messages, newest_step, window):
        return "Dropped old results to fit the model's window."
    await _summarise_before(newest_step, conversation, window, summarise)
    # The newest results alone can be too large, if their text is dense or the window was just corrected.
    for part in sorted(conversation.live_parts().values(), key=lambda part: -_size_of(part)):
        if not window.fits(conversation.messages):
            part.drop()
    if not window.fits(conversation.messages) and not opens_turn:
        await _summarise_before(len(conversation.messages), conversation, window, summarise)
    return "Summarised earlier steps to fit the model's window."


async def compact_now(conversation: Conversation, window: Window, summarise: Summarise) -> None:
    """Summarise all but the latest request and its answer, however much room there is."""
    messages = conversation.messages
    end = _step_starts(messages)[-1]
    await _summarise_before(end, conversation, window, summarise, kept_share=0)
    for part in conversation.live_parts().values():
        if _is_worth_dropping(part):
            part.drop()


def _step_starts(messages: list[Message]) -> list[int]:
    """The positions at which the messages can be cut without parting a call from its result."""
    return [position for position, message in enumerate(messages) if not isinstance(message, ToolMessage)]


def _drop_old_parts(messages: list[Message], end: int, window: Window) -> None:
    """Drop the outdated parts before `end`, then the oldest, until the target is met."""
    parts = [part for message in messages[:end] for part in message.parts if isinstance(part, DroppablePart)]
    for part in sorted(parts, key=lambda part: not part.outdated):
        if _is_worth_dropping(part) and window.used(messages) > window.room * _TARGET:
            part.drop()


def _is_worth_dropping(part: DroppablePart) -> bool:
    return _size_of(part) - len(part.stand_in) > _LEAST_SAVING


def _size_of(part: DroppablePart) -> int:
    return len(part.text) + (part.size if isinstance(part, ImagePart) else 0)


def _has_room_to_go_on(messages: list[Message], newest_step: int, window: Window) -> bool:
    """Whether the messages are within the target, or hardly longer than a summary would leave them."""
    after_summary = window.used(messages[newest_step:]) + window.room * _KEPT_STEPS
    return window.used(messages) <= max(window.room * _TARGET, after_summary) <= window.room


async def _summarise_before(
    end: int,
    conversation: Conversation,
    window: Window,
    summarise: Summarise,
    kept_share: float = _KEPT_STEPS,
) -> None:
    """Replace the older of the messages before `end` by a summary. The latest request stays, with its corrections."""
    messages = conversation.messages
    said = [message for message in messages if isinstance(message, UserMessage) and message.user_text]
    latest = max(position for position, message in enumerate(said) if message.request)
    task = {id(message) for message in said[latest:]}
    cuts = (
        at for at in _step_starts(messages[:end]) if window.used(messages[at:]) <= window.room * kept_share
    )
    cut = next(cuts, end)
    archived = [message for message in messages[:cut] if id(message) not in task]
    if not archived:
        return
    size = min(window.share(_SUMMARY), _LARGEST_SUMMARY)
    transcript = truncate_middle("\n".join(map(_transcribe, messages[:cut])), window.share(_TRANSCRIPT))
    summary = await summarise(transcript, size)
    conversation.archive += archived
    kept = [message for position, message in enumerate(messages) if position >= cut or id(message) in task]
    conversation.messages = _opening_with(_summary_part(summary, conversation, size), kept)


def _summary_part(summary: str, conversation: Conversation, size: int) -> SummaryPart:
    text = f"[mc] Earlier steps were summarised. Read files again before quoting them.\n{truncate_middle(summary, size)}"
    if earlier_requests := requests_in(conversation.archive):
        listed = "\n".join(f"- {truncate_middle(request, _SHORT_EXCERPT)}" for request in earlier_requests)
        text += f"\n\nThe user's earlier requests:\n{truncate_middle(listed, size // 2)}"
    if steps := latest_checklist(conversation):
        text += "\n\nYour checklist:\n" + truncate_middle("\n".join(map(str, steps)), size)
    return SummaryPart(text)


def _opening_with(summary: SummaryPart, messages: list[Message]) -> list[Message]:
    """The messages behind a summary. It joins a first one of the user's, as some templates need roles to alternate."""
    first = messages[0]
    if not isinstance(first, UserMessage):
        return [UserMessage([summary]), *messages]
    first.parts = [summary, *(part for part in first.parts if not isinstance(part, SummaryPart))]
    return messages


def _transcribe(message: Message) -> str:
    return f"{message.role}: " + " ".join(filter(None, map(_excerpt, message.parts)))


def _excerpt(part: Part) -> str:
    match part:
        case SummaryPart():
            return part.text
        case DroppablePart():
            return truncate_middle(part.text, _SHORT_EXCERPT)
        case ReadablePart():
            return truncate_middle(part.text, 1500)
        case CallPart():
            return f"{part.name}({truncate_middle(part.arguments, 200)})"
    return ""
