"""What a server refuses is left out."""

import time

import pytest

from indexer.common.errors import McError
from tests.agent.models.helpers import HELLO, ask, error, notices, result_for
from tests.support.model import Events, Http, call


@pytest.mark.parametrize(
    ("name", "field", "refusal"),
    [
        (
            "openai:gpt-4o",
            "include",
            error(400, message="Encrypted content is not supported with this model.", param="include"),
        ),
        ("openai:m", "store", error(400, message="Unknown parameter: 'store'.")),
        (
            "vllm:m",
            "stream_options",
            Http(
                422,
                {
                    "detail": [
                        {
                            "loc": ["body", "stream_options"],
                            "msg": "Extra inputs are not permitted",
                            "input": "an image",
                        }
                    ]
                },
            ),
        ),
        (
            "gemini:m",
            "stream_options",
            Http(400, [{"error": {"message": 'Unknown name "stream_options": Cannot find field.'}}]),
        ),
        (
            "anthropic:m",
            "eager_input_streaming",
            error(400, message="tools.0.custom.eager_input_streaming: Extra"),
        ),
        ("anthropic:claude-opus-5", "display", error(400, message="thinking.adaptive.display: Extra inputs")),
        (
            "openai:gpt-5",
            "summary",
            error(400, message="Your organization must be verified to generate reasoning summaries."),
        ),
        ("openai:m", "summary", error(400, message="This model does not support reasoning.")),
        ("gpt-5", "prompt_cache_key", error(400, message="Unrecognized request argument: prompt_cache_key")),
    ],
)
def test_a_refused_field_is_dropped_and_that_is_remembered_for_a_week(
    model, connect, monkeypatch, name, field, refusal
):
    model.default = lambda request: refusal if f"'{field}'" in str(request) else "ok"
    events = []
    for _ in range(2):
        assert ask(connect(name), events=events).message.content == "ok"
    assert notices(events) == []
    assert len(model.requests) == 3 and all(request["tools"] for request in model.requests)
    ask(connect(f"{name}-other"))
    assert len(model.requests) == 5
    later = time.time() + 8 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    ask(connect(name))
    assert len(model.requests) == 7


@pytest.mark.parametrize("name", ["anthropic:m", "openrouter:anthropic/m", "claude-sonnet-5"])
def test_refused_cache_markers_give_way_to_automatic_caching_and_only_then_to_a_notice(model, connect, name):
    refusal = error(400, message="Provider returned error", metadata={"raw": "no cache_control here"})
    model.default = lambda request: refusal if "cache_control" in str(request["messages"]) else "ok"
    events = []
    ask(connect(name), events=events)
    assert model.requests[1]["cache_control"] == {"type": "ephemeral"} and notices(events) == []
    model.default = lambda request: refusal if "cache_control" in str(request) else "ok"
    for _ in range(2):
        ask(connect(name), events=events)
    assert ["refuses prompt caching" in notice for notice in notices(events)] == [True, True]
    assert len(model.requests) == 5


USE_RESPONSES = error(
    400,
    message="Function tools with reasoning_effort are not supported for gpt-6-sol in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    param="reasoning_effort",
)


@pytest.mark.parametrize("effort", ["", "high"])
@pytest.mark.parametrize(
    "refusal", [USE_RESPONSES, error(404, message="This model is only supported in v1/responses.")]
)
def test_a_model_that_needs_the_responses_api_gets_it_with_its_tools_and_effort(
    model, connect, refusal, effort
):
    model.default = lambda request: refusal if "messages" in request else "ok"
    events = []
    for _ in range(2):
        ask(connect("gpt-6-sol", effort=effort), events=events)
    assert model.apis == ["chat", "responses", "responses"] and notices(events) == []
    assert model.requests[-1]["tools"] and model.requests[-1]["reasoning"].get("effort", "") == effort


def test_without_the_responses_api_tools_are_kept_and_thinking_goes_with_a_notice(model, connect):
    model.pages["/v1/responses"] = Http(404, "not found")
    model.default = lambda request: "ok" if request.get("reasoning_effort") == "none" else USE_RESPONSES
    events = []
    ask(connect("gpt-6-sol"), events=events)
    (notice,) = notices(events)
    assert model.requests[-1]["tools"] and "only with thinking switched off" in notice


def test_a_gateway_without_the_responses_api_gets_chat_completions(model, connect):
    model.pages["/v1/responses"] = Http(404, "not found")
    model.says("ok")
    assert ask(connect("openai:m")).message.content == "ok" and model.apis == ["chat"]


@pytest.mark.parametrize(
    "message",
    [
        "Failed to call a function. Please adjust your prompt. See 'failed_generation' for more details.",
        "tool call validation failed: parameters for tool f did not match schema: property 'image' not allowed",
        "tool call validation failed: `max_tokens`: the input is longer than allowed",
    ],
)
@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_call_that_the_server_cannot_parse_is_sampled_again_unchanged(model, connect, message, is_streamed):
    failure = error(400, message=message, type="invalid_request_error", code="tool_use_failed")
    model.says(*[Events([failure.body]) if is_streamed else failure] * 2, "ok")
    assert ask(connect("m", effort="high")).message.content == "ok"
    assert model.requests == [model.requests[0]] * 3


def test_a_field_that_did_not_cause_the_error_is_sent_again(model, connect):
    model.says(*[error(400, message="Invalid parameter.")] * 2, "ok")
    client = connect("vllm:m")
    with pytest.raises(McError, match="Invalid parameter"):
        ask(client)
    ask(client)
    assert ["stream_options" in request for request in model.requests] == [True, False, True]


@pytest.mark.parametrize(
    ("name", "effort", "fields"),
    [
        ("openai:m", "none", {"reasoning": {"effort": "none"}}),
        ("openai:m", "high", {"reasoning": {"effort": "high", "summary": "auto"}}),
        ("anthropic:m", "none", {"thinking": {"type": "disabled"}}),
        (
            "anthropic:m",
            "low",
            {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": "low"}},
        ),
        ("gemini:m", "medium", {"reasoning_effort": "medium"}),
        ("ollama:m", "none", {"reasoning_effort": "none"}),
        ("deepseek:m", "none", {"thinking": {"type": "disabled"}}),
        ("openrouter:m", "low", {"reasoning": {"effort": "low"}}),
        ("llamacpp:m", "none", {"chat_template_kwargs": {"enable_thinking": False}}),
    ],
)
def test_effort_on_each_api(model, connect, name, effort, fields):
    model.default = "ok"
    ask(connect(name))
    ask(connect(name, effort=effort))
    assert model.requests[1] == model.requests[0] | fields != model.requests[0]


def test_an_older_claude_gets_a_budget_in_place_of_an_effort(model, connect):
    refusal = error(400, message="adaptive thinking is not supported on this model")
    model.default = lambda request: refusal if "output_config" in request else "ok"
    events = []
    for effort in ("low", "high"):
        ask(connect("anthropic:claude-haiku-4-5", effort=effort), events=events)
        model.steps()
    assert [request["thinking"].get("budget_tokens") for request in model.requests] == [None, 2048, 16_000]
    assert notices(events) == []


def test_a_rejected_effort_is_reported_and_other_levels_are_still_sent(model, connect):
    model.says(error(400, message="Unsupported value: 'none'.", param="reasoning.effort"), "ok", "ok")
    events = []
    ask(connect("openai:m", effort="none"), events=events)
    ask(connect("openai:m", effort="high"), events=events)
    assert [request["reasoning"]["effort"] for request in model.requests] == ["none", "low", "high"]
    (notice,) = notices(events)
    assert "does not take this --effort" in notice and "Unsupported value" in notice


@pytest.mark.parametrize(
    ("name", "refusal", "limits"),
    [
        (
            "anthropic:m",
            error(
                400,
                message="max_tokens: 32000 > 8192, which is the maximum allowed for claude-3-5-haiku-20241022",
            ),
            [8192, 8192],
        ),
        (
            "openrouter:m",
            error(
                402,
                message="Use fewer max_tokens. You requested up to 32000 tokens, but can only afford 1333.",
            ),
            [1333, 1333],
        ),
        (
            "gemini:m",
            error(
                402,
                message="Use fewer max_tokens. You requested up to 128000 tokens, but can only afford 64000.",
            ),
            [32_000, 32_000],
        ),
    ],
)
def test_the_output_limit_is_lowered_after_an_error(model, connect, name, refusal, limits):
    model.says(refusal, "ok", "ok")
    client = connect(name)
    ask(client)
    ask(client)
    assert [request["max_tokens"] for request in model.requests[1:]] == limits


def test_the_limit_takes_its_other_name(model, connect):
    model.says(
        error(400, message="'max_tokens' is not supported. Use 'max_completion_tokens' instead."), "ok"
    )
    ask(connect("m", max_output_tokens=900))
    assert model.requests[1]["max_completion_tokens"] == 900 and "max_tokens" not in model.requests[1]


@pytest.mark.parametrize(
    ("refusal", "reason"),
    [
        (
            error(400, message="registry.ollama.ai/library/gemma:2b does not support tools"),
            "does not support tools",
        ),
        (
            error(404, message="No endpoints found that support tool use. See the routing docs."),
            "No endpoints found that support tool use",
        ),
        (
            error(400, message='"auto" tool choice requires --enable-auto-tool-choice to be set'),
            "--enable-auto-tool-choice",
        ),
        (error(500, message="tools param requires --jinja flag"), "--jinja"),
    ],
)
def test_a_model_without_tools_answers_from_retrieved_code(
    repo, model, providers, start_agent, refusal, reason
):
    repo.write("fees.py", "def late_fee(days):\n    return days\n")
    model.says(call("list_directory"), "Listed.")
    agent = start_agent(model="deepseek:m")
    agent.ask("hello")
    model.default = lambda request: refusal if "tools" in request else "It is in fees.py:1."
    agent.switch_model("openrouter:m")
    done = agent.ask("where is late_fee?")
    assert (
        done.citations[0]["verified"] and done.stop_reason == "error" and "rejected the tools" in done.reason
    )
    assert any("has no tools" in notice and reason in notice for notice in notices(agent.events))
    assert {message["role"] for message in model.requests[-1]["messages"]} == {"system", "user", "assistant"}
    assert "tool_calls" not in str(model.requests[-1])
    model.default = "Back."
    assert agent.ask("and now?").stop_reason == "complete" and model.requests[-1]["tools"]


def test_a_review_needs_no_tools(repo, model):
    repo.write("a.py", "x = 1\n")
    repo.commit("first")
    repo.write("a.py", "x = 2\n")
    refusal = error(400, message="scripted does not support tools")
    model.default = lambda request: refusal if "tools" in request else '{"findings": []}'
    assert "has no tools" in repo.mc("review").stderr


def test_a_template_that_wants_a_reply_between_a_result_and_the_user_gets_one(model, connect):
    model.says(error(400, message="Unexpected role 'user' after role 'tool'"), "ok")
    ask(connect("vllm:m"), result_for("a"), HELLO)
    assert [message["role"] for message in model.requests[1]["messages"][-3:]] == [
        "tool",
        "assistant",
        "user",
    ]


def test_a_wrong_schema_does_not_cost_the_model_its_tools(model, connect):
    model.default = error(
        400, message="Invalid schema for function 'f': 'array' is missing items in tools[0]."
    )
    with pytest.raises(McError, match="Invalid schema"):
        ask(connect("vllm:m"))
    assert all("tools" in request for request in model.requests)


@pytest.mark.parametrize(
    "failure",
    [
        error(500, message="Contact us through a support request. Please include the request ID."),
        error(503, message="The model kimi-thinking is not available. Function calls are not supported now."),
        error(500, message="Reasoning is not supported by this node."),
        error(504, message="Timeout exceeded while waiting for the first token"),
        Events([{"error": {"message": "Too many tokens, please wait before trying again"}}]),
    ],
)
def test_a_temporary_failure_is_retried_unchanged_whatever_its_text(model, connect, name, failure):
    model.says(failure, "ok")
    ask(connect(name, effort="high"))
    assert model.requests[0] == model.requests[1]


@pytest.mark.parametrize(
    ("name", "refusals"),
    [
        ("vllm:m", [error(400, message="Invalid API parameter, please check the documentation.")]),
        ("vllm:m", [error(500, message="This model does not support reasoning_effort")] * 2),
        ("anthropic:m", [error(400, message="messages.1.content.0.type: Expected `thinking`")] * 2),
        ("anthropic:m", [Events(["<html>The gateway is restarting</html>"])]),
    ],
)
def test_an_option_dropped_on_weak_evidence_is_not_cached(model, connect, name, refusals):
    model.says(*refusals, "ok", "ok")
    for _ in range(2):
        ask(connect(name, effort="high"))
    assert model.requests[0] == model.requests[-1] != model.requests[-2]


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        ("max_tokens must be at most 4,096", {"max_tokens": 4096}),
        ("Error code: 400 - Unsupported parameter: 'max_tokens'", {"max_completion_tokens": 8000}),
        ("Error code: 400 - max_tokens is not taken here", {"max_completion_tokens": 8000}),
    ],
)
def test_not_every_number_in_an_error_is_a_limit(model, connect, words, limit):
    model.says(error(400, message=words), "ok")
    ask(connect("m", max_output_tokens=8000))
    assert model.requests[1].items() >= limit.items()
