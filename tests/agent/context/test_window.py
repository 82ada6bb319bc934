import pytest

from agent.conversation.storage import find_conversation, load_conversation
from indexer.protocol import Pin
from tests.support.model import Http, assert_calls_are_paired, call, count_tokens
from tests.support.repo import functions


@pytest.mark.parametrize("summary", ["Read many parts.", Http(400, {"error": "no"})])
@pytest.mark.parametrize(("total", "window"), [(9, 5000), pytest.param(30, 8000, marks=pytest.mark.slow)])
def test_many_steps_in_a_small_window(repo, model, start_agent, summary, total, window):
    repo.write("long.py", functions(total * 7))
    steps = iter(range(total))

    def step(request):
        if "tools" not in request:
            return summary
        number = next(steps, None)
        if number is None:
            return "Done."
        note = call("write_file", path=f"{number}.txt", content="n" * 500)
        return [call("read_file", path="long.py", start_line=number * 150 + 1), note]

    model.default = step
    agent = start_agent(context_window=window, max_steps=40)
    assert agent.ask("THE TASK: review it").stop_reason == "complete"
    assert max(map(count_tokens, model.requests)) < window * 7 / 8
    for request in (request for request in model.requests if "tools" in request):
        assert request["messages"][1]["content"].endswith("THE TASK: review it")
        assert_calls_are_paired(request)
    assert "total_" in model.results()[-2]
    assert ("Read many parts." if isinstance(summary, str) else "write_file(") in model.text()
    assert len(load_conversation(find_conversation(repo.root)).transcript()) == 1 + total * 3 + 1


@pytest.mark.parametrize(
    "error", [{"type": "exceed_context_size_error", "n_ctx": 4000}, {"message": "prompt is too long"}]
)
def test_an_overflow_shrinks_the_request_and_keeps_the_best_code(repo, model, start_agent, error):
    repo.write("long.py", functions(200))
    model.default = lambda request: "Done." if count_tokens(request) < 4000 else Http(400, {"error": error})
    done = start_agent().ask("what does step_7 add?", pins=(Pin("long.py", 1, 450),))
    assert done.stop_reason == "complete"
    assert len(model.requests) > 1
    assert "def step_7(" in model.text()


def test_a_low_estimate_is_corrected_by_the_servers_count(repo, model, start_agent, monkeypatch):
    repo.write("long.py", functions(200))
    monkeypatch.setattr("tests.support.model.count_tokens", lambda request: 2 * count_tokens(request))
    model.says(
        *(call("read_file", path="long.py", start_line=1 + 100 * number) for number in range(8)), "Done."
    )
    assert start_agent(context_window=12_000, budget=300).ask("review").stop_reason == "complete"
    assert max(2 * count_tokens(request) for request in model.requests) < 12_000


def test_a_small_window_scales_retrieval_and_results(repo, model, start_agent):
    repo.write("long.py", functions(200))
    model.pages["/api/ps"] = {"models": [{"name": "scripted:latest", "context_length": 4096}]}
    model.says(call("read_file", path="long.py"), call("execute_command", command="cat long.py"), "Done.")
    assert start_agent().ask("what does step_7 add?", attached="log line\n" * 9000).stop_reason == "complete"
    assert "def step_7" in model.text(0)
    assert "call read_file with start_line=" in model.results(1)[-1]
    assert max(map(count_tokens, model.requests)) < 4096 - 300


def test_a_window_too_small_says_how_to_raise_it(repo, model):
    model.pages["/api/ps"] = {"models": [{"name": "tiny", "context_length": 2048}]}
    done = repo.mc("ask", "go", "-m", "ollama:tiny", status=1, env={"MC_BASE_URLS": f"ollama={model.url}"})
    assert "2,048 tokens is too small" in done.stderr and "OLLAMA_CONTEXT_LENGTH" in done.stderr
    assert not model.requests


def test_text_that_takes_more_tokens_is_scaled_and_not_dropped(repo, model, start_agent):
    repo.write(
        "notes.md",
        "".join(f"第{number}行 这个函数用来计算订单的总价格并且返回结果\n" for number in range(900)),
    )
    model.says(call("read_file", path="notes.md"), "Done.")
    start_agent(context_window=8000).ask("价格", pins=(Pin("notes.md", 1, 400),))
    assert "总价格" in model.text(0) and "总价格" in model.results()[0]
    assert max(map(count_tokens, model.requests)) < 7000
