"""The server's side of the three APIs: encodes a reply as events, and validates a request."""

import json
from dataclasses import dataclass, field


@dataclass
class ScriptedReply:
    """A reply, on no particular API. Each call has `id`, `name` and `arguments`."""

    text: str = ""
    calls: list = field(default_factory=list)
    thinking: str = ""
    usage: tuple = (0, 0, 5)  # Input, the cached part of it, and output.


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def named(kind, **fields):
    """An event with its name on a line of its own, as the Messages API sends it."""
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def pieces(text):
    return [text[at : at + 7] for at in range(0, len(text), 7)]


def halves(text):
    return text[:5], text[5:]


def signature(thinking):
    return f"signed:{thinking[::-1]}"


def chat_events(reply):
    events = [delta(reasoning_content=piece) for piece in pieces(reply.thinking)]
    events += [delta(content=piece) for piece in pieces(reply.text)]
    for index, call in enumerate(reply.calls):
        opening = {"id": call["id"], "function": {"name": call["name"], "arguments": ""}}
        parts = [opening, *({"function": {"arguments": half}} for half in halves(call["arguments"]))]
        events += [delta(tool_calls=[{"index": index, **part}]) for part in parts]
    input_tokens, cached, output_tokens = reply.usage
    usage = {
        "prompt_tokens": input_tokens,
        "prompt_tokens_details": {"cached_tokens": cached},
        "completion_tokens": output_tokens,
    }
    finish = delta("tool_calls" if reply.calls else "stop")
    return [*events, finish, {"choices": [], "usage": usage}, "data: [DONE]\n\n"]


def responses_events(reply):
    events, items = [], []

    def add(item, kind, deltas):
        events.append({"type": "response.output_item.added", "item": {"type": item["type"]}})
        events.extend({"type": f"response.{kind}.delta", "delta": piece} for piece in deltas)
        events.append({"type": "response.output_item.done", "item": item})
        items.append(item)

    if reply.thinking:
        summary = [{"type": "summary_text", "text": reply.thinking}]
        item = {
            "type": "reasoning",
            "id": "rs_1",
            "summary": summary,
            "encrypted_content": signature(reply.thinking),
        }
        add(item, "reasoning_summary_text", pieces(reply.thinking))
    if reply.text:
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": reply.text}],
        }
        add(item, "output_text", pieces(reply.text))
    for call in reply.calls:
        item = {
            "type": "function_call",
            "call_id": call["id"],
            "name": call["name"],
            "arguments": call["arguments"],
        }
        add(item, "function_call_arguments", halves(call["arguments"]))
    input_tokens, cached, output_tokens = reply.usage
    usage = {
        "input_tokens": input_tokens,
        "input_tokens_details": {"cached_tokens": cached},
        "output_tokens": output_tokens,
    }
    return [*events, {"type": "response.completed", "response": {"output": items, "usage": usage}}]


def messages_events(reply):
    blocks = []
    if reply.thinking:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(reply.thinking)]
        deltas.append({"type": "signature_delta", "signature": signature(reply.thinking)})
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if reply.text:
        blocks.append(
            (
                {"type": "text", "text": ""},
                [{"type": "text_delta", "text": piece} for piece in pieces(reply.text)],
            )
        )
    for call in reply.calls:
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves(call["arguments"])]
        blocks.append(({"type": "tool_use", "id": call["id"], "name": call["name"], "input": {}}, deltas))
    input_tokens, cached, output_tokens = reply.usage
    usage = {"input_tokens": input_tokens - cached, "cache_read_input_tokens": cached, "output_tokens": 1}
    events = [
        named("message_start", message={"role": "assistant", "content": [], "usage": usage}),
        named("ping"),
    ]
    for index, (block, deltas) in enumerate(blocks):
        events.append(named("content_block_start", index=index, content_block=block))
        events += [named("content_block_delta", index=index, delta=piece) for piece in deltas]
        events.append(named("content_block_stop", index=index))
    finish = {"stop_reason": "tool_use" if reply.calls else "end_turn"}
    return [
        *events,
        named("message_delta", delta=finish, usage={"output_tokens": output_tokens}),
        named("message_stop"),
    ]


EVENTS = {"chat": chat_events, "responses": responses_events, "messages": messages_events}


def steps_in(api, request):
    """Decode a request into (kind, value) pairs that are the same on every API. Fail if it is invalid."""
    steps = list(
        {"chat": _chat_steps, "responses": _responses_steps, "messages": _messages_steps}[api](request)
    )
    waiting = []
    for kind, value in steps:
        if kind == "call":
            waiting.append(value[0])
        elif kind == "result":
            assert value[0] == waiting.pop(0)
        elif kind == "user":
            assert not waiting
    assert not waiting
    return steps


def _content_steps(role, content):
    for part in [{"text": content}] if isinstance(content, str) else content:
        if "text" in part:
            assert part["text"].strip()
            yield role, part["text"]
        elif "source" in part:
            yield "image", f"data:{part['source']['media_type']};base64,{part['source']['data']}"
        else:
            yield "image", part["image_url"] if part["type"] == "input_image" else part["image_url"]["url"]


def _result_steps(call_id, content):
    steps = list(_content_steps("text", content))
    yield "result", (call_id, dict(steps)["text"])
    yield from (step for step in steps if step[0] == "image")


def _chat_steps(request):
    for message in request["messages"][1:]:
        if message["role"] == "tool":
            assert "image_url" not in json.dumps(message["content"])
            yield from _result_steps(message["tool_call_id"], message["content"])
            continue
        assert message.keys() <= {"role", "content", "tool_calls", "reasoning_content"}
        if message.get("reasoning_content"):
            yield "thinking", message["reasoning_content"]
        yield from _content_steps(message["role"], message["content"] or [])
        for call in message.get("tool_calls", ()):
            yield "call", (call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))


def _responses_steps(request):
    for item in request["input"]:
        match item.get("type"):
            case "reasoning":
                assert item["encrypted_content"] == signature(item["summary"][0]["text"])
                yield "thinking", item["summary"][0]["text"]
            case "function_call":
                yield "call", (item["call_id"], item["name"], json.loads(item["arguments"]))
            case "function_call_output":
                yield from _result_steps(item["call_id"], item["output"])
            case _:
                yield from _content_steps(item["role"], item["content"])


def _messages_steps(request):
    roles = [message["role"] for message in request["messages"]]
    assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]
    assert request["max_tokens"] > request.get("thinking", {}).get("budget_tokens", 0)
    assert json.dumps(request).count('"cache_control"') <= 4
    for message in request["messages"]:
        assert message["content"]
        for block in message["content"]:
            match block["type"]:
                case "thinking":
                    assert block == {
                        "type": "thinking",
                        "thinking": block["thinking"],
                        "signature": signature(block["thinking"]),
                    }
                    yield "thinking", block["thinking"]
                case "tool_use":
                    assert request["tools"] and isinstance(block["input"], dict)
                    yield "call", (block["id"], block["name"], block["input"])
                case "tool_result":
                    yield from _result_steps(block["tool_use_id"], block["content"])
                case _:
                    yield from _content_steps(message["role"], [block])
