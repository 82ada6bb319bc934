"""What the user says and sets while a turn runs, and the checklist."""

import pytest

from agent.conversation.checklist import latest_checklist, parse_steps
from agent.conversation.history import rewind_to
from agent.conversation.inputs import Inbox
from agent.permissions.policy import Decision, Policy
from tests.support.agent import User, answering
from tests.support.model import call
from tests.support.repo import functions


def sending(inbox, line, reply):
    return lambda _: inbox.lines.append(line) or reply


def test_a_line_reaches_the_next_step_with_its_pins_even_after_an_answer(repo, model, agent):
    repo.write("notes.txt", "a rare sentence\n")
    inbox = Inbox()
    model.says(
        sending(inbox, "use @notes.txt", call("list_directory")),
        sending(inbox, "be brief", "Long."),
        "Short.",
    )
    done = agent.ask("run the tests", inbox=inbox)
    assert [kind for kind, _ in model.steps()] == ["user", "call", "result", "user", "assistant", "user"]
    assert "a rare sentence" in model.text(1) and model.text(1).endswith("use @notes.txt")
    assert (done.answer, inbox.lines) == ("Short.", [])
    assert agent.agent.conversation.requests == ["run the tests"]
    assert "> be brief" in repo.mc("history", done.conversation).stdout


def test_a_line_too_long_for_the_window_stays_in_the_inbox(model, start_agent):
    inbox = Inbox()
    model.says(sending(inbox, "word " * 9000, call("list_directory")))
    assert start_agent(context_window=4000, budget=0).ask("go", inbox=inbox).stop_reason == "error"
    assert inbox.lines == ["word " * 9000]


def test_the_request_its_corrections_and_the_checklist_survive_compaction(repo, model, start_agent):
    inbox = Inbox()
    script = [sending(inbox, "THE CORRECTION", call("update_plan", steps=["[x] Look", "[>] THE STEP"]))]
    script += [call("write_file", path=f"{number}.py", content=functions(4)) for number in range(8)]
    model.default = lambda request: "A summary." if "tools" not in request else next(replies, "Done.")
    replies = iter(script[1:])
    model.says(script[0])
    agent = start_agent(context_window=8000, budget=0)
    assert agent.ask("THE TASK", inbox=inbox).stop_reason == "complete"
    assert "A summary." in model.text() and "update_plan" not in str(model.requests[-1]["messages"])
    assert all(words in model.text() for words in ("THE TASK", "THE CORRECTION", "[>] THE STEP"))
    assert agent.of_type("plan")[0].to_json()["steps"][1] == {"text": "THE STEP", "status": "in_progress"}
    assert latest_checklist(rewind_to(agent.agent.conversation, 0)) == []


def test_plan_mode_applies_mid_turn_even_while_an_approval_is_pending(repo, model, start_agent):
    def plan_and_approve(_):
        agent.agent.modes.switch("plan")
        return Decision(True)

    agent = start_agent(policy=Policy(answering(plan_and_approve)), budget=0)
    model.says(call("write_file", path="a.py", content="x"), "A plan.")
    assert agent.ask("go").changed == [] and not (repo.root / "a.py").exists()
    assert "[mc] Plan mode" in model.results()[0]


def test_a_command_approved_for_the_sandbox_stays_in_it_if_the_mode_changes(
    repo, model, start_agent, needs_sandbox
):
    def leave_auto_and_approve(_):
        agent.agent.modes.switch("ask")
        return Decision(True)

    agent = start_agent(policy=Policy(answering(leave_auto_and_approve)), auto=True)
    agent.run("touch a ../outside; git reset --hard")
    assert agent.agent.modes.current == "ask"
    assert (repo.root / "a").exists() and not (repo.root.parent / "outside").exists()


@pytest.mark.parametrize(
    "given",
    [
        ["[x] One", "[>] Two", "[ ] Three"],
        "- [X] One\n- [~] Two\n3. Three",
        [
            {"step": "One", "status": "completed"},
            {"content": "Two", "status": "in progress"},
            {"text": "Three"},
        ],
    ],
)
def test_a_checklist_as_models_write_it(given):
    assert list(map(str, parse_steps(given))) == ["[x] One", "[>] Two", "[ ] Three"]


@pytest.mark.parametrize("given", [None, [""], [{}], ["a"] * 31])
def test_an_invalid_checklist_is_refused(agent, given):
    assert agent.use("update_plan", steps=given).error


@pytest.mark.parametrize("auto", [False, True])
def test_the_system_prompt_and_schemas_stay_under_2000_tokens(repo, model, start_agent, auto):
    repo.write("src/a.py", "x = 1\n")
    repo.write("pyproject.toml", "[tool.pytest.ini_options]\n")
    model.says("Hi.")
    agent = start_agent(auto=auto, context_window=200_000, budget=0)
    agent.ask("hello")
    assert agent.agent.connection.window.request_size([]) < 2000


def test_with_every_built_in_tool_they_stay_under_2000_tokens_of_three_bytes(model, start_agent):
    model.says("Hi.")
    agent = start_agent(auto=True, policy=Policy(ask_question=User()), context_window=200_000, budget=0)
    agent.ask("hello")
    assert len(agent.agent.connection.window.prefix.encode()) < 3 * 2000


@pytest.mark.parametrize(("mode", "told"), [("ask", "not in plan mode"), ("plan", "Plan mode: you can only")])
def test_after_a_rewind_to_before_an_accepted_plan_the_model_is_told_the_mode(model, start_agent, mode, told):
    model.says("A plan.", "Done.", "Done again.")
    agent = start_agent(budget=0)
    agent.agent.modes.switch("plan")
    agent.ask("plan it")
    agent.agent.modes.switch("ask")
    agent.ask("Carry out your plan.")
    agent.rewind(1)
    agent.agent.modes.switch(mode)
    agent.ask("go on")
    assert told in model.requests[-1]["messages"][-1]["content"]
