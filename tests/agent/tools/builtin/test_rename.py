import json

import pytest

from agent.permissions.policy import Decision, Policy
from agent.workspace.textfile import TextFile
from tests.support.agent import User, answering
from tests.support.model import call
from tests.support.team import ScriptedTeam, delegate

FILES = {
    "bill.py": "from fees import late_fee\nprint('é😀', late_fee())\n",
    "fees.py": "def late_fee(): ...\n",
}
RENAME = {"name": "late_fee", "new_name": "penalty"}


@pytest.fixture(autouse=True)
def shop(repo):
    for path, text in FILES.items():
        repo.write(path, text)


def texts(repo):
    return {path: repo.read(path) for path in FILES}


def test_one_approval_renames_every_file_and_one_undo_restores_them(repo, model, start_agent):
    repo.write("mail.html", "<p>{{ late_fee() }}</p>\n")
    user = User()
    model.says(call("rename_symbol", **RENAME), "Done.")
    start_agent(policy=Policy(user)).ask("go")
    (proposal,) = user.asked
    assert {change.path: change.after for change in proposal.changes} == texts(repo)
    assert texts(repo) == {path: text.replace("late_fee", "penalty") for path, text in FILES.items()}
    assert model.results() == [
        "Renamed late_fee to penalty in 2 files:\nbill.py:1,2\nfees.py:1\n"
        "Not changed: 1 line with the old name. Edit those that mean it:\nmail.html:1: <p>{{ late_fee() }}</p>"
    ]
    repo.mc("undo")
    assert texts(repo) == FILES


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-8"])
def test_every_other_byte_is_kept(repo, agent, encoding):
    text = "from fees import late_fee; late_fee()\r\nprint('é😀', late_fee())\rlate_fee()\n"
    file = repo.write("bill.py", text.encode(encoding))
    assert not agent.use("rename_symbol", **RENAME).error
    assert file.read_bytes() == text.replace("late_fee", "penalty").encode(encoding)


def test_a_secret_before_the_name_is_kept_and_not_shown(repo, agent):
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    text = f"from fees import late_fee\nsend('{secret}', late_fee())\nsend('{secret}', 'late_fee')\n"
    repo.write("bill.py", text)
    result = agent.use("rename_symbol", **RENAME)
    assert repo.read("bill.py") == text.replace("late_fee", "penalty", 2)
    assert "bill.py:3" in result.text and secret not in result.text


def test_a_notebook_is_renamed_in_its_cells(repo, agent):
    cells = [("markdown", "Fees"), ("code", "from fees import late_fee"), ("code", "x = 1\nlate_fee()")]
    notebook = json.dumps({"cells": [{"cell_type": kind, "source": source} for kind, source in cells]})
    repo.write("a.ipynb", notebook)
    assert not agent.use("rename_symbol", **RENAME).error
    assert repo.read("a.ipynb") == notebook.replace("late_fee", "penalty")


def test_nothing_is_written_if_a_file_changes_during_approval(repo, start_agent):
    def save_and_approve(proposal):
        repo.write("fees.py", "def late_fee(): return 1\n")
        return Decision(approved=True)

    result = start_agent(policy=Policy(answering(save_and_approve))).use("rename_symbol", **RENAME)
    assert "fees.py changed during approval" in result.text
    assert repo.read("bill.py") == FILES["bill.py"]


def test_a_write_that_fails_restores_the_files_before_it(repo, agent, monkeypatch):
    save = TextFile.save

    def fill_the_disk(file, data):
        if file.path.name == "fees.py":
            raise OSError(28, "No space left on device")
        save(file, data)

    monkeypatch.setattr(TextFile, "save", fill_the_disk)
    assert agent.use("rename_symbol", **RENAME).error
    assert texts(repo) == FILES


def test_nothing_is_written_if_one_file_is_read_only(repo, agent):
    (repo.root / "fees.py").chmod(0o444)
    assert "fees.py is read-only" in agent.use("rename_symbol", **RENAME).text
    assert texts(repo) == FILES


def test_plan_mode_renames_nothing(repo, agent):
    agent.agent.session.modes.current = "plan"
    assert "Plan mode" in agent.use("rename_symbol", **RENAME).text
    assert texts(repo) == FILES


def test_a_subagent_renames_nothing_unless_it_owns_every_file(repo, model, agent):
    team = ScriptedTeam(
        model, lead=[delegate(billing=["bill.py"]), "Done."], billing=[call("rename_symbol", **RENAME), "No."]
    )
    agent.ask("go")
    assert "fees.py is outside your paths" in team.results("billing")[0]
    assert texts(repo) == FILES
