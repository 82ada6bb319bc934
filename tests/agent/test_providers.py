"""Each provider's habits, on the wire and through the real SDK."""

import socket

import pytest

from agent.cancel import Cancellation
from agent.conversation.messages import Call, Message
from agent.models.client import Model
from agent.models.failures import Overflow
from agent.models.presets import PROVIDERS, resolve_endpoint
from agent.models.protocol import Request
from indexer.base.errors import McError
from indexer.base.settings import Settings
from tests.support.model import Events, Http, assert_calls_are_paired, delta

TOOL = {"name": "f", "description": "", "parameters": {"type": "object", "properties": {}}}
HELLO = Message("user", "hello")


class NoWaiting(Cancellation):
    def __init__(self):
        super().__init__()
        self.waits = []

    def wait(self, timeout=None):
        self.waits.append(timeout)


@pytest.fixture
def connect(model, monkeypatch):
    for provider in PROVIDERS.values():
        monkeypatch.setenv(provider.key_variable, f"made-up-{provider.name}-key")
    urls = tuple(f"{name}={model.url}" for name in PROVIDERS)
    return lambda name, **settings: Model(name, Settings(base_urls=urls, **settings))


def ask(client, *messages, cancel=None):
    asking = client.ask(Request("system", [HELLO, *messages], [TOOL]), cancel or NoWaiting())
    try:
        while True:
            next(asking)
    except StopIteration as stop:
        return stop.value


def part(arguments="", name=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def replayed(model, client, message):
    model.says("ok")
    ask(client, message, *(Message("tool", "result", call_id=call.id) for call in message.calls))
    return model.requests[-1]["messages"][2]


def test_names_choose_their_server(monkeypatch):
    def where(name):
        endpoint = resolve_endpoint(name, Settings())
        return endpoint.address, endpoint.model, endpoint.provider.api

    assert where("ollama:qwen3:8b") == ("http://localhost:11434/v1", "qwen3:8b", "chat")
    assert (
        where("gpt-6-sol")
        == where("OpenAI:gpt-6-sol")
        == ("https://api.openai.com/v1", "gpt-6-sol", "responses")
    )
    monkeypatch.setenv("OPENAI_BASE_URL", "http://user:secret@127.0.0.1:1/v1/")
    assert where("qwen3:8b") == ("http://127.0.0.1:1/v1", "qwen3:8b", "chat")
    assert where("llama.cpp:x")[0] == "http://127.0.0.1:8080/v1"


@pytest.mark.parametrize("name", [name for name in PROVIDERS if name != "openai"])
def test_a_provider_gets_its_own_key_and_only_plain_fields(model, connect, monkeypatch, name):
    monkeypatch.setenv("OPENAI_ORG_ID", "made-up-openai-organisation")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: made-up-openai-gateway")
    model.says("ok")
    ask(connect(f"{name}:m"))
    assert model.headers[0]["Authorization"] == f"Bearer made-up-{name}-key"
    assert "made-up-openai" not in str(model.headers[0])
    assert model.requests[0].keys() == {"model", "messages", "tools", "stream", "stream_options"}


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
    start_agent().ask("go")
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
    assert "extra_content" not in str(replayed(model, connect("anthropic:m"), message))


def test_deepseek_gets_reasoning_back_on_every_turn(model, connect):
    model.says(
        Events([delta(reasoning_content="Hm, "), delta(reasoning_content="so."), delta("stop", content="Hi")])
    )
    message = ask(connect("deepseek:m")).message
    assert replayed(model, connect("deepseek:m"), message)["reasoning_content"] == "Hm, so."
    assert (
        replayed(model, connect("deepseek:m"), Message("assistant", "Hi", origin="x"))["reasoning_content"]
        == ""
    )
    assert replayed(model, connect("gemini:m"), message) == {"role": "assistant", "content": "Hi"}


def test_vllm_names_it_reasoning(model, connect):
    model.says(Events([delta(reasoning="Hm."), delta("stop", content="Hi")]))
    assert replayed(model, connect("vllm:m"), ask(connect("vllm:m")).message)["reasoning"] == "Hm."


def test_openrouter_gets_merged_reasoning_details_and_cache_markers(model, connect):
    text, sealed = (
        {"type": "reasoning.text", "index": 0},
        {"type": "reasoning.encrypted", "index": 1, "data": "x"},
    )
    fragments = [text | {"text": "a"}, text | {"text": "b"}, text | {"signature": "s"}, sealed]
    model.says(
        Events([*(delta(reasoning_details=[item]) for item in fragments), delta("stop", content="Hi")])
    )
    client = connect("openrouter:anthropic/claude")
    details = replayed(model, client, ask(client).message)["reasoning_details"]
    assert details == [text | {"text": "ab", "signature": "s"}, sealed]
    assert model.requests[0]["messages"][-1]["content"][0]["cache_control"] == {"type": "ephemeral"}


def error(status, **fields):
    return Http(status, {"error": fields})


@pytest.mark.parametrize(
    ("failure", "wait"),
    [
        (error(429, code="rate_limit_exceeded"), 0.5),
        (Http(429, {"error": {"message": "slow"}}, {"Retry-After": "7"}), 7),
        (Http(429, [{"error": {"status": "RESOURCE_EXHAUSTED", "message": "Please retry in 12.5s."}}]), 12.5),
        (error(529, type="overloaded_error"), 0.5),
        (error(503), 0.5),
        (Events([delta(content="Half")]), 0.5),
        (Events([delta(content="Half"), {"error": {"code": 502, "message": "provider down"}}]), 0.5),
        (Events([delta("error")]), 0.5),
    ],
)
def test_passing_failures_are_retried(model, connect, failure, wait):
    model.says(failure, "Whole.")
    cancel = NoWaiting()
    assert ask(connect("openrouter:m"), cancel=cancel).message.text == "Whole."
    assert cancel.waits == [wait]


@pytest.mark.parametrize(
    ("failure", "told"),
    [
        (
            error(401, message="Incorrect API key made-up-gemini-key"),
            "Check GEMINI_API_KEY, or run `mc auth gemini`",
        ),
        (Http(400, [{"error": {"message": "Please pass a valid API key"}}]), "refused the key"),
        (error(404, message="The model `m` does not exist"), "has no model `m`"),
        (Http(404, "<html>\nNot Found\n</html>"), "usually ends in /v1"),
        (error(429, type="insufficient_quota", message="No credit"), "out of credit"),
        (error(429, code="enforced_spend_limit_reached"), "out of credit"),
        (error(429, message="Quota exceeded, limit: 0"), "out of credit"),
        (error(402, message="Insufficient Balance"), "out of credit"),
        (Events([{"error": {"code": 402, "message": "Add credit"}}]), "out of credit"),
        (error(500, message="Failed to parse tool call arguments as JSON"), "Failed to parse"),
        (Http(400, {"error": "a bare string with made-up-gemini-key"}), "a bare string with [mc:masked]"),
    ],
)
def test_lasting_failures_get_one_line_and_no_retry(model, connect, failure, told):
    model.says(failure)
    with pytest.raises(McError) as raised:
        ask(connect("gemini:m"))
    assert told in str(raised.value) and "\n" not in str(raised.value) and "made-up" not in str(raised.value)
    assert len(model.requests) == 1


def test_retries_are_bounded(model, connect):
    model.default = error(500, message="down")
    with pytest.raises(McError, match="down"):
        ask(connect("vllm:m"))
    assert len(model.requests) == 4


def test_a_server_that_is_not_there(repo):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        done = repo.mc("ask", "hi", "--model", "m", status=1, env={"OPENAI_BASE_URL": url})
    assert done.stderr.splitlines()[-1].startswith(f"mc: Cannot reach {url} (Connection refused)")


@pytest.mark.parametrize(
    ("body", "window"),
    [
        ({"code": "context_length_exceeded"}, 0),
        ({"message": "Your input exceeds the context window of this model"}, 0),
        (
            {"message": "This model's maximum context length is 8192 tokens. However, you requested 9000"},
            8192,
        ),
        ({"message": "prompt is too long: 210000 tokens > 200000 maximum"}, 200_000),
        ({"message": "The input token count (9) exceeds the maximum number of tokens allowed (8)."}, 8),
        ({"type": "exceed_context_size_error", "n_prompt_tokens": 5000, "n_ctx": 4096}, 4096),
        ("Trying to keep the first 5000 tokens, loaded with context length of only 4096 tokens", 4096),
    ],
)
def test_overflows_are_recognised(model, connect, body, window):
    model.says(Http(400, {"error": body}))
    with pytest.raises(Overflow) as raised:
        ask(connect("vllm:m"))
    assert raised.value.window == window


@pytest.mark.parametrize(
    ("name", "path", "page"),
    [
        ("llamacpp", "/props", {"default_generation_settings": {"n_ctx": 5000}}),
        ("llamacpp", "/v1/models", {"data": [{"id": "x.gguf", "meta": {"n_ctx": 5000}}]}),
        (
            "vllm",
            "/v1/models",
            {"data": [{"id": "other", "max_model_len": 9}, {"id": "m", "max_model_len": 5000}]},
        ),
        ("openrouter", "/v1/models", {"data": [{"id": "m", "context_length": 5000}]}),
        ("ollama", "/api/ps", {"models": [{"name": "m:latest", "context_length": 5000}]}),
        (
            "lmstudio",
            "/api/v1/models",
            {"models": [{"key": "m", "loaded_instances": [{"config": {"context_length": 5000}}]}]},
        ),
    ],
)
def test_the_window_comes_from_the_server_then_the_setting(model, connect, name, path, page):
    assert (connect("m").window, connect("m", context_window=64_000).window) == (32_000, 64_000)
    model.pages[path] = page
    assert connect(f"{name}:m", context_window=64_000).window == connect("m").window == 5000


def test_ollama_is_asked_to_load_the_model_first(model, connect):
    loaded = []
    model.pages["/api/ps"] = lambda: {"models": loaded}
    model.pages["/api/generate"] = lambda: loaded.append({"name": "m:8b", "context_length": 32_768}) or {}
    assert connect("ollama:m:8b").window == 32_768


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
    model.says(
        Events([item(**reasoning), item(**said), item(**called), COMPLETED]), *[Events([COMPLETED])] * 2
    )
    reply = ask(connect("openai:m"))
    assert (reply.message.text, reply.message.calls, reply.usage.cached_tokens) == (
        "Looking.",
        [Call("c1", "f", "{}")],
        4,
    )
    result = Message("tool", "result", call_id="c1")
    ask(connect("openai:m"), reply.message, result)
    request = model.requests[1]
    assert request["input"][1:] == [
        reasoning,
        said,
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
    with pytest.raises(Overflow):
        ask(connect("openai:m"))
