import json
from dataclasses import replace

import pytest

from tests.support.model import Events, call, delta


@pytest.fixture
def agent(start_agent):
    """An agent that retrieves nothing, so that no index service starts."""
    return start_agent(budget=0)


def test_a_turn_retrieves_calls_tools_and_streams_its_answer(repo, model):
    repo.write("billing.py", "def refund(order):\n    return -order.total\n")
    repo.write("mail.py", "def greet(): ...\n")
    model.says(
        [call("read_file", path="mail.py"), call("list_directory", path=".")], "See billing.py:2 and a.py:9."
    )
    events = [
        json.loads(line) for line in repo.mc("ask", "how does a refund work?", "--json").stdout.splitlines()
    ]
    assert "billing.py:1-2 (matches the request)\n```\n1\tdef refund(order):" in model.text(0)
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


def test_the_step_limit_is_reported_and_fails(repo, model):
    model.default = lambda _: call("list_directory", path="./" * len(model.requests))
    assert "limit of 30 steps" in repo.mc("ask", "loop", "--budget", "0", status=1).stderr
    assert len(model.requests) == 30


@pytest.mark.parametrize(
    "cycle",
    [
        [call("list_directory")],
        [call("list_directory"), call("grep", pattern="x")],
        [call("execute_command", command="echo passed in 0.$$s")],
    ],
    ids=["one call", "two in turn", "only the timing differs"],
)
def test_a_repeated_success_gets_a_warning_and_then_ends_the_turn(model, agent, cycle):
    model.says(*cycle * 15)
    assert agent.ask("go").stop_reason == "stuck"
    assert len(model.requests) == 5 * len(cycle) + 1
    assert "same result" not in model.results()[1] and "same result" in model.results()[-1]


def test_a_call_whose_result_changes_is_not_a_repeat(model, agent, tmp_path):
    log = tmp_path / "log"
    model.says(*[call("execute_command", command=f"echo x >> {log}; wc -l < {log}")] * 7, "Done.")
    assert agent.ask("go").stop_reason == "complete"


def test_waiting_for_a_job_is_not_a_repeat(model, agent):
    session = agent.agent.session
    agent.agent.session = replace(session, settings=replace(session.settings, command_timeout=0.05))
    model.says(
        call("execute_command", command="sleep 600"), *[call("manage_job", action="wait")] * 6, "Done."
    )
    assert agent.ask("go").stop_reason == "complete"
    assert len(agent.agent.jobs.running()) == 1


def test_the_reason_for_stopping_is_on_done_and_in_a_notice_but_not_in_the_json(model, start_agent):
    model.default = call("list_directory")
    agent = start_agent(budget=0, max_steps=2)
    done = agent.ask("go")
    assert done.stop_reason == "max_steps" and "limit of 2 steps" in done.reason
    assert agent.events[-2].to_json() == {"type": "notice", "message": done.reason}
    assert set(done.to_json()) == {
        "type",
        "stop_reason",
        "answer",
        "citations",
        "usage",
        "conversation",
        "changed",
    }


def test_a_repeated_failure_gets_a_warning_and_then_ends_the_turn(model, agent):
    model.default = call("read_file", path="nope.py")
    assert agent.ask("go").stop_reason == "stuck"
    assert ["failed before" in result for result in model.results()] == [False, True, True]


def test_a_test_that_fails_again_after_an_edit_is_not_a_repeat(model, agent):
    for number in range(5):
        model.says(
            call("execute_command", command="false"), call("write_file", path=f"{number}.txt", content="x")
        )
    model.says("Done.")
    assert agent.ask("go").stop_reason == "complete"


def test_with_no_model_the_passages_are_shown(repo):
    repo.write("billing.py", "def refund(order): ...\n")
    done = repo.mc("ask", "refund", env={"OPENAI_API_KEY": "set-but-no-model-is-named"})
    assert "billing.py:1-1" in done.stdout
    assert "No model answered" in done.stderr and "mc config model" in done.stderr
    assert json.loads(repo.mc("ask", "refund", "--json").stdout.splitlines()[-1])["stop_reason"] == "no_model"


def test_a_reply_that_was_cut_off_is_an_error(model, agent):
    model.says(Events([delta(content="The answer is"), delta("length")]))
    done = agent.ask("go")
    assert (done.stop_reason, done.answer) == ("error", "The answer is")


def test_roles_still_alternate_after_a_failed_turn(model, agent):
    assert agent.ask("first").stop_reason == "error"
    model.says("Done.")
    agent.ask("second")
    assert [message["role"] for message in model.requests[-1]["messages"]] == ["system", "user"]
