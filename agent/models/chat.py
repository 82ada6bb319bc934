"""The Chat Completions API, with each provider's habits."""

from collections.abc import AsyncGenerator
from typing import Any

from agent.conversation.messages import Message, ModelMessage, ToolMessage, UserMessage
from agent.conversation.parts import CallPart
from agent.models.chat_chunks import ReplyBuilder
from agent.models.presets import Endpoint
from agent.models.protocol import ModelRequest, Reply

Json = dict[str, Any]

_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


class ChatApi:
    def __init__(self, client: Any, endpoint: Endpoint) -> None:
        self._client = client
        self._endpoint = endpoint

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | Reply]:
        body = {
            "model": self._endpoint.model,
            "messages": self._encode_messages(request),
            "stream_options": {"include_usage": True},
        }
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        builder = ReplyBuilder()
        async with await self._client.chat.completions.create(**body, stream=True) as chunks:
            async for chunk in chunks:
                yield builder.add(chunk.to_dict(warnings=False))
        yield builder.finish(self._endpoint.label)

    def _encode_messages(self, request: ModelRequest) -> list[Json]:
        encoded: list[Json] = [{"role": "system", "content": request.system}]
        for message in request.messages:
            if isinstance(message, UserMessage) and encoded[-1]["role"] == "user":
                encoded[-1]["content"] += f"\n\n{message.content}"  # Some chat templates refuse two in a row.
            else:
                encoded.append(self._encode(message))
        if self._endpoint.provider.marks_cache and self._endpoint.model.startswith("anthropic/"):
            for item in (encoded[0], encoded[-1]):
                item["content"] = [
                    {"type": "text", "text": item["content"], "cache_control": {"type": "ephemeral"}}
                ]
        return encoded

    def _encode(self, message: Message) -> Json:
        match message:
            case UserMessage():
                return {"role": "user", "content": message.content}
            case ToolMessage():
                return {"role": "tool", "content": message.content, "tool_call_id": message.call_id}
            case ModelMessage():
                return self._encode_reply(message)

    def _encode_reply(self, message: ModelMessage) -> Json:
        is_own = message.model == self._endpoint.label
        encoded: Json = {"role": "assistant", "content": message.content}
        if self._endpoint.provider.replays_reasoning:
            encoded["reasoning_content"] = ""
        if is_own:
            for reasoning in message.reasoning:
                encoded |= reasoning.data
        if message.calls:
            encoded["content"] = message.content or None
            encoded["tool_calls"] = [self._encode_call(call, is_own) for call in message.calls]
        return encoded

    def _encode_call(self, call: CallPart, is_own: bool) -> Json:
        encoded = {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": call.arguments},
        }
        if is_own:
            return encoded | call.vendor_fields
        if self._endpoint.provider.signs_calls:
            return encoded | _UNSIGNED
        return encoded
