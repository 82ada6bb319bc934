import socket

import pytest

from agent.models.failures import Overflow
from indexer.base.errors import McError
from tests.agent.models.wire import ask, error
from tests.support.model import Events, Http, delta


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
def test_passing_failures_are_retried(model, connect, waits, failure, wait):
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
