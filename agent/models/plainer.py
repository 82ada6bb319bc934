"""A request without something that its model cannot take, on whichever API. The conversation keeps all of it."""

from msgspec import structs

from agent.conversation.messages import (
    ImagePart,
    Message,
    ModelMessage,
    NoticePart,
    ReasoningPart,
    TextPart,
    ToolMessage,
    UserMessage,
    images_in,
)
from agent.models.options import Options
from agent.models.protocol import ModelRequest

_NO_TOOLS = "You have no tools. Answer from the code that you are shown, and say what you would need to see."
_UNSEEN = "You cannot see this image. Say so if it matters."


def allowed_form(request: ModelRequest, options: Options) -> ModelRequest:
    messages = request.messages
    # Each is refused for itself, so that a damaged one does not keep a later one from being tried.
    if unseen := {image.id for image in images_in(messages) if not options.allow("images", image.id)}:
        messages = [_without_images(message, unseen) for message in messages]
    has_reasoning = any(isinstance(message, ModelMessage) and message.reasoning for message in messages)
    if has_reasoning and not options.allow("past_reasoning"):
        messages = [_without_reasoning(message) for message in messages]
    if request.tools and not options.allow("tools"):
        messages = [_without_calls(message) for message in messages]
        request = request._replace(system=f"{request.system}\n\n{_NO_TOOLS}", tools=[])
    return request._replace(messages=messages)


def _without_images(message: Message, unseen: set[str]) -> Message:
    if isinstance(message, ModelMessage):
        return message
    parts = [
        NoticePart(f"{part.text} {_UNSEEN}", "")
        if isinstance(part, ImagePart) and part.id in unseen
        else part
        for part in message.parts
    ]
    return structs.replace(message, parts=parts)


def _without_reasoning(message: Message) -> Message:
    if not isinstance(message, ModelMessage):
        return message
    return structs.replace(
        message, parts=[part for part in message.parts if not isinstance(part, ReasoningPart)]
    )


def _without_calls(message: Message) -> Message:
    """Another model's calls become words, and their results messages of the user's."""
    if isinstance(message, ToolMessage):
        return UserMessage(message.parts)
    if isinstance(message, ModelMessage) and message.calls:
        names = ", ".join(call.name for call in message.calls)
        return ModelMessage([TextPart(message.content.strip() or f"I used {names}.")], message.model)
    return message
