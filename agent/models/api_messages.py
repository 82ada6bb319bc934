"""The adapter for Anthropic's Messages API."""

import json
import re
from collections.abc import Iterator
from itertools import groupby

from agent.conversation.messages import (
    CallPart,
    Message,
    ModelMessage,
    OutputPart,
    ReasoningPart,
    TextPart,
    ToolMessage,
)
from agent.events import Usage
from agent.models.api import (
    ReplyParser,
    add_cache_markers,
    arguments_json,
    parse_finish_reason,
    parse_tool_call,
    without_trailing_reasoning,
)
from agent.models.options import RequestOptions
from agent.models.providers import Endpoint
from agent.models.types import Delta, Json, ModelRequest
from indexer.common.lenient_json import LenientJson

_THINKING_BLOCK_TYPES = ("thinking", "redacted_thinking")
_THINKING_BUDGETS = {"low": 2048, "medium": 8192, "high": 16_000}  # Tokens, by effort.
_MIN_THINKING_BUDGET = 1024
_THINKS_BY_DEFAULT = re.compile(r"claude-[a-z]+-([5-9]|1\d)\b")  # Claude 5 and later.


class MessagesParser(ReplyParser):
    def __init__(self) -> None:
        super().__init__()
        self._parts: list[OutputPart] = []
        self._parts_by_index: dict[str, OutputPart] = {}
        self._token_counts: dict[str, int] = {}

    def feed(self, event: LenientJson) -> Iterator[Delta]:
        match event["type"].text:
            case "message_start":
                self._update_usage(event["message"]["usage"])
            case "content_block_start":
                self.may_pause = event["content_block"]["type"].text != "text"
                yield from self._start_block(event["index"].text, event["content_block"])
            case "content_block_delta":
                yield from self._extend_block(event["index"].text, event["delta"])
            case "content_block_stop":
                self.may_pause = False
            case "message_delta":
                self._update_usage(event["usage"])
                if reason := event["delta"]["stop_reason"].text:
                    has_calls = any(isinstance(part, CallPart) for part in self._parts)
                    self.finish_reason = parse_finish_reason(reason, has_calls=has_calls)
            case "message_stop":
                self.feed_done()
            case "message":
                for block in event["content"]:
                    yield from self._start_block("", block)
                self._update_usage(event["usage"])
                self.finish_reason = parse_finish_reason(event["stop_reason"].text)

    def parts(self) -> list[OutputPart]:
        return without_trailing_reasoning(self._parts)

    def _start_block(self, index: str, block: LenientJson) -> Iterator[Delta]:
        part: OutputPart
        match block["type"].text:
            case "text":
                part = TextPart(block["text"].text)
                if part.text:
                    yield Delta("text", part.text)
            case "tool_use":
                part = parse_tool_call(block["id"], block["name"], block["input"] or LenientJson())
            case kind if kind in _THINKING_BLOCK_TYPES:
                part = ReasoningPart(dict(block.fields))
                yield Delta("reasoning", block["thinking"].text)
            case _:
                self._parts_by_index.pop(index, None)
                return
        self._parts.append(part)
        self._parts_by_index[index] = part

    def _extend_block(self, index: str, delta: LenientJson) -> Iterator[Delta]:
        if delta["text"].text and not isinstance(self._parts_by_index.get(index), TextPart):
            # The server omitted `content_block_start`.
            yield from self._start_block(index, LenientJson({"type": "text"}))
        match self._parts_by_index.get(index):
            case TextPart() as part if delta["text"].text:
                part.text += delta["text"].text
                yield Delta("text", delta["text"].text)
            case CallPart() as call if delta["partial_json"]:
                arguments = arguments_json(delta["partial_json"])
                call.arguments += arguments
                yield Delta("call", arguments)
            case ReasoningPart(data) if delta["thinking"] or delta["signature"]:
                for name in ("thinking", "signature"):
                    data[name] = LenientJson(data)[name].text + delta[name].text
                yield Delta("reasoning", delta["thinking"].text)

    def _update_usage(self, reported: LenientJson) -> None:
        """Record running totals. Unlike the other APIs, this one excludes cached tokens from `input_tokens`."""
        self._token_counts |= {name: reported[name].count for name in reported.fields if reported[name].count}
        read = self._token_counts.get("cache_read_input_tokens", 0)
        written = self._token_counts.get("cache_creation_input_tokens", 0)
        self.usage = Usage(
            input_tokens=self._token_counts.get("input_tokens", 0) + read + written,
            cached_tokens=read,
            cache_write_tokens=written,
            output_tokens=self._token_counts.get("output_tokens", 0),
        )


def build_body(endpoint: Endpoint, request: ModelRequest, options: RequestOptions) -> Json:
    body: Json = {
        "model": endpoint.model,
        "max_tokens": options.output_limit,
        "system": [{"type": "text", "text": request.system}],
        "messages": _encode_messages(request.messages),
    }
    if not request.is_one_off:
        add_cache_markers(body, options)
    if request.tools:
        # Otherwise the server sends each argument, such as a whole file, only once it is complete.
        eager = {"eager_input_streaming": True} if options.try_option("eager_input") else {}
        body["tools"] = [
            {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
            | eager
            for tool in request.tools
        ]
    return body | _thinking_fields(endpoint.model, options)


def _encode_messages(messages: list[Message]) -> list[Json]:
    """Merge consecutive messages of one role, because roles must alternate."""
    groups = groupby(messages, lambda message: "assistant" if isinstance(message, ModelMessage) else "user")
    return [
        {"role": role, "content": [block for message in group for block in _encode_blocks(message)]}
        for role, group in groups
    ]


def _encode_blocks(message: Message) -> list[Json]:
    if isinstance(message, ModelMessage):
        return list(_reply_blocks(message))
    images = [
        {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.data}}
        for image in message.images
    ]
    blocks: list[Json] = [*images, {"type": "text", "text": message.content}]
    if isinstance(message, ToolMessage):
        content = blocks if images else message.content
        return [{"type": "tool_result", "tool_use_id": message.call_id, "content": content}]
    return blocks


def _reply_blocks(message: ModelMessage) -> Iterator[Json]:
    for part in message.parts:
        match part:
            case ReasoningPart() if part.data.get("type") in _THINKING_BLOCK_TYPES:
                yield part.data
            case TextPart() if part.text.strip():  # The server rejects a blank block.
                yield {"type": "text", "text": part.text}
            case CallPart():
                arguments = json.loads(part.arguments)
                yield {"type": "tool_use", "id": part.id, "name": part.name, "input": arguments}


def _thinking_fields(model: str, options: RequestOptions) -> Json:
    """Ask for an effort level and summaries, or for a token budget if the model is older."""
    effort = options.choose_effort()
    if effort == "none":
        return {"thinking": {"type": "disabled"}}
    if (effort or _THINKS_BY_DEFAULT.search(model)) and options.try_option("adaptive_thinking"):
        display = {"display": "summarized"} if options.try_option("summary") else {}
        config = {"output_config": {"effort": effort}} if effort else {}
        return {"thinking": {"type": "adaptive", **display}, **config}
    budget = min(_THINKING_BUDGETS.get(effort, 0), options.output_limit // 2)
    if budget < _MIN_THINKING_BUDGET:
        return {}
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}
