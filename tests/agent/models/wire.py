"""Single requests to the scripted server, through the real SDK."""

import asyncio

from agent.conversation.messages import ToolMessage, UserMessage
from agent.conversation.parts import RequestPart, ResultPart
from agent.models.protocol import ModelRequest
from tests.support.model import Http, delta

TOOL = {"name": "f", "description": "", "parameters": {"type": "object", "properties": {}}}
HELLO = UserMessage([RequestPart("hello")])


def ask(client, *messages):
    return asyncio.run(client.ask(ModelRequest("system", [HELLO, *messages], [TOOL]), lambda event: None))


def result_for(call_id):
    return ToolMessage([ResultPart("result", "")], call_id)


def replayed(model, client, message):
    """A reply, as it is sent back to a model."""
    model.says("ok")
    ask(client, message, *(result_for(call.id) for call in message.calls))
    return model.requests[-1]["messages"][2]


def part(arguments="", name=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def error(status, **fields):
    return Http(status, {"error": fields})
