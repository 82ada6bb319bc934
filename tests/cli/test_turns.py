import json

import pytest

from tests.support.commands import SERVER, is_gone, sleeper
from tests.support.model import call
from tests.support.screen import EmulatedChat
from tests.support.terminal import finish, spawn

WRITE = call("write_file", path="a.py", content="x")


@pytest.mark.parametrize("flags", [[], ["--yes", "--allow-risky"], ["--auto"]], ids=str)
def test_a_plan_changes_nothing(repo, model, home, flags):
    model.says(
        [call("execute_command", command="touch b"), call("remember", note="n"), WRITE], "1. Write a.py"
    )
    done = repo.mc("ask", "--plan", "--json", "--check", "touch c", *flags, "add a.py")
    assert json.loads(done.stdout.splitlines()[-1])["stop_reason"] == "complete"
    assert [file.name for file in repo.root.iterdir()] == [".git"] and not (home / "data/notes").exists()
    assert "Plan mode" in model.text(0) and all(
        "Plan mode changes nothing" in result for result in model.results()
    )
    model.says(WRITE, "Done.")
    repo.mc("ask", "--continue", "--yes", "do it")
    assert "Plan mode is over" in model.text() and repo.read("a.py") == "x"


def test_ask_at_a_terminal_takes_a_change_then_an_edit_and_carries_the_plan_out(repo, model):
    model.says("1. Write b.py", "1. Write c.py", WRITE, "Done.")
    child = spawn(repo, "ask", "--plan", "--yes", "add a file", env={"VISUAL": "sed -i -e s/c.py/a.py/"})
    for reply in ("no b please", "wat", "e", "y"):
        child.expect("Carry out this plan")
        child.sendline(reply)
    finish(child)
    assert model.text(1).endswith("no b please") and model.text(2).endswith("1. Write a.py")
    assert repo.read("a.py") == "x"


def test_a_chat_stays_in_plan_mode_until_a_plan_is_accepted_and_keeps_the_checklist_in_view(repo, model):
    model.says("1. Write a.py", "1. Write a.py again")
    model.says([call("update_plan", steps=["[>] Write the file", "Test it"]), WRITE])
    model.says(call("update_plan", steps=["[x] Write the file", "[x] Test it"]), "Done.")
    chat = EmulatedChat(repo, "chat", "--plan", "add a file")
    chat.wait_for("Carry out this plan?")
    chat.enter("n")
    chat.wait_until_idle()
    assert "plan mode" in chat.text.splitlines()[-1]
    chat.enter("try again")
    chat.wait_for("Carry out this plan?", times=2)
    chat.enter("y", "Create it?")
    chat.wait_for("  ▸ Write the file\n  ○ Test it\n?")
    chat.enter("y", "Done.")
    chat.wait_until_idle()
    assert (
        "ask mode" in chat.text.splitlines()[-1]
        and "○ Test it" not in chat.text
        and "2 of 2 done" in chat.text
    )
    chat.leave()


def test_a_running_server_is_offered_to_the_user(repo, model):
    model.says(call("execute_command", command=f"echo $$ > pid; exec {SERVER}"), "It runs.")
    child = spawn(repo, "ask", "go", "--yes")
    child.expect("Keep it running")
    child.sendline("y")
    child.expect("Ctrl-C stops it")
    assert not is_gone(sleeper(repo))
    child.sendintr()
    finish(child)
    assert is_gone(sleeper(repo))
