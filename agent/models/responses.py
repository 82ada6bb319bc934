"""The Responses API, which current OpenAI models need for tools. Nothing is stored on the server."""

from collections.abc import Iterator
from typing import Any

from agent.conversation.messages import Call, Message
from agent.events import Usage
from agent.models.presets import Endpoint
from agent.models.protocol import Reply, Request, StreamFailed


class ResponsesApi:
    def __init__(self, client: Any, endpoint: Endpoint) -> None:
        self._client, self._endpoint = client, endpoint

    def stream(self, request: Request) -> Iterator[str | Reply]:
        # Strict mode is the default here, and it would make every optional argument required.
        tools = [{"type": "function", **tool, "strict": False} for tool in request.tools]
        items, final = [], None
        with self._client.responses.create(
            model=self._endpoint.model,
            instructions=request.system,
            input=[item for message in request.messages for item in self._encode(message)],
            store=False,
            include=["reasoning.encrypted_content"],
            stream=True,
            **{"tools": tools} if tools else {},
        ) as stream:
            for received in stream:
                event = received.to_dict(warnings=False)
                if event["type"] in ("response.output_text.delta", "response.refusal.delta"):
                    yield event["delta"]
                elif event["type"] == "response.output_item.done":
                    items.append(event["item"])
                elif event["type"] in ("response.completed", "response.incomplete"):
                    final = event
                elif event["type"] in ("response.failed", "error"):
                    raise StreamFailed(event.get("response", {}).get("error") or event)
        if final is None:
            raise StreamFailed
        message = self._decode(items or final["response"].get("output") or [])
        yield Reply(
            message, _usage(final["response"].get("usage") or {}), final["type"] == "response.incomplete"
        )

    def _decode(self, items: list[dict[str, Any]]) -> Message:
        """`vendor` keeps the order of the items, their reasoning, and each text's phase and length."""
        message, layout = Message("assistant", origin=self._endpoint.label), list[dict[str, Any]]()
        for item in items:
            if item["type"] == "function_call":
                message.calls.append(
                    Call(item.get("call_id") or "", item["name"], item.get("arguments") or "")
                )
                layout.append({"type": "function_call"})
            elif item["type"] == "message":
                text = "".join(part.get("text") or part.get("refusal") or "" for part in item["content"])
                message.text += text
                layout.append({"type": "message", "phase": item.get("phase"), "length": len(text)})
            elif item["type"] == "reasoning" and item.get("encrypted_content"):
                layout.append({key: value for key, value in item.items() if key != "status"})
        while layout and layout[-1]["type"] == "reasoning":  # It is refused with nothing after it.
            layout.pop()
        message.vendor = {"items": layout}
        return message

    def _encode(self, message: Message) -> Iterator[dict[str, Any]]:
        if message.role == "tool":
            yield {"type": "function_call_output", "call_id": message.call_id, "output": message.content}
            return
        if message.role == "user":
            yield {"role": "user", "content": message.content}
            return
        own = message.vendor.get("items") if message.origin == self._endpoint.label else None
        layout: list[dict[str, Any]] = own or [{"type": "message"}] + [{"type": "function_call"}] * len(
            message.calls
        )
        calls, text, texts_left = (
            iter(message.calls),
            message.text,
            sum(i["type"] == "message" for i in layout),
        )
        for item in layout:
            if item["type"] == "function_call":
                call = next(calls)
                yield {
                    "type": "function_call",
                    "call_id": call.id,
                    "name": call.name,
                    "arguments": call.arguments,
                }
            elif item["type"] == "message":
                texts_left -= 1
                length = item["length"] if texts_left else len(text)
                part, text = text[:length], text[length:]
                phase = {"phase": item["phase"]} if item.get("phase") else {}
                content = [{"type": "output_text", "text": part}]
                yield from [{"type": "message", "role": "assistant", "content": content, **phase}] * bool(
                    part
                )
            else:
                yield item


def _usage(reported: dict[str, Any]) -> Usage:
    cached = (reported.get("input_tokens_details") or {}).get("cached_tokens") or 0
    return Usage(reported.get("input_tokens") or 0, cached, reported.get("output_tokens") or 0)
