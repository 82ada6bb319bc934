"""Proves a model's set-up with one small, paid exchange, which contains none of the user's code."""

from contextlib import aclosing

from agent.conversation.messages import Message, RequestPart, ResultPart, ToolMessage, UserMessage, new_id
from agent.events import Event
from agent.models.client import ModelClient
from agent.models.cost import UsageMeter, format_dollars
from agent.models.errors import ModelError
from agent.models.types import ModelRequest, ToolSpec
from indexer.common.settings import Settings

_TOOL = ToolSpec(
    name="get_status", description="Return the status.", parameters={"type": "object", "properties": {}}
)
_CACHEABLE_TOKENS = 4200  # Some models cache no prompt that is shorter than 4,096 tokens.


async def run_self_test(settings: Settings) -> str:
    """Have the model call a tool and read the result. Return what worked, or raise `ModelError`."""
    client = await ModelClient.connect(settings.model, settings)
    async with aclosing(client.server):
        return await _run_exchange(client)


async def _run_exchange(client: ModelClient) -> str:
    size = min(_CACHEABLE_TOKENS, client.info.window // 4)
    system = "This is a connection test. Ignore these words:" + " test" * size
    messages: list[Message] = [
        UserMessage([RequestPart("Call get_status, then say the status in one word.")])
    ]
    request = ModelRequest(system, messages, [_TOOL], size)
    events: list[Event] = []
    meter = UsageMeter()
    first = (await client.ask(request, events.append, meter)).message
    findings = "it did not call the tool that it was given"
    if first.calls:
        for call in first.calls:
            call.id = call.id or new_id()
            call.arguments = "{}"  # Invalid JSON cannot be sent back.
        results = [ToolMessage([ResultPart("ready", "")], call.id) for call in first.calls]
        request = request._replace(messages=[*messages, first, *results])
        usage = (await client.ask(request, events.append, meter)).usage
        findings = f"tools work, {usage.cached_tokens:,} of {usage.input_tokens:,} tokens came from the cache"
    cost = "unknown" if meter.usage.cost is None else format_dollars(meter.usage.cost)
    notices = (event.to_json()["message"] for event in events if event.type == "notice")
    report = " ".join([f"{findings}, window of {client.info.window:,} tokens, cost {cost}.", *notices])
    if not first.calls:
        raise ModelError(report)
    return report
