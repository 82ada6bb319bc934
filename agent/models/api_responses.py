"""The adapter for OpenAI's Responses API. It asks the server to store nothing."""

from collections.abc import Iterator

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
from agent.models.api import (
    ReplyParser,
    cache_key_field,
    data_url,
    parse_finish_reason,
    parse_tool_call,
    without_trailing_reasoning,
)
from agent.models.errors import ErrorResponse
from agent.models.options import RequestOptions
from agent.models.providers import Endpoint
from agent.models.types import Delta, Json, ModelRequest
from indexer.common.lenient_json import LenientJson


class ResponsesParser(ReplyParser):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[LenientJson] = []
        self._text = ""
        self._has_unfinished_call = False

    def feed(self, event: LenientJson) -> Iterator[Delta]:
        delta = event["delta"].text
        match event["type"].text.removeprefix("response."):
            case "output_text.delta" | "refusal.delta" if delta:
                self._text += delta
                yield Delta("text", delta)
            case "reasoning_text.delta" | "reasoning_summary_text.delta" if delta:
                yield Delta("reasoning", delta)
            case "function_call_arguments.delta" if delta:
                self._has_unfinished_call = True
                yield Delta("call", delta)
            case "output_item.added":
                self.may_pause = event["item"]["type"].text != "message"
                if event["item"]["type"].text == "reasoning":
                    yield Delta("reasoning", "")
            case "output_item.done":
                self.may_pause = False
                self._has_unfinished_call = False
                self._items.append(event["item"])
            case "completed" | "incomplete" | "failed" as status:
                self._finish(event["response"], status)
            case "" if event["object"].text == "response":
                self._finish(event, event["status"].text)

    def feed_done(self) -> None:
        if not self._has_unfinished_call:
            super().feed_done()

    def parts(self) -> list[OutputPart]:
        parts = [part for item in self._items for part in _parse_item(item)]
        if self._text and not any(isinstance(part, TextPart) and part.text for part in parts):
            parts.append(TextPart(self._text))
        return without_trailing_reasoning(parts)

    def _finish(self, response: LenientJson, status: str) -> None:
        self.usage = _parse_usage(response["usage"])
        if status == "failed":
            raise ErrorResponse(body=response["error"].value or "the reply failed")
        if len(list(response["output"])) > len(self._items):
            self._items = list(response["output"])
        reason = response["incomplete_details"]["reason"].text or "length"
        self.finish_reason = parse_finish_reason(reason) if status == "incomplete" else "complete"


def build_body(endpoint: Endpoint, request: ModelRequest, options: RequestOptions) -> Json:
    items = [item for message in request.messages for item in _encode_message(message, options)]
    body: Json = {"model": endpoint.model, "instructions": request.system, "input": items}
    if request.tools:
        # Strict mode is the default here, and it would make every optional argument required.
        strict = {"strict": False} if options.try_option("strict") else {}
        body["tools"] = [{"type": "function", **tool, **strict} for tool in request.tools]
    if options.try_option("store"):
        body["store"] = False
    if options.try_option("include"):
        body["include"] = ["reasoning.encrypted_content"]
    if limit_field := options.choose_output_limit_field("max_output_tokens"):
        body[limit_field] = options.output_limit
    if effort := options.choose_effort():
        body["reasoning"] = {"effort": effort}
    may_reason = effort != "none" and not endpoint.model.lower().startswith(("gpt-3", "gpt-4"))
    if may_reason and options.try_option("summary"):
        body.setdefault("reasoning", {})["summary"] = "auto"
    return body | cache_key_field(request, options)


def _encode_message(message: Message, options: RequestOptions) -> Iterator[Json]:
    match message:
        case UserMessage():
            yield {"role": "user", "content": _encode_content(message)}
        case ToolMessage(call_id=call_id):
            yield {"type": "function_call_output", "call_id": call_id, "output": _encode_content(message)}
        case ModelMessage():
            yield from _encode_reply(message, options)


def _encode_content(message: InputMessage) -> str | list[Json]:
    if not message.images:
        return message.content
    images = [
        {"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in message.images
    ]
    return [*images, {"type": "input_text", "text": message.content}]


def _encode_reply(message: ModelMessage, options: RequestOptions) -> Iterator[Json]:
    for part in message.parts:
        match part:
            case ReasoningPart() if part.data.get("type") == "reasoning":
                yield part.data
            case TextPart() if part.text:
                phase = {"phase": part.phase} if part.phase and options.try_option("phase") else {}
                yield {"type": "message", "role": "assistant", "content": part.text, **phase}
            case CallPart(id=call_id, name=name, arguments=arguments):
                yield {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}


def _parse_item(item: LenientJson) -> Iterator[OutputPart]:
    match item["type"].text:
        case "reasoning" if item["encrypted_content"]:
            yield ReasoningPart({key: value for key, value in item.fields.items() if key != "status"})
        case "message":
            texts = (part["text"].text or part["refusal"].text for part in item["content"])
            yield TextPart(item["content"].text or "".join(texts), item["phase"].text or None)
        case "function_call":
            yield parse_tool_call(item["call_id"], item["name"], item["arguments"])


def _parse_usage(reported: LenientJson) -> Usage:
    details = reported["input_tokens_details"]
    return Usage(
        input_tokens=reported["input_tokens"].count,
        cached_tokens=details["cached_tokens"].count,
        cache_write_tokens=details["cache_write_tokens"].count,
        output_tokens=reported["output_tokens"].count,
    )
