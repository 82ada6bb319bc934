import json
import subprocess
import sys
from pathlib import Path

import anthropic
import pytest

from agent.models.errors import ContextOverflowError
from indexer.common.errors import McError
from indexer.common.settings import load_settings
from tests.agent.models.helpers import ask, error, result_for
from tests.support.apis import ScriptedReply, named
from tests.support.model import Events, Http, call
from tests.support.repo import functions

CLAUDE = "anthropic:claude-sonnet-4-5"


def failure(status, kind, message):
    return Http(status, {"type": "error", "error": {"type": kind, "message": message}})


class PromptCache:
    """A cache by the API's published rules: a mark stores all before it, and looks 20 blocks back for a hit."""

    def __init__(self):
        self.stored, self.read, self.total = set(), 0, 0

    def take(self, request):
        blocks = [*request["tools"], *request["system"]]
        blocks += [
            block | {"role": turn["role"]} for turn in request["messages"] for block in turn["content"]
        ]
        marks = [end for end, block in enumerate(blocks, 1) if "cache_control" in block]
        texts = [json.dumps(block | {"cache_control": None}, sort_keys=True) for block in blocks]
        tried = ("".join(texts[:end]) for mark in marks for end in range(max(mark - 19, 1), mark + 1))
        self.read += max((len(prefix) for prefix in tried if prefix in self.stored), default=0)
        self.total += len("".join(texts))
        self.stored |= {"".join(texts[:mark]) for mark in marks}


@pytest.mark.parametrize(("turns", "min_share"), [(1, 0.7), pytest.param(5, 0.85, marks=pytest.mark.slow)])
def test_the_cache_serves_most_of_a_conversation(repo, model, providers, start_agent, turns, min_share):
    for number in range(turns):
        repo.write(f"part{number}.py", functions(10))
    agent = start_agent(model=CLAUDE)
    for turn in range(turns):
        path = f"part{turn}.py"
        model.says(
            *(
                ScriptedReply(
                    calls=[call("read_file", path=path, start_line=at, end_line=at + 20)], thinking="Hm."
                )
                for at in range(1, 140, 20)
            )
        )
        model.says([call("read_file", path=path, start_line=at, end_line=at) for at in range(1, 26)])
        model.says(call("edit_file", path=path, old_text="def step_1(", new_text="def first("), "Done.")
        assert agent.ask(f"rename step_1 in {path}").stop_reason == "complete"
        repo.write(path, repo.read(path) + "# The user's own edit.\n")
    cache = PromptCache()
    for request in model.requests:
        cache.take(request)
    assert len(model.requests) == 10 * turns
    print(f"read from the cache: {cache.read / cache.total:.3f}")  # docs/benchmarks.md quotes this.
    assert cache.read / cache.total > min_share


def test_thinking_goes_back_unchanged_and_in_order(model, connect):
    blocks = [
        {"type": "thinking", "thinking": "", "signature": "hidden"},
        {"type": "redacted_thinking", "data": "sealed"},
        {"type": "tool_use", "id": "toolu_1", "name": "f", "input": {}},
    ]
    starts = [
        named("content_block_start", index=index, content_block=block) for index, block in enumerate(blocks)
    ]
    model.says(Events([*starts, named("message_delta", delta={"stop_reason": "tool_use"})]), "ok")
    client = connect(CLAUDE)
    message = ask(client).message
    message.calls[0].mask(lambda text: text)  # As before it is stored.
    ask(client, message, result_for("toolu_1"))
    assert model.requests[1]["messages"][1]["content"] == blocks


def test_input_counts_what_the_cache_served_and_took(model, connect):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 90}
    text = named("content_block_start", index=0, content_block={"type": "text", "text": "Hi"})
    end = named(
        "message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 7, "input_tokens": None}
    )
    model.says(Events([named("message_start", message={"usage": usage}), text, end]))
    usage = ask(connect(CLAUDE)).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.cache_write_tokens, usage.output_tokens) == (
        1000,
        900,
        90,
        7,
    )


def test_errors_are_classified(model, connect, waits):
    model.pages["/v1/chat/completions"] = Http(404, "not found")
    overloaded = named("error", error={"type": "overloaded_error", "message": "Overloaded"})
    model.says(failure(529, "overloaded_error", "Overloaded"), Events([overloaded]), "ok")
    assert ask(connect(CLAUDE)).message.content == "ok" and len(waits) == 2
    model.says(failure(400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum"))
    with pytest.raises(ContextOverflowError):
        ask(connect(CLAUDE))
    for refusal, told in [
        (failure(401, "authentication_error", "invalid x-api-key"), "Check ANTHROPIC_API_KEY"),
        (failure(404, "not_found_error", "model: claude-sonnet-4-5"), "has no model"),
        (failure(400, "invalid_request_error", "Your credit balance is too low"), "out of credit"),
    ]:
        model.says(refusal)
        with pytest.raises(McError, match=told):
            ask(connect(CLAUDE))
    assert model.apis == ["messages"] * 7


@pytest.mark.parametrize("status", [404, 405])
def test_a_gateway_without_the_messages_api_gets_chat_completions_from_then_on(model, connect, status):
    model.pages["/v1/messages"] = Http(status, {"detail": "Not Found"})
    model.says("One.", "Two.")
    assert [ask(connect(CLAUDE)).message.content for _ in range(2)] == ["One.", "Two."]
    assert [path for path in model.visits if path.endswith(("messages", "completions"))] == [
        "/v1/messages",
        "/v1/chat/completions",
        "/v1/chat/completions",
    ]
    assert model.headers[0]["Authorization"] == "Bearer made-up-anthropic-key"


def test_a_fallback_that_fails_too_is_not_kept(model, connect):
    model.says(Http(404, "restarting"), error(404, message="restarting"), "Back.")
    client = connect(CLAUDE)
    with pytest.raises(McError, match="Check the URL"):
        ask(client)
    ask(client)
    assert model.apis == ["messages", "chat", "messages"]


def test_a_request_is_the_one_that_the_official_sdk_would_send(model, connect, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "workspace-1")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Gateway: a: b\nno colon\nAnthropic-Version: 2030-01-01")
    model.default = "ok"
    ask(connect(CLAUDE, base_urls=(f"anthropic={model.url}?team=a%20b%2Bc",)))
    with anthropic.Anthropic(
        base_url=model.url.removesuffix("/v1"),
        api_key="made-up-anthropic-key",
        default_headers={"anthropic-workspace-id": "workspace-1"},
        default_query={"team": "a b+c"},
    ) as sdk:
        body = {name: value for name, value in model.requests[0].items() if name != "stream"}
        list(sdk.messages.create(model="", messages=[], max_tokens=1, stream=True, extra_body=body))

    def without_client_identity(headers):
        lowered = ((name.lower(), value) for name, value in headers.items())
        return sorted(item for item in lowered if not item[0].startswith(("x-stainless-", "user-agent")))

    assert model.requests[0] == model.requests[1]
    assert model.visits[-2] == model.visits[-1] == "/v1/messages?team=a%20b%2Bc"
    assert without_client_identity(model.headers[0]) == without_client_identity(model.headers[1])
    assert model.headers[0]["X-Gateway"] == "a: b"


def test_a_request_imports_no_sdk(model, providers):
    model.says("ok")
    program = f"""
import asyncio, sys
from agent.models.client import ModelClient
from {load_settings.__module__} import load_settings
from tests.agent.models.helpers import ask

reply = ask(asyncio.run(ModelClient.connect({CLAUDE!r}, load_settings())))
print(reply.message.content, *sys.modules.keys() & {{"anthropic", "openai"}})
"""
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=Path(__file__).parents[3], text=True
    )
    assert output == "ok\n"
