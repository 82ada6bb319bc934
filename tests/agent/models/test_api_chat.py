import pytest

from agent.conversation.messages import ModelMessage, TextPart
from tests.agent.models.helpers import ask, part, replayed
from tests.support.model import Events, assert_calls_are_paired, delta


@pytest.mark.parametrize(
    "events",
    [
        [
            part("", "f", id="a", index=0),
            part("", "f", id="b", index=1),
            part('{"n":1}', index=0),
            part("{}", index=1),
        ],
        [part('{"n"', "f", id="a"), part(":1}"), part("{}", "f", id="b")],
        [part('{"n":1}', "f", id="a", index=0), part("{", "f", id="b", index=0), part("}", id="b", index=0)],
        [part('{"n":1}', "f", id=""), ": OPENROUTER PROCESSING\n\n", part("{}", "f", id="")],
    ],
    ids=["interleaved", "no index", "always index 0", "no ids"],
)
def test_calls_are_assembled_and_count_although_the_turn_ends_with_stop(model, connect, events):
    model.says(Events([*events, delta("stop")]))
    assert [(call.name, call.arguments) for call in ask(connect("gemini:m")).message.calls] == [
        ("f", '{"n":1}'),
        ("f", "{}"),
    ]


def test_missing_and_repeated_ids_are_replaced(model, start_agent):
    step = Events(
        [part("{}", "list_directory", id="0"), part("{}", "list_directory", index=1), delta("stop")]
    )
    model.says(step, step, "Done.")
    start_agent(budget=0).ask("go")
    assert_calls_are_paired(model.requests[-1])
    assert len({message.get("tool_call_id") for message in model.requests[-1]["messages"]} - {None, ""}) == 4


def test_gemini_gets_its_signature_back_and_a_placeholder_for_other_models_calls(model, connect):
    signature = {"google": {"thought_signature": "c2ln"}}
    model.says(
        Events([part("{}", "f", id="a"), delta(tool_calls=[{"extra_content": signature}]), delta("stop")])
    )
    message = ask(connect("gemini:m")).message
    assert replayed(model, connect("gemini:m"), message)["tool_calls"][0]["extra_content"] == signature
    assert "skip_thought_signature_validator" in str(replayed(model, connect("gemini:other"), message))
    assert "extra_content" not in str(replayed(model, connect("deepseek:m"), message))


def test_deepseek_gets_reasoning_back_on_every_turn(model, connect):
    model.says(
        Events([delta(reasoning_content="Hm, "), delta(reasoning_content="so."), delta("stop", content="Hi")])
    )
    message = ask(connect("deepseek:m")).message
    assert replayed(model, connect("deepseek:m"), message)["reasoning_content"] == "Hm, so."
    assert (
        replayed(model, connect("deepseek:m"), ModelMessage([TextPart("Hi")], "x"))["reasoning_content"] == ""
    )
    assert replayed(model, connect("gemini:m"), message) == {"role": "assistant", "content": "Hi"}


def test_vllm_names_it_reasoning(model, connect):
    model.says(Events([delta(reasoning="Hm."), delta("stop", content="Hi")]))
    assert replayed(model, connect("vllm:m"), ask(connect("vllm:m")).message)["reasoning"] == "Hm."


def test_openrouter_gets_merged_reasoning_details_and_cache_markers(model, connect):
    text, encrypted = (
        {"type": "reasoning.text", "index": 0},
        {"type": "reasoning.encrypted", "index": 1, "data": "x"},
    )
    fragments = [text | {"text": "a"}, text | {"text": "b"}, text | {"signature": "s"}, encrypted]
    model.says(
        Events([*(delta(reasoning_details=[item]) for item in fragments), delta("stop", content="Hi")])
    )
    client = connect("openrouter:anthropic/claude")
    details = replayed(model, client, ask(client).message)["reasoning_details"]
    assert details == [text | {"text": "ab", "signature": "s"}, encrypted]
    assert model.requests[0]["messages"][-1]["content"][0]["cache_control"] == {"type": "ephemeral"}
