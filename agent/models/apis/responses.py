"""The Responses API, which current OpenAI models need for tools. Nothing is stored on the server."""

from collections.abc import Iterator
from typing import Any

import httpx2

from agent.conversation.messages import (
    CallPart,
    InputMessage,
    Message,
    ModelMessage,
    OutputPart,
    ReasoningPart,
    TextPart,
    ToolMessage,
    UserMessage,
)
from agent.events import Usage
from agent.models.apis.base import Api, Piece, Reader, call_part, data_url
from agent.models.apis.sdks import openai_client
from agent.models.options import Options
from agent.models.protocol import Json, ModelRequest
from agent.models.refusals import Refusal, ending_of
from indexer.common.lenient_json import LenientJson


class ResponsesReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[LenientJson] = []
        self._text = ""
        self._has_open_call = False

    def add(self, event: LenientJson) -> Iterator[Piece]:
        delta = event["delta"].text
        match event["type"].text.removeprefix("response."):
            case "output_text.delta" | "refusal.delta" if delta:
                self._text += delta
                yield Piece("text", delta)
            case "reasoning_text.delta" | "reasoning_summary_text.delta" if delta:
                yield Piece("reasoning", delta)
            case "function_call_arguments.delta" if delta:
                self._has_open_call = True
                yield Piece("call", delta)
            case "output_item.added" if event["item"]["type"].text == "reasoning":
                yield Piece("reasoning", "")
            case "output_item.done":
                self._has_open_call = False
                self._items.append(event["item"])
            case "completed" | "incomplete" | "failed" as status:
                self._end(event["response"], status)
            case "" if event["object"].text == "response":
                self._end(event, event["status"].text)

    def take_done(self) -> None:
        if not self._has_open_call:
            super().take_done()

    def parts(self) -> list[OutputPart]:
        parts = [part for item in self._items for part in _decode(item)]
        if self._text and not any(isinstance(part, TextPart) and part.text for part in parts):
            parts.append(TextPart(self._text))
        while parts and isinstance(parts[-1], ReasoningPart):  # The server refuses it with nothing after it.
            parts.pop()
        return parts

    def _end(self, response: LenientJson, status: str) -> None:
        self.usage = _usage(response["usage"])
        if status == "failed":
            raise Refusal(body=response["error"].value or "the reply failed")
        if len(list(response["output"])) > len(self._items):
            self._items = list(response["output"])
        if status == "incomplete":
            self.ending = ending_of(response["incomplete_details"]["reason"].text or "length")
        else:
            self.ending = "complete"


class ResponsesApi(Api):
    reader = ResponsesReader

    def make_client(self, key: str, http: httpx2.AsyncClient) -> Any:
        return openai_client(self._endpoint.provider, key, http)

    async def send(self, client: Any, body: Json) -> Any:
        return (await client.responses.create(stream=True, extra_body=body)).response

    def body(self, request: ModelRequest, options: Options) -> Json:
        body: Json = {
            "model": self._endpoint.model,
            "instructions": request.system,
            "input": [item for message in request.messages for item in self._encode(message, options)],
        }
        if request.tools:
            # Strict mode is the default here, and it would make every optional argument required.
            strict = {"strict": False} if options.allow("strict") else {}
            body["tools"] = [{"type": "function", **tool, **strict} for tool in request.tools]
        if options.allow("store"):
            body["store"] = False
        if options.allow("include"):
            body["include"] = ["reasoning.encrypted_content"]
        if options.sends_limit and options.allow("max_output_tokens"):
            body["max_output_tokens"] = options.output_limit
        if options.effort and options.allow("effort", options.effort):
            body["reasoning"] = {"effort": options.effort}
        return body

    def _encode(self, message: Message, options: Options) -> Iterator[Json]:
        match message:
            case UserMessage():
                yield {"role": "user", "content": _content(message)}
            case ToolMessage():
                yield {
                    "type": "function_call_output",
                    "call_id": message.call_id,
                    "output": _content(message),
                }
            case ModelMessage():
                yield from _encode_reply(message, self._wrote(message), options)


def _content(message: InputMessage) -> str | list[Json]:
    if not message.images:
        return message.content
    images = [
        {"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in message.images
    ]
    return [*images, {"type": "input_text", "text": message.content}]


def _encode_reply(message: ModelMessage, is_own: bool, options: Options) -> Iterator[Json]:
    for part in message.parts:
        match part:
            case ReasoningPart() if is_own and part.data.get("type") == "reasoning":
                yield part.data
            case TextPart() if part.text:
                content = [{"type": "output_text", "text": part.text}]
                phase = {"phase": part.phase} if part.phase and is_own and options.allow("phase") else {}
                yield {"type": "message", "role": "assistant", "content": content, **phase}
            case CallPart():
                yield {
                    "type": "function_call",
                    "call_id": part.id,
                    "name": part.name,
                    "arguments": part.arguments,
                }


def _decode(item: LenientJson) -> Iterator[OutputPart]:
    match item["type"].text:
        case "reasoning" if item["encrypted_content"]:
            yield ReasoningPart({key: value for key, value in item.fields.items() if key != "status"})
        case "message":
            pieces = (piece["text"].text or piece["refusal"].text for piece in item["content"])
            yield TextPart(item["content"].text or "".join(pieces), item["phase"].text or None)
        case "function_call":
            yield call_part(item["call_id"], item["name"], item["arguments"])


def _usage(reported: LenientJson) -> Usage:
    details = reported["input_tokens_details"]
    return Usage(
        input_tokens=reported["input_tokens"].count,
        cached_tokens=details["cached_tokens"].count,
        cache_write_tokens=details["cache_write_tokens"].count,
        output_tokens=reported["output_tokens"].count,
    )
