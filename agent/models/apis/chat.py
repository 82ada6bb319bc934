"""Requests for the Chat Completions API, with each provider's habits."""

from itertools import groupby
from typing import Any

import httpx2

from agent.conversation.messages import CallPart, ImagePart, InputMessage, Message, ModelMessage, ToolMessage
from agent.models.apis.base import Api, data_url
from agent.models.apis.chat_reader import ChatReader
from agent.models.apis.sdks import openai_client
from agent.models.options import Options
from agent.models.protocol import Json, ModelRequest

_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
_IMAGES_OF_RESULTS = "[mc] The images that the calls above returned:"


class ChatApi(Api):
    reader = ChatReader

    def make_client(self, key: str, http: httpx2.AsyncClient) -> Any:
        return openai_client(self._endpoint.provider, key, http)

    async def send(self, client: Any, body: Json) -> Any:
        stream = await client.chat.completions.create(
            model=body["model"], messages=[], stream=True, extra_body=body
        )
        return stream.response

    def body(self, request: ModelRequest, options: Options) -> Json:
        messages = [{"role": "system", "content": request.system}, *self._encode_all(request.messages)]
        for position in range(len(messages) - 1, 0, -1):
            roles = [message["role"] for message in messages[position - 1 : position + 1]]
            if roles == ["tool", "user"] and not options.allow("user_after_result"):
                messages.insert(position, {"role": "assistant", "content": "I have the results."})
        is_claude = self._endpoint.provider.marks_cache and self._endpoint.model.startswith("anthropic/")
        if is_claude and not request.is_one_off and options.allow("cache_control"):
            for message in (messages[0], messages[-1]):
                message["content"] = _as_parts(message["content"])
                message["content"][-1]["cache_control"] = {"type": "ephemeral"}
        body: Json = {"model": self._endpoint.model, "messages": messages}
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if options.allow("stream_options"):
            body["stream_options"] = {"include_usage": True}
        return body | self._limit(options) | self._effort(options)

    def _limit(self, options: Options) -> Json:
        if options.sends_limit:
            for name in ("max_tokens", "max_completion_tokens"):
                if options.allow(name):
                    return {name: options.output_limit}
        return {}

    def _effort(self, options: Options) -> Json:
        provider = self._endpoint.provider
        if not options.effort or not options.allow("effort", options.effort):
            return {}
        if options.effort == "none" and provider.no_thinking:
            return provider.no_thinking
        if provider.nests_effort:
            return {"reasoning": {"effort": options.effort}}
        return {"reasoning_effort": options.effort}

    def _encode_all(self, messages: list[Message]) -> list[Json]:
        encoded: list[Json] = []
        for is_input, run in groupby(messages, lambda message: isinstance(message, InputMessage)):
            if is_input:
                encoded += _encode_inputs([message for message in run if isinstance(message, InputMessage)])
            else:
                encoded += [
                    self._encode_reply(message) for message in run if isinstance(message, ModelMessage)
                ]
        return encoded

    def _encode_reply(self, message: ModelMessage) -> Json:
        is_own = self._wrote(message)
        encoded: Json = {"role": "assistant", "content": message.content}
        if self._endpoint.provider.replays_reasoning:
            encoded["reasoning_content"] = ""
        for reasoning in message.reasoning:
            if is_own and "type" not in reasoning.data:  # A block with a type came through another API.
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


def _encode_inputs(messages: list[InputMessage]) -> list[Json]:
    """All that lies between two replies: results, then one user's message, as some templates refuse two.

    A result can hold only text, so its images go in that message too.
    """
    results = [message for message in messages if isinstance(message, ToolMessage)]
    encoded: list[Json] = [
        {"role": "tool", "content": result.content, "tool_call_id": result.call_id} for result in results
    ]
    texts = [message.content for message in messages if not isinstance(message, ToolMessage)]
    if any(result.images for result in results):
        texts.insert(0, _IMAGES_OF_RESULTS)
    if texts:
        images = [image for message in messages for image in message.images]
        encoded.append({"role": "user", "content": _content("\n\n".join(texts), images)})
    return encoded


def _content(text: str, images: list[ImagePart]) -> str | list[Json]:
    if not images:
        return text
    return [
        *({"type": "image_url", "image_url": {"url": data_url(image)}} for image in images),
        *_as_parts(text),
    ]


def _as_parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
