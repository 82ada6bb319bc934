"""Requests for Anthropic's Messages API."""

import json
from collections.abc import Iterator
from typing import Any

import httpx2

from agent.conversation.messages import (
    CallPart,
    InputMessage,
    Message,
    ModelMessage,
    ReasoningPart,
    TextPart,
    ToolMessage,
)
from agent.models.apis.base import Api
from agent.models.apis.messages_reader import THINKING_BLOCKS, MessagesReader
from agent.models.apis.sdks import anthropic_client
from agent.models.options import Options
from agent.models.protocol import Json, ModelRequest

_THINKING_BUDGETS = {"low": 2048, "medium": 8192, "high": 16_000}  # Tokens, for a model that takes no effort.
_LEAST_BUDGET = 1024


class MessagesApi(Api):
    reader = MessagesReader

    def make_client(self, key: str, http: httpx2.AsyncClient) -> Any:
        return anthropic_client(self._endpoint.provider, key, http)

    async def send(self, client: Any, body: Json) -> Any:
        stream = await client.messages.create(
            model="", messages=[], max_tokens=1, stream=True, extra_body=body
        )
        return stream.response

    def body(self, request: ModelRequest, options: Options) -> Json:
        system = [{"type": "text", "text": request.system}]
        turns = self._turns(request.messages)
        if not request.is_one_off and options.allow("cache_control"):
            _mark_for_caching(system, turns)
        body: Json = {
            "model": self._endpoint.model,
            "max_tokens": options.output_limit,
            "system": system,
            "messages": turns,
        }
        if request.tools:
            body["tools"] = [
                {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
                for tool in request.tools
            ]
        return body | _thinking(options)

    def _turns(self, messages: list[Message]) -> list[Json]:
        """Roles alternate, so the results of parallel calls share one turn."""
        turns: list[Json] = []
        for message in messages:
            role = "assistant" if isinstance(message, ModelMessage) else "user"
            if not turns or turns[-1]["role"] != role:
                turns.append({"role": role, "content": []})
            turns[-1]["content"] += self._blocks(message)
        return turns

    def _blocks(self, message: Message) -> list[Json]:
        if isinstance(message, ModelMessage):
            return list(_reply_blocks(message, self._wrote(message)))
        if isinstance(message, ToolMessage):
            content = _input_blocks(message) if message.images else message.content
            return [{"type": "tool_result", "tool_use_id": message.call_id, "content": content}]
        return _input_blocks(message)


def _input_blocks(message: InputMessage) -> list[Json]:
    images = [
        {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.data}}
        for image in message.images
    ]
    return [*images, {"type": "text", "text": message.content}]


def _reply_blocks(message: ModelMessage, is_own: bool) -> Iterator[Json]:
    for part in message.parts:
        match part:
            case ReasoningPart() if is_own and part.data.get("type") in THINKING_BLOCKS:
                yield part.data
            case TextPart() if part.text.strip():  # A blank block is refused.
                yield {"type": "text", "text": part.text}
            case CallPart():
                yield {
                    "type": "tool_use",
                    "id": part.id,
                    "name": part.name,
                    "input": json.loads(part.arguments),
                }


def _mark_for_caching(system: list[Json], turns: list[Json]) -> None:
    """Mark the preamble, which conversations share, the end of this request, and the end of the one before.

    The server looks for a cached prefix only 20 blocks back from a mark, and parallel calls can add more.
    """
    inputs = [turn["content"] for turn in turns if turn["role"] == "user"]
    for blocks in (system, *inputs[-2:]):
        blocks[-1]["cache_control"] = {"type": "ephemeral"}


def _thinking(options: Options) -> Json:
    """Newer models take an effort and choose how long to think. Older ones take a budget."""
    effort = options.effort
    if not effort:
        return {}
    if effort == "none":
        return {"thinking": {"type": "disabled"}} if options.allow("effort", effort) else {}
    if options.allow("adaptive_thinking"):
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}
    budget = min(_THINKING_BUDGETS[effort], options.output_limit // 2)
    if budget >= _LEAST_BUDGET and options.allow("effort", effort):
        return {"thinking": {"type": "enabled", "budget_tokens": budget}}
    return {}
