"""What each API is asked for, and that the request is valid by its SDK's own types."""

import collections.abc
import types
import typing

import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from typing_extensions import get_type_hints, is_typeddict

from agent.conversation.images import image_from_bytes
from tests.agent.models.helpers import ask
from tests.support.apis import ScriptedReply
from tests.support.images import png
from tests.support.model import call


def conforms(value, kind):
    """Check JSON against an SDK's type. Pydantic would allow unknown keys, and not look inside an `Iterable`."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if is_typeddict(kind):
        hints = get_type_hints(kind, include_extras=True)
        required = {name for name, hint in hints.items() if typing.get_origin(hint) is typing.Required}
        return (
            isinstance(value, dict)
            and required <= value.keys() <= hints.keys()
            and all(conforms(item, hints[name]) for name, item in value.items())
        )
    if origin in (typing.Required, typing.Annotated):
        return conforms(value, arguments[0])
    if origin in (typing.Union, types.UnionType):
        return any(conforms(value, argument) for argument in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        return isinstance(value, list) and all(conforms(item, arguments[0]) for item in value)
    return isinstance(value, origin or kind)


@pytest.mark.parametrize("effort", ["", "none", "high"])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("gpt-5", CompletionCreateParamsStreaming),
        ("openai:gpt-5", ResponseCreateParamsStreaming),
        ("anthropic:claude-sonnet-5", MessageCreateParamsStreaming),
    ],
)
def test_a_request_is_valid_by_its_sdks_types(repo, model, providers, start_agent, name, parameters, effort):
    repo.write("shot.png", png())
    thinking = "Hm." if ":" in name else ""  # OpenAI's Chat Completions returns no reasoning.
    calls = [call("read_file", path="shot.png"), call("list_directory")]
    model.says(ScriptedReply("Looking.", calls, thinking), "Seen.", "Yes.")
    agent = start_agent(model=name, budget=0, effort=effort, max_output_tokens=9000)
    agent.ask("look", images=(image_from_bytes(png(), "a.png"),))
    assert agent.ask("sure?").answer == "Yes."
    request = model.requests[-1]
    hints = get_type_hints(parameters, include_extras=True)
    assert [field for field, value in request.items() if not conforms(value, hints[field])] == []
    assert conforms(request, parameters)
    request["tools"][0]["unknown"] = True
    assert not conforms(request, parameters)


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("anthropic:claude-opus-5-5", "thinking", {"type": "adaptive", "display": "summarized"}),
        ("anthropic:claude-opus-4-8", "thinking", None),
        ("anthropic:claude-3-5-haiku-20241022", "thinking", None),
        ("openai:gpt-6-sol", "reasoning", {"summary": "auto"}),
        ("openai:gpt-4o", "reasoning", None),
    ],
)
def test_a_model_that_thinks_by_default_is_asked_for_summaries(model, connect, name, field, value):
    model.says("ok")
    ask(connect(name))
    assert model.requests[0].get(field) == value


def test_claude_is_asked_to_stream_its_tool_input(model, connect):
    model.says("ok")
    ask(connect("anthropic:m"))
    assert model.requests[0]["tools"][0]["eager_input_streaming"] is True


@pytest.mark.parametrize(
    ("name", "markers"),
    [
        ("openrouter:~anthropic/claude-sonnet-latest", 3),
        ("openrouter:qwen/qwen3-max", 3),
        ("bedrock/us.anthropic.Claude-sonnet-5", 3),
        ("openrouter:openai/gpt-5", 0),
        ("vllm:Qwen/Qwen3-8B", 0),
    ],
)
def test_cache_markers_follow_the_models_family(model, providers, start_agent, name, markers):
    model.says(call("list_directory"), "Done.")
    start_agent(model=name, budget=0).ask("go")
    assert str(model.requests[-1]).count("cache_control") == markers


@pytest.mark.parametrize("name", ["openai:gpt-6-sol", "gpt-5", "openrouter:openai/o3"])
def test_an_openai_model_gets_the_same_cache_key_throughout_a_conversation(repo, model, providers, name):
    model.says(call("list_directory"), "Done.", "Again.")
    repo.mc("ask", "-m", name, "--budget", "0", "go")
    repo.mc("ask", "-m", name, "--budget", "0", "--continue", "again")
    (key,) = {request["prompt_cache_key"] for request in model.requests}
    assert 0 < len(key) <= 64 and len(model.requests) == 3
