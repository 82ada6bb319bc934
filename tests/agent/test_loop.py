import json
import threading

import pytest

from agent.tools import toolbox
from agent.tools.base import Result, tool
from indexer.api import Pin
from tests.support.model import Events, assert_calls_are_paired, call, count_tokens, delta
from tests.support.repo import functions


def test_a_turn_retrieves_calls_tools_and_streams_its_answer(repo, model):
    repo.write("billing.py", "def refund(order):\n    return -order.total\n")
    repo.write("mail.py", "def greet(): ...\n")
    model.says(
        [call("read_file", path="mail.py"), call("list_directory", path=".")], "See billing.py:2 and a.py:9."
    )
    events = [
        json.loads(line) for line in repo.mc("ask", "how does a refund work?", "--json").stdout.splitlines()
    ]
    assert "billing.py:1-2\n```\ndef refund(order):" in model.text(0)
    assert model.results() == ["1\tdef greet(): ...", "billing.py\nmail.py"]
    kinds = [event["type"] for event in events if event["type"] != "notice"]
    assert kinds[:5] == ["context", "tool_call", "tool_result", "tool_call", "tool_result"]
    assert kinds.count("text") > 1
    assert events[-1]["answer"] == "".join(event["text"] for event in events if event["type"] == "text")
    assert events[-1]["stop_reason"] == "complete"
    assert events[-1]["citations"] == [
        {"path": "billing.py", "start_line": 2, "end_line": 2, "verified": True},
        {"path": "a.py", "start_line": 9, "end_line": 9, "verified": False},
    ]


def test_every_bad_call_gets_an_error_to_act_on(repo, model, start_agent):
    bad = {
        "The tools are search_code": call("delete_everything"),
        "not valid JSON": {"name": "write_file", "arguments": '{"path": "a.py", "content": "x = '},
        "one JSON object": {"name": "read_file", "arguments": "[1]"},
        "missing argument `path`": call("read_file"),
        "unknown argument `file`": call("list_directory", file="."),
        "must be a whole number": call("read_file", path="a", start_line="soon"),
        "no regular file": call("read_file", path="nope.py"),
        "not a valid regular expression": call("grep", pattern="("),
    }
    model.says(list(bad.values()), "Done.")
    assert start_agent().ask("go").stop_reason == "complete"
    for expected, result in zip(bad, model.results(), strict=True):
        assert result.startswith("Error: ") and expected in result
    assert_calls_are_paired(model.requests[-1])
    assert not (repo.root / "a.py").exists()


def test_the_step_limit_is_said_and_fails(repo, model):
    model.default = call("list_directory", path=".")
    assert "limit of 30 steps" in repo.mc("ask", "loop", status=1).stderr
    assert len(model.requests) == 30


def test_a_repeated_failure_gets_a_nudge_and_then_ends_the_turn(model, start_agent):
    model.default = call("read_file", path="nope.py")
    assert start_agent().ask("go").stop_reason == "stuck"
    assert ["failed before" in result for result in model.results()] == [False, True, True]


def test_a_test_that_fails_again_after_an_edit_is_no_repetition(model, start_agent):
    for number in range(5):
        model.says(
            call("execute_command", command="false"), call("write_file", path=f"{number}.txt", content="x")
        )
    model.says("Done.")
    assert start_agent().ask("go").stop_reason == "complete"


def test_read_only_calls_run_together_and_keep_their_order(model, start_agent, monkeypatch):
    both_running = threading.Barrier(2, timeout=60)

    def meet(bench, name: str):
        both_running.wait()
        return Result(name)

    monkeypatch.setattr(toolbox, "BUILT_IN", [tool(meet)])
    model.says([call("meet", name="first"), call("meet", name="second")], "Done.")
    start_agent().ask("go")
    assert model.results() == ["first", "second"]


def test_read_only_withholds_the_tools_that_change_things(repo, model):
    model.says(call("write_file", path="a.py", content="x"), "Done.")
    repo.mc("ask", "go", "--read-only", "--yes")
    offered = {item["function"]["name"] for item in model.requests[0]["tools"]}
    assert offered == {"search_code", "find_symbol", "grep", "read_file", "list_directory"}
    assert "withheld" in model.results()[0]
    assert not (repo.root / "a.py").exists()


def test_with_no_terminal_changes_are_declined_with_a_message(repo, model):
    model.says(
        [call("write_file", path="a.py", content="x"), call("execute_command", command="touch b")], "No."
    )
    assert repo.mc("ask", "go").stderr.count("rerun with --yes") == 2
    assert sorted(path.name for path in repo.root.iterdir()) == [".git"]


def test_with_no_model_the_passages_are_shown(repo):
    repo.write("billing.py", "def refund(order): ...\n")
    done = repo.mc("ask", "refund", env={"OPENAI_API_KEY": "set-but-no-model-is-named"})
    assert "billing.py:1-1" in done.stdout
    assert "No model answered" in done.stderr and "mc config model" in done.stderr
    assert json.loads(repo.mc("ask", "refund", "--json").stdout.splitlines()[-1])["stop_reason"] == "no_model"


def test_a_selection_comes_first_and_a_long_pin_is_an_outline_with_its_relevant_part(repo, model):
    repo.write(
        "long.py", functions(60) + "\n\ndef apply_late_fee(invoice):\n    return invoice.days_overdue * 3\n"
    )
    repo.write("small.py", "a = 1\nb = 2\nc = 3\n")
    model.says("Done.")
    pins = ["--file", "long.py", "--file", "small.py:2-2", "--budget", "1500"]
    repo.mc("index")
    repo.mc("ask", "how is the late fee applied?", *pins)
    sent = model.requests[0]["messages"][-1]["content"]
    assert sent.index("small.py:2-2") < sent.index("days_overdue") < sent.index("Outline of long.py")
    assert "def step_30(amount, offset):" in sent.partition("Outline of")[2]
    assert repo.mc("context", "how is the late fee applied?", *pins).stdout.strip() in sent
    assert repo.json("context", "how is the late fee applied?", *pins)["tokens"] <= 1500


def test_piped_input_is_attached_and_a_dash_reads_the_question(repo, model):
    model.says("One.", "Two.")
    repo.mc("ask", "why?", input="KeyError: 'total'\n")
    repo.mc("ask", "-", input="a question on stdin\n")
    assert "KeyError: 'total'" in model.text(0)
    assert model.text(1).strip().endswith("a question on stdin")


@pytest.mark.parametrize(("fixed", "reason", "status"), [("ok", "complete", 0), ("bad", "check_failed", 1)])
def test_the_check_goes_back_to_the_model_and_the_status_tells_the_truth(repo, model, fixed, reason, status):
    model.says(call("write_file", path="state", content="broken"), "Done.")
    model.says(call("write_file", path="state", content=fixed), "Mended.")
    model.default = "Really."
    done = repo.mc("ask", "go", "--yes", "--json", "--check", "cat state; grep -qx ok state", status=status)
    assert "broken\nExit code 1." in model.requests[2]["messages"][-1]["content"]
    assert json.loads(done.stdout.splitlines()[-1])["stop_reason"] == reason
    assert len(model.requests) == (4 if fixed == "ok" else 6)


def test_a_turn_that_changed_nothing_runs_no_check(repo, model, start_agent):
    model.says(call("execute_command", command="true"), "Done.")
    assert start_agent(check="touch ran; false").ask("go").stop_reason == "complete"
    assert not (repo.root / "ran").exists()


def test_a_reply_that_was_cut_off_is_no_success(model, start_agent):
    model.says(Events([delta(content="The answer is"), delta("length")]))
    done = start_agent().ask("go")
    assert (done.stop_reason, done.answer) == ("error", "The answer is")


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


def test_changes_that_a_stopped_turn_left_are_checked_by_the_next(repo, model):
    model.says(call("write_file", path="a.txt", content="x"))
    model.default = "Done."
    repo.mc("ask", "go", "--yes", "--max-steps", "1", status=1)
    assert "still fails" in repo.mc("ask", "--continue", "go on", "--check", "false", status=1).stderr


def test_text_that_takes_more_tokens_is_scaled_and_not_dropped(repo, model, start_agent):
    repo.write(
        "notes.md",
        "".join(f"第{number}行 这个函数用来计算订单的总价格并且返回结果\n" for number in range(900)),
    )
    model.says(call("read_file", path="notes.md"), "Done.")
    start_agent(context_window=8000).ask("价格", pins=[Pin("notes.md", 1, 400)])
    assert "总价格" in model.text(0) and "总价格" in model.results()[0]
    assert max(map(count_tokens, model.requests)) < 7000


def test_roles_still_alternate_after_a_failed_turn(model, start_agent):
    agent = start_agent()
    assert agent.ask("first").stop_reason == "error"
    model.says("Done.")
    agent.ask("second")
    assert [message["role"] for message in model.requests[-1]["messages"]] == ["system", "user"]
