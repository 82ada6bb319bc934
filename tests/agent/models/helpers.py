"""Helpers that send single requests to the scripted server."""

import asyncio

from agent.conversation.messages import RequestPart, ResultPart, ToolMessage, UserMessage
from agent.models.cost import UsageMeter
from agent.models.types import ModelRequest
from tests.support.model import Http, delta

ON_EACH_API = {
    "chat": "deepseek:deepseek-v4-pro",
    "responses": "openai:gpt-5",
    "messages": "anthropic:claude-sonnet-4-5",
}
TOOL = {"name": "f", "description": "", "parameters": {"type": "object", "properties": {}}}
HELLO = UserMessage([RequestPart("hello")])


def ask(client, *messages, events=None):
    emit = (lambda event: None) if events is None else events.append
    return asyncio.run(client.ask(ModelRequest("system", [HELLO, *messages], [TOOL]), emit, UsageMeter()))


def shown(events):
    """Return the streamed text, without what was retracted."""
    text = ""
    for event in events:
        if event.type == "text":
            text += event.text
        elif event.to_json().get("discard_text"):
            text = ""
    return text


def notices(events):
    return [event.message for event in events if event.type == "notice"]


def result_for(call_id):
    return ToolMessage([ResultPart("result", "")], call_id)


def replayed(model, client, message):
    """Return a reply as it is encoded in the next request."""
    model.says("ok")
    ask(client, message, *(result_for(call.id) for call in message.calls))
    return model.requests[-1]["messages"][2]


def part(arguments="", name=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def error(status, **fields):
    return Http(status, {"error": fields})
