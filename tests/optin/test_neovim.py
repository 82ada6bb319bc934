"""`mc acp` under a real Neovim, with a client of our own."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.model import call
from tests.support.repo import MC

pytestmark = pytest.mark.optin


def test_a_plan_from_an_unsaved_buffer_and_then_an_edit(repo, model):
    file = repo.write("my code.py", "saved = 1\r\n")
    model.says([call("read_file", path=file.name), call("update_plan", steps=["Raise it"])], "1. Raise it.")
    model.says(call("edit_file", path=file.name, old_text="= 2", new_text="= 3"), "Raised.")
    command = ["nvim", "--clean", "-n", "-l", Path(__file__).with_name("editor.lua"), file, *MC, "acp"]
    done = subprocess.run(command, cwd=repo.root, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert "2\tunsaved = 2" in model.results()[0]
    assert (seen["planned"], seen["done"], seen["asked"], seen["status"]) == (
        "end_turn",
        "end_turn",
        ["Edit my code.py"],
        0,
    )
    assert (
        seen["buffer"] == "saved = 1\nunsaved = 3" and repo.read(file.name) == "saved = 1\r\nunsaved = 3\r\n"
    )
    kinds = {update["sessionUpdate"] for update in seen["updates"]}
    assert kinds >= {"available_commands_update", "plan", "tool_call", "agent_message_chunk", "usage_update"}
