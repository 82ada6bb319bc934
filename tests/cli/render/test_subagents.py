"""Subagents as the user sees them: in a pipe, as JSON, at a terminal, and when mc is stopped."""

import json
import signal
import subprocess

import pytest

from tests.support.commands import SLEEPER, is_gone, sleeper
from tests.support.model import call
from tests.support.repo import MC, wait_until
from tests.support.screen import ESC, EmulatedChat, HeldReply
from tests.support.team import ScriptedTeam, delegate, message, once, run, write
from tests.support.terminal import finish, plain, spawn


def two_subagents(model):
    return ScriptedTeam(
        model,
        lead=[delegate(front=["web"], back=["api"]), "Built."],
        front=[[write("web/a.py"), message("lead", "[red]Hi\x1b[2J")], "The page is there."],
        back=[call("list_directory"), "Nothing to do."],
    )


def test_in_a_pipe_only_the_answer_is_on_standard_output(repo, model):
    two_subagents(model)
    done = repo.mc("ask", "--yes", "go")
    assert done.stdout == "Built.\n"
    lines = [" ".join(line.split()) for line in done.stderr.splitlines()]
    for line in (
        "● Delegate front, back",
        "● front Write web/a.py +1 -0",
        "● front Message lead: [red]Hi␛[2J sent",
        "✓ back done: Nothing to do.",
        "● 2 done",
    ):
        assert line in lines


def test_json_says_whose_each_event_is(repo, model):
    two_subagents(model)
    events = [json.loads(line) for line in repo.mc("ask", "--yes", "--json", "go").stdout.splitlines()]
    calls = {(event.get("agent"), event["name"]) for event in events if event["type"] == "tool_call"}
    assert calls == {
        (None, "delegate"),
        ("front", "write_file"),
        ("front", "send_message"),
        ("back", "list_directory"),
    }
    assert {"type": "helper", "agent": "back", "state": "done", "text": "Nothing to do."} in events
    assert [event for event in events if event["type"] == "done"] == events[-1:]
    assert (
        "".join(event["text"] for event in events if event["type"] == "text" and "agent" not in event)
        == "Built."
    )


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_after_a_stop_the_lead_is_told_how_far_they_got(repo, model, ending):
    repo.write(".gitignore", "pid*\n")
    repo.commit()

    def is_saved():
        return any(
            "front is done" in file.read_text() for file in repo.root.parent.glob("home/data/conv*/*/*.json")
        )

    cast = ScriptedTeam(
        model,
        lead=[delegate(front=["web"], back=["api"]), "Going on."],
        front=[write("web/a.py"), "The page is there."],
        back=[write("api/b.py"), once(is_saved, run(SLEEPER))],
    )
    with subprocess.Popen([*MC, "ask", "--yes", "go"], cwd=repo.root, stdin=subprocess.DEVNULL) as mc:
        pid = sleeper(repo)
        mc.send_signal(ending)
    assert mc.returncode == (130 if ending == signal.SIGINT else -9)
    wait_until(lambda: is_gone(pid))
    repo.mc("ask", "--continue", "and now?")
    (result,) = cast.results("lead")
    assert "The page is there." in result and "back had not finished.\nIt edited api/b.py." in result
    repo.mc("undo", status=None)
    assert repo.git("status", "--porcelain") == ""


def test_a_question_names_its_subagent_and_keeps_the_screen(repo, model):
    held = HeldReply("Meanwhile.")
    ScriptedTeam(
        model,
        lead=[delegate(front=["web"], back=[]), "Built."],
        front=[write("web/a.py"), "Done."],
        back=[held],
    )
    child = spawn(repo, "ask", "go")
    child.expect("front asks: Create it?")
    held.release()
    wait_until(
        lambda: any(
            "back is done" in file.read_text() for file in repo.root.parent.glob("home/data/conv*/*/*.json")
        )
    )
    child.sendline("n not there")
    output = plain(finish(child))
    assert output.index("> n not there") < output.index("done: Meanwhile.")


def test_the_chat_has_a_line_for_each_and_esc_stops_all(repo, model):
    held = HeldReply("Late.")
    ScriptedTeam(model, lead=[delegate(front=[], back=[])], front=[held], back=[run(SLEEPER)])
    chat = EmulatedChat(repo, "chat", "--yes")
    chat.wait_for("yes mode")
    chat.enter("go", then="back   Run sleep 600")
    chat.wait_for("front  Thinking")
    pid = sleeper(repo)
    chat.type(ESC)
    chat.wait_for("Stopped.")
    assert is_gone(pid) and chat.text.count("cancelled") == 2
    held.release()
    chat.leave()
