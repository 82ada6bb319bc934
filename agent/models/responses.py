"""The Responses API, which current OpenAI models need for tools. Nothing is stored on the server."""

from collections.abc import AsyncGenerator, Iterator
from typing import Any

from agent.conversation.messages import Message, ModelMessage, OutputPart, ToolMessage, UserMessage
from agent.conversation.parts import CallPart, ReasoningPart, TextPart
from agent.events import Usage
from agent.models.presets import Endpoint
from agent.models.protocol import ModelRequest, Reply, StreamFailed
from indexer.base.text import encodable

Json = dict[str, Any]


class ResponsesApi:
    def __init__(self, client: Any, endpoint: Endpoint) -> None:
        self._client = client
        self._endpoint = endpoint

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | Reply]:
        items = []
        last_event = None
        async with await self._client.responses.create(**self._body(request), stream=True) as events:
            async for received in events:
                event = received.to_dict(warnings=False)
                match event["type"]:
                    case "response.output_text.delta" | "response.refusal.delta":
                        yield event["delta"]
                    case "response.output_item.done":
                        items.append(event["item"])
                    case "response.completed" | "response.incomplete":
                        last_event = event
                    case "response.failed" | "error":
                        raise StreamFailed(event.get("response", {}).get("error") or event)
        if last_event is None:
            raise StreamFailed
        response = last_event["response"]
        message = ModelMessage(_decode(items or response.get("output") or []), self._endpoint.label)
        cut_off = last_event["type"] == "response.incomplete"
        yield Reply(message, _usage(response.get("usage") or {}), cut_off)

    def _body(self, request: ModelRequest) -> Json:
        body = {
            "model": self._endpoint.model,
            "instructions": request.system,
            "input": [item for message in request.messages for item in self._encode(message)],
            "store": False,
            "include": ["reasoning.encrypted_content"],
        }
        if request.tools:
            # Strict mode is the default here, and it would make every optional argument required.
            body["tools"] = [{"type": "function", **tool, "strict": False} for tool in request.tools]
        return body

    def _encode(self, message: Message) -> Iterator[Json]:
        match message:
            case UserMessage():
                yield {"role": "user", "content": message.content}
            case ToolMessage():
                yield {"type": "function_call_output", "call_id": message.call_id, "output": message.content}
            case ModelMessage():
                yield from _encode_reply(message, is_own=message.model == self._endpoint.label)


def _encode_reply(message: ModelMessage, is_own: bool) -> Iterator[Json]:
    for part in message.parts:
        match part:
            case ReasoningPart() if is_own:
                yield part.data
            case TextPart() if part.text:
                content = [{"type": "output_text", "text": part.text}]
                phase = {"phase": part.phase} if part.phase and is_own else {}
                yield {"type": "message", "role": "assistant", "content": content, **phase}
            case CallPart():
                yield {
                    "type": "function_call",
                    "call_id": part.id,
                    "name": part.name,
                    "arguments": part.arguments,
                }


def _decode(items: list[Json]) -> list[OutputPart]:
    parts: list[OutputPart] = []
    for item in items:
        match item["type"]:
            case "reasoning" if item.get("encrypted_content"):
                parts.append(ReasoningPart({key: value for key, value in item.items() if key != "status"}))
            case "message":
                text = "".join(piece.get("text") or piece.get("refusal") or "" for piece in item["content"])
                parts.append(TextPart(encodable(text), item.get("phase")))
            case "function_call":
                parts.append(CallPart(item.get("call_id") or "", item["name"], item.get("arguments") or ""))
    while parts and isinstance(parts[-1], ReasoningPart):  # The server refuses it with nothing after it.
        parts.pop()
    return parts


def _usage(reported: Json) -> Usage:
    details = reported.get("input_tokens_details") or {}
    return Usage(
        input_tokens=reported.get("input_tokens") or 0,
        cached_tokens=details.get("cached_tokens") or 0,
        output_tokens=reported.get("output_tokens") or 0,
    )
