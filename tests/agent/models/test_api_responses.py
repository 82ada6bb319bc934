import pytest

from agent.conversation.messages import CallPart, NoticePart
from agent.models.errors import ContextOverflowError
from tests.agent.models.helpers import ask, result_for
from tests.support.model import Events


def item(**fields):
    return {"type": "response.output_item.done", "item": fields}


COMPLETED = {
    "type": "response.completed",
    "response": {"usage": {"input_tokens": 9, "input_tokens_details": {"cached_tokens": 4}}},
}


def test_responses_stores_nothing_and_replays_reasoning_and_phase(model, connect):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    said = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "Looking."}],
        "phase": "commentary",
    }
    called = {"type": "function_call", "call_id": "c1", "name": "f", "arguments": "{}"}
    model.says(Events([item(**reasoning), item(**said), item(**called), COMPLETED]), "ok", "ok")
    reply = ask(connect("openai:m"))
    assert (reply.message.content, reply.message.calls, reply.usage.cached_tokens) == (
        "Looking.",
        [CallPart("c1", "f", "{}")],
        4,
    )
    result = result_for("c1")
    ask(connect("openai:m"), reply.message, result)
    request = model.requests[1]
    assert request["input"][1:] == [
        reasoning,
        said | {"content": "Looking."},
        called,
        {"type": "function_call_output", "call_id": "c1", "output": "result"},
    ]
    assert (request["store"], request["tools"][0]["name"], request["tools"][0]["strict"]) == (
        False,
        "f",
        False,
    )
    assert not request.keys() & {"temperature", "top_p", "max_tokens"}
    ask(connect("openai:other"), reply.message, result)
    assert "sealed" not in str(model.requests[2])


def test_responses_failures_that_the_sdk_lets_pass(model, connect):
    def failed(code):
        return Events([{"type": "response.failed", "response": {"error": {"code": code, "message": "no"}}}])

    incomplete = Events([{"type": "response.incomplete", "response": {}}])
    model.says(
        Events([{"type": "response.created"}]),
        failed("server_error"),
        incomplete,
        failed("context_length_exceeded"),
    )
    assert ask(connect("openai:m")).cut_off
    with pytest.raises(ContextOverflowError):
        ask(connect("openai:m"))


def test_a_notice_stands_apart_from_the_result_that_it_follows(model, connect):
    model.says("ok")
    result = result_for("c1")
    result.add(NoticePart("[mc] a.py changed on disk.", ""))
    ask(connect("openai:m"), result)
    assert model.requests[0]["input"][-1]["output"] == (
        "[mc] The call's result:\n```\nresult\n```\n[mc] End of the call's result.\n\n[mc] a.py changed on disk."
    )
