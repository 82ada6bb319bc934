import pytest

from indexer.common.routine_requests import is_routine_request


@pytest.mark.parametrize(
    "request_",
    [
        "Run the tests again.",
        "Run the pathlib tests again",
        "rerun tests",
        "now run `make lint`, please",
        "Could you run pytest tests/test_fees.py -x?",
        "run go test ./... once more",
        "Run the tests and fix whatever fails",
        "do the tests pass now?",
        "Thanks! Commit that.",
        "commit the changes with a short message and push",
        "git status",
        "build the project",
        "undo that",
        "ok, go ahead",
        "Carry out your plan.",
        "what did you change?",
        "show me the diff",
        "try again",
    ],
)
def test_a_request_that_needs_no_code(request_):
    assert is_routine_request(request_)


@pytest.mark.parametrize(
    "request_",
    [
        "how do I run the tests?",
        "run loop hangs on shutdown",
        "run command handler",
        "run_server",
        "Run the parser on empty input and tell me why it loops",
        "run the tests, then add a case for negative totals",
        "build the invoice exporter",
        "commit hook ordering",
        "push the fee calculation into the model",
        "test the retry delay",
        "stop the watcher from following links",
        "yes, and rename total to sum",
        "run the tests\nFAILED tests/test_fees.py::test_late - KeyError",
        "`parse_config`",
        "",
    ],
)
def test_a_request_that_needs_code(request_):
    assert not is_routine_request(request_)
