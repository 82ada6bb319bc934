"""A model's own call ids and reasoning go back unchanged, and only what has become invalid is dropped."""

import json
import re

import pytest

from agent.conversation.messages import CallPart, ModelMessage, ReasoningPart, TextPart
from indexer.common.errors import McError
from tests.agent.models.helpers import HELLO, ask, error, notices, result_for
from tests.support.apis import ScriptedReply, signature
from tests.support.model import call

CLAUDE = "anthropic:claude-sonnet-5"


def stale_signature(position):
    reason = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
    return error(400, type="invalid_request_error", message=f"messages.{position}.content.0: {reason}")


def thoughts(model, number=-1):
    return [value for kind, value in model.steps(number) if kind == "thinking"]


def test_after_the_instructions_change_only_the_stale_thinking_goes(repo, model, providers):
    system_prompts = {}

    def think(request):
        for position, message in enumerate(request["messages"]):
            thought = message["content"][0].get("thinking")
            if thought and system_prompts[thought] != request["system"]:
                return stale_signature(position)
        thought = f"thought {len(system_prompts)}"
        system_prompts[thought] = request["system"]
        return ScriptedReply("Done.", thinking=thought)

    model.default = think
    repo.mc("ask", "-m", CLAUDE, "--budget", "0", "first")
    repo.write("AGENTS.md", "Use tabs.\n")
    for question in ("second", "third"):
        repo.mc("ask", "-m", CLAUDE, "--budget", "0", "--continue", question)
    assert [thoughts(model, number) for number in range(4)] == [[], ["thought 0"], [], ["thought 1"]]
    assert all("thinking" in request for request in model.requests)


@pytest.mark.parametrize(
    ("refusal", "kept"), [(stale_signature(3), ["a"]), (error(400, message="Bad signature"), [])]
)
def test_thinking_before_the_stale_block_and_new_thinking_are_kept(model, connect, refusal, kept):
    def exchange(thought):
        block = {"type": "thinking", "thinking": thought, "signature": signature(thought)}
        return [ModelMessage([ReasoningPart(block), TextPart("Done.")], CLAUDE), HELLO]

    history = [*exchange("a"), *exchange("b"), *exchange("c")]
    model.says(refusal, "ok", "ok")
    client = connect(CLAUDE)
    ask(client, *history)
    ask(client, *history, *exchange("d"))
    assert (thoughts(model, 1), thoughts(model, 2)) == (kept, [*kept, "d"])


def test_reasoning_is_not_deleted_unless_that_helps(model, connect):
    reply = ModelMessage([ReasoningPart({"type": "thinking"}), TextPart("Done.")], CLAUDE)
    model.says(stale_signature(1), error(403, message="no"))
    with pytest.raises(McError, match="403"):
        ask(connect(CLAUDE), reply, HELLO)
    assert reply.reasoning


def test_a_server_that_takes_no_past_reasoning_is_asked_once_and_reported(model, connect):
    reply = ModelMessage([ReasoningPart({"reasoning_content": "Hm."}), TextPart("Done.")], "m")
    model.says(error(400, message="property 'reasoning_content' is unsupported"), "ok", "ok")
    client, events = connect("m"), []
    for _ in range(2):
        ask(client, reply, HELLO, events=events)
    assert ["Hm." in str(request) for request in model.requests] == [True, False, False]
    assert reply.reasoning and "refuses its own earlier reasoning" in notices(events)[0]


def call_ids(model):
    return [value[0] for kind, value in model.steps() if kind in ("call", "result")]


def test_a_server_that_refuses_its_own_call_id_gets_a_portable_one(model, connect):
    call_id = "x" * 41
    model.says(error(400, message="Invalid 'messages[2].tool_calls[0].id': string too long."), "ok")
    ask(connect("m"), ModelMessage([CallPart(call_id, "f", "{}")], "m"), result_for(call_id))
    assert call_id not in json.dumps(model.requests[1]) and len(set(call_ids(model))) == 1


@pytest.mark.parametrize(
    "call_id", ["call_" + "a" * 36, "functions.grep:0", "call_1__thought__" + "c2ln+/=" * 99]
)
def test_a_call_id_goes_back_unchanged_and_another_model_gets_a_portable_one(
    model, start_agent, name, call_id
):
    model.says(call("list_directory") | {"id": call_id}, "Done.", "Again.")
    agent = start_agent(model=name, budget=0)
    agent.ask("go")
    assert call_ids(model) == [call_id] * 2
    agent.switch_model("anthropic:other")
    agent.ask("again")
    assert re.fullmatch(r"\w{1,40}", call_ids(model)[0])
