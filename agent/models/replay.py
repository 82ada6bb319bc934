"""Prepares a conversation for one model. Its own replies go back unchanged, unless its server rejects them."""

import re
from collections.abc import Iterator

from msgspec import structs

from agent.conversation.messages import (
    CallPart,
    ImagePart,
    Message,
    ModelMessage,
    NoticePart,
    OutputPart,
    ReasoningPart,
    TextPart,
    ToolMessage,
    UserMessage,
)
from agent.models.options import RequestOptions
from agent.models.types import ModelRequest
from indexer.common.text import digest

_NO_TOOLS = "You have no tools. Answer from the code that you are shown, and say what you would need to see."
_NO_VISION = "You cannot see this image. Say so if it matters."
_PORTABLE_CALL_ID = re.compile(r"[\w-]{1,40}", re.ASCII)  # Every server accepts such an id.


def prepare_request(request: ModelRequest, model: str, options: RequestOptions) -> ModelRequest:
    """Return a copy without other models' own data, and without the content that the server rejects."""
    messages = list(_prepare_messages(request.messages, model, options))
    if request.tools and not options.try_option("tools"):
        messages = [_without_tool_calls(message) for message in messages]
        request = request._replace(system=f"{request.system}\n\n{_NO_TOOLS}", tools=[])
    return request._replace(messages=messages)


def delete_stale_reasoning(messages: list[Message], options: RequestOptions) -> None:
    """Delete the reasoning whose signature was rejected. Later signatures cover the history without it."""
    replies = (message for message in messages if isinstance(message, ModelMessage))
    for number, reply in enumerate(replies):
        if options.is_rejected(f"signed_reasoning={number}"):
            reply.parts = _without_reasoning(reply.parts)


def _prepare_messages(messages: list[Message], model: str, options: RequestOptions) -> Iterator[Message]:
    reply_number = 0
    keeps_ids = True  # Of the last reply.
    for message in messages:
        if isinstance(message, ModelMessage):
            is_own = message.model == model
            keeps_ids = is_own and options.try_option("own_call_ids")
            parts = _reply_parts(message, reply_number, is_own, options)
            yield structs.replace(message, parts=parts if keeps_ids else list(map(_with_portable_id, parts)))
            reply_number += 1
            continue
        # Images are rejected one by one, so that a corrupt image does not block later ones.
        inputs = [
            NoticePart(f"{part.text} {_NO_VISION}", "")
            if isinstance(part, ImagePart) and not part.dropped and not options.try_option("images", part.id)
            else part
            for part in message.parts
        ]
        if isinstance(message, ToolMessage):
            yield ToolMessage(inputs, message.call_id if keeps_ids else _portable_id(message.call_id))
        else:
            yield UserMessage(inputs)


def _reply_parts(reply: ModelMessage, number: int, is_own: bool, options: RequestOptions) -> list[OutputPart]:
    parts = _without_reasoning(reply.parts)
    if not is_own:
        return [TextPart(part.text) if isinstance(part, TextPart) else part for part in parts]
    if parts != reply.parts and options.try_option("past_reasoning"):
        return reply.parts if options.try_option("signed_reasoning", str(number)) else parts
    return parts


def _without_reasoning(parts: list[OutputPart]) -> list[OutputPart]:
    return [
        structs.replace(part, vendor_fields={}) if isinstance(part, CallPart) else part
        for part in parts
        if not isinstance(part, ReasoningPart)
    ]


def _with_portable_id(part: OutputPart) -> OutputPart:
    return structs.replace(part, id=_portable_id(part.id)) if isinstance(part, CallPart) else part


def _portable_id(call_id: str) -> str:
    return call_id if _PORTABLE_CALL_ID.fullmatch(call_id) else f"call_{digest(call_id.encode())[:16]}"


def _without_tool_calls(message: Message) -> Message:
    """Turn an earlier model's tool calls into text, and their results into user messages."""
    if isinstance(message, ToolMessage):
        return UserMessage(message.parts)
    if isinstance(message, ModelMessage) and message.calls:
        names = ", ".join(call.name for call in message.calls)
        return ModelMessage([TextPart(message.content.strip() or f"I used {names}.")], message.model)
    return message
