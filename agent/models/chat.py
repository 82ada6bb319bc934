"""Chat Completions, with each provider's habits."""

import json
from collections.abc import Iterator
from typing import Any

from agent.conversation.messages import Call, Message
from agent.events import Usage
from agent.models.presets import Endpoint
from agent.models.protocol import Reply, Request, StreamFailed
from indexer.base.text import is_json

_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


class ChatApi:
    def __init__(self, client: Any, endpoint: Endpoint) -> None:
        self._client, self._endpoint = client, endpoint

    def stream(self, request: Request) -> Iterator[str | Reply]:
        messages = [{"role": "system", "content": request.system}, *map(self._encode, request.messages)]
        for at in range(len(messages) - 1, 0, -1):  # Some chat templates refuse two user messages in a row.
            if messages[at]["role"] == messages[at - 1]["role"] == "user":
                messages[at - 1]["content"] += "\n\n" + messages.pop(at)["content"]
        if self._endpoint.provider.marks_cache and self._endpoint.model.startswith("anthropic/"):
            for item in (messages[0], messages[-1]):
                item["content"] = [
                    {"type": "text", "text": item["content"], "cache_control": {"type": "ephemeral"}}
                ]
        tools = [{"type": "function", "function": tool} for tool in request.tools]
        reply, finish = Reply(Message("assistant", origin=self._endpoint.label), Usage()), None
        by_index: dict[int | None, Call] = {}
        # The SDK's own assembly fails on deltas that have no index.
        with self._client.chat.completions.create(
            model=self._endpoint.model,
            messages=messages,
            stream=True,
            stream_options={"include_usage": True},
            **{"tools": tools} if tools else {},
        ) as stream:
            for event in stream:
                chunk = event.to_dict(warnings=False)
                reply.usage = _usage(chunk["usage"]) if chunk.get("usage") else reply.usage
                for choice in chunk.get("choices") or ():
                    delta, finish = choice.get("delta") or {}, choice.get("finish_reason") or finish
                    if finish == "error":
                        raise StreamFailed(choice.get("error"))
                    _add_reasoning(reply.message.vendor, delta)
                    for part in delta.get("tool_calls") or ():
                        _add_to_call(reply.message.calls, by_index, part)
                    text = delta.get("content") or delta.get("refusal") or ""
                    reply.message.text += text
                    yield text
        if finish is None:
            raise StreamFailed
        reply.cut_off = finish in ("length", "content_filter")
        yield reply

    def _encode(self, message: Message) -> dict[str, Any]:
        encoded: dict[str, Any] = {"role": message.role, "content": message.content}
        if message.role == "tool":
            encoded["tool_call_id"] = message.call_id
        if message.role != "assistant":
            return encoded
        provider, own = self._endpoint.provider, message.origin == self._endpoint.label
        if provider.replays_reasoning:
            encoded["reasoning_content"] = ""
        if own:
            encoded |= {name: value for name, value in message.vendor.items() if name != "items"}
        if message.calls:
            encoded["content"] = message.content or None
            encoded["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                }
                | (call.vendor if own else _UNSIGNED if provider.signs_calls else {})
                for call in message.calls
            ]
        return encoded


def _add_to_call(calls: list[Call], by_index: dict[int | None, Call], part: dict[str, Any]) -> None:
    """An index may be absent or always 0, so a new id starts a new call. So does a second name."""
    function, index, call_id = part.get("function") or {}, part.get("index"), part.get("id") or ""
    call = by_index.get(index) if index is not None else calls[-1] if calls else None
    if call and call_id and call.id and call_id != call.id:
        call = next((earlier for earlier in calls if earlier.id == call_id), None)
    elif (
        call and function.get("name") and call.name and function.get("arguments") and is_json(call.arguments)
    ):
        call = None
    if call is None:
        call = Call(call_id, "", "")
        calls.append(call)
    by_index[index] = call
    call.id, call.name = call.id or call_id, call.name or function.get("name") or ""
    arguments = function.get("arguments") or ""
    call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
    if part.get("extra_content"):
        call.vendor["extra_content"] = part["extra_content"]


def _add_reasoning(vendor: dict[str, Any], delta: dict[str, Any]) -> None:
    for name in ("reasoning_content", "reasoning"):
        if isinstance(delta.get(name), str) and delta[name]:
            vendor[name] = vendor.get(name, "") + delta[name]
    for fragment in delta.get("reasoning_details") or ():
        details = vendor.setdefault("reasoning_details", [])
        last = details[-1] if details else {}
        same = all(last.get(key) == fragment.get(key) for key in ("type", "index"))
        if not same or fragment.get("type") == "reasoning.encrypted":
            details.append(dict(fragment))
            continue
        for key, value in fragment.items():  # A signature covers the whole text, so fragments are joined.
            if value:
                last[key] = (last.get(key) or "") + value if key in ("text", "summary") else value


def _usage(reported: dict[str, Any]) -> Usage:
    details = reported.get("prompt_tokens_details") or {}
    cached = details.get("cached_tokens") or reported.get("prompt_cache_hit_tokens") or 0
    return Usage(reported.get("prompt_tokens") or 0, cached, reported.get("completion_tokens") or 0)
