import json

import pytest

from tests.support.model import call


@pytest.mark.parametrize(("fixed", "reason", "status"), [("ok", "complete", 0), ("bad", "check_failed", 1)])
def test_a_failed_check_goes_back_to_the_model_and_sets_the_exit_status(repo, model, fixed, reason, status):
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


def test_changes_that_a_stopped_turn_left_are_checked_by_the_next(repo, model):
    model.says(call("write_file", path="a.txt", content="x"))
    model.default = "Done."
    repo.mc("ask", "go", "--yes", "--max-steps", "1", status=1)
    assert "still fails" in repo.mc("ask", "--continue", "go on", "--check", "false", status=1).stderr
