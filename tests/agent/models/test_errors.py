import socket
import threading
import time
from email.utils import formatdate

import pytest

from agent.models import client
from agent.models.errors import ContextOverflowError
from agent.models.inline_markup import ThinkingFilter
from indexer.common.errors import McError
from indexer.protocol import Pin
from tests.agent.models.helpers import ask, error
from tests.support.model import Events, Http, call, count_tokens, delta
from tests.support.repo import functions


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
def test_temporary_failures_are_retried(model, connect, waits, failure, wait):
    model.says(failure, "Whole.")
    assert ask(connect("openrouter:m")).message.content == "Whole."
    assert waits == [wait]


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
def test_permanent_failures_get_one_line_and_no_retry(model, connect, failure, told):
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


@pytest.mark.parametrize(
    ("headers", "body", "wait"),
    [
        ({"retry-after-ms": "1500", "Retry-After": "2"}, {}, 1.5),
        ({"Retry-After": "2.5"}, {}, 2.5),
        ({"Retry-After": "soon"}, {}, 0.5),
        ({"Retry-After": "-3"}, {}, 0.5),
        ({"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, {}, 0.5),
        ({}, {"message": "Rate limit reached. Please try again in 250ms."}, 0.25),
        ({}, {"message": "Please try again in 1m12.5s. Visit the docs."}, 72.5),
        ({}, {"message": "Too many requests. Please retry after 20 seconds."}, 20),
        ({}, {"message": "Limit reached. Wait 1 minute before retrying."}, 60),
        ({}, {"message": "slow", "retry_after": 9}, 9),
        ({}, {"message": "slow", "retry_after_ms": 900}, 0.9),
        ({}, {"message": "slow", "details": [{"@type": "RetryInfo", "retryDelay": "31s"}]}, 31),
    ],
)
def test_the_wait_that_a_server_asks_for_is_kept_and_shown(model, connect, waits, name, headers, body, wait):
    model.says(Http(429, {"error": body}, headers), "Whole.")
    events = []
    ask(connect(name), events=events)
    assert waits == [wait] == [events[0].to_json()["wait"]]


def test_a_wait_may_be_a_date(model, connect, waits):
    model.says(lambda _: Http(429, "slow", {"Retry-After": formatdate(time.time() + 60, usegmt=True)}), "ok")
    ask(connect("vllm:m"))
    assert 50 < waits[0] <= 61


def test_a_wait_of_hours_ends_the_turn(model, connect):
    model.says(Http(429, "slow", {"Retry-After": "7200"}))
    with pytest.raises(McError, match="a wait of 7200 s"):
        ask(connect("vllm:m"))


def test_a_bug_in_mc_is_not_retried_or_blamed_on_the_server(model, connect, name, monkeypatch):
    monkeypatch.setattr(ThinkingFilter, "feed", lambda *_: {}["missing"])
    model.default = "Whole."
    with pytest.raises(McError, match="fault in mc itself: KeyError") as raised:
        ask(connect(name))
    assert len(model.requests) == 1 and model.url not in str(raised.value)


def test_a_web_page_in_place_of_a_reply(model, connect):
    model.says(Events(["<!doctype html><title>Sign in</title>"], {"Content-Type": "text/html"}))
    with pytest.raises(McError, match=r"answers with a web page.*Check the URL"):
        ask(connect("vllm:m"))


def test_a_server_that_is_away_between_steps_is_tried_again(model, connect, name, monkeypatch):
    model.default = "ok"
    connected = connect(name)
    ask(connected)
    server = model._server
    server.shutdown()
    server.server_close()
    waits = []

    async def come_back_after_two_seconds(seconds):
        waits.append(seconds)
        if sum(waits) > 2:
            model._server = type(server)(server.server_address, server.RequestHandlerClass)
            threading.Thread(target=model._server.serve_forever, args=(0.01,), daemon=True).start()

    monkeypatch.setattr(client, "sleep", come_back_after_two_seconds)
    assert ask(connected).message.content == "ok" and len(waits) == 3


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
        ("prompt too long; exceeded max context length by 12 tokens", 0),
        ("Context size has been exceeded.", 0),
        ({"message": "Input is too long for requested model."}, 0),
        ({"message": "too many tokens: total number of tokens in the prompt cannot exceed 4081"}, 0),
        ({"message": "'max_tokens' is too large. This model's maximum context length is 8192 tokens"}, 8192),
    ],
)
def test_overflows_are_recognised(model, connect, body, window):
    model.says(Http(400, {"error": body}))
    with pytest.raises(ContextOverflowError) as raised:
        ask(connect("vllm:m"))
    assert raised.value.window == window


@pytest.mark.parametrize(
    ("failure", "window"),
    [
        (Http(413, "<html>nginx</html>"), 0),
        (error(500, message="Context size has been exceeded."), 0),
        (Events([{"error": {"message": "Context size has been exceeded."}}]), 0),
        (
            error(429, message="Request too large on tokens per min (TPM): Limit 30000, Requested 41000."),
            30_000,
        ),
    ],
)
def test_overflows_under_other_statuses(model, connect, name, failure, window):
    model.says(failure)
    with pytest.raises(ContextOverflowError) as raised:
        ask(connect(name))
    assert raised.value.window == window


@pytest.mark.parametrize("words", ["context deadline exceeded", "Rate limit exceeded for input tokens"])
def test_other_limits_are_no_overflow(model, connect, words):
    model.says(error(500, message=words), "Whole.")
    assert ask(connect("vllm:m")).message.content == "Whole."


def test_an_unrecognised_error_gets_a_shorter_request(repo, model, start_agent):
    repo.write("long.py", functions(40))
    model.default = lambda request: (
        error(400, message="Zu groß.") if count_tokens(request) > 4000 else "Fits."
    )
    done = start_agent().ask("review", pins=(Pin("long.py", 1, 900),))
    assert done.answer == "Fits." and len(model.requests) > 1


def test_nothing_is_lost_if_a_shorter_request_does_not_help(repo, model, start_agent):
    repo.write("long.py", functions(40))
    model.says(call("read_file", path="long.py"), "A long answer. " * 500)
    agent = start_agent()
    agent.ask("review")
    before = model.text()
    model.default = error(400, message="Your account is under review.")
    assert agent.ask("and what else is there to say about it?").stop_reason == "error"
    assert "under review" in agent.of_type("error")[0].message and len(model.requests) > 3
    model.says("Back.")
    repo.mc("ask", "--continue", "go on")
    assert model.text().startswith(before) and model.text().count("A long answer.") == 500
    assert agent.agent.connection.window.size == 32_000
