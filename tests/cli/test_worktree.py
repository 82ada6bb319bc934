"""`--worktree` runs a task beside the checkout, with the checkout's settings and approvals."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from agent.permissions.allowlist import update_allowlist
from indexer.common.folders import origin_root
from tests.support.model import call

WRITE = call("write_file", path="new.py", content="x = 1\n")


@pytest.fixture
def committed(repo):
    repo.write("web/app.py", "def handle_refund(): ...\n")
    repo.commit()
    return repo


def folder_in(done):
    return Path(re.search(r"WORK=(.*)", done.stderr)[1])


def test_the_task_leaves_the_checkout_alone_and_the_printed_commands_merge_and_remove_it(committed, model):
    model.says(WRITE, "Done.")
    done = committed.mc("ask", "--yes", "--worktree", "fix/refund", "add a file")
    folder = folder_in(done)
    assert done.stdout == "Done.\n" and not committed.git("status", "--porcelain")
    committed.mc("clean", "--all")
    assert "+x = 1" in committed.mc("-C", str(folder), "diff", "--all").stdout
    commands = [line for line in done.stderr.splitlines() if line.startswith(("  WORK", "  git"))]
    script = "\n".join(commands).replace(" commit ", " commit -m work ")
    identity = "export GIT_{AUTHOR,COMMITTER}_{NAME=a,EMAIL=a@example.com}\n"
    subprocess.run(["bash", "-ec", identity + script], cwd=committed.root, check=True)
    assert committed.read("new.py") == "x = 1\n" and not folder.exists()
    assert "fix/refund" not in committed.git("branch")


def test_the_repositorys_settings_and_approvals_apply(committed, model):
    committed.mc("config", "--repo", "model", "for-this-repository", env={"MC_MODEL": ""})
    update_allowlist(committed.root, added=["touch"])
    model.says(call("execute_command", command="touch made"), "Done.")
    done = committed.mc("ask", "--worktree", "task", "go", env={"MC_MODEL": ""})
    assert (folder_in(done) / "made").exists() and model.requests[0]["model"] == "for-this-repository"


def test_the_same_name_continues_there_even_after_the_folder_was_deleted(committed, model):
    model.says(WRITE, "One.", call("read_file", path="new.py"), "Two.", "Three.")
    folder = folder_in(committed.mc("ask", "--yes", "--worktree", "task", "the first request"))
    committed.mc("ask", "--worktree", "task", "--continue", "go on")
    assert "the first request" in model.text() and "x = 1" in model.results()[-1]
    shutil.rmtree(folder)
    committed.mc("ask", "--worktree", "task", "again")
    assert (folder / "web/app.py").exists()


def test_a_root_below_the_top_of_the_repository_stays_the_root(committed, model):
    committed.mc("index", "web", "--no-wait")
    model.says(WRITE, "Done.")
    done = committed.mc("ask", "--yes", "--worktree", "task", "go", cwd="web")
    assert (folder_in(done) / "web/new.py").exists()


@pytest.mark.parametrize("name", ["", "../up", "two words", "--worktree=-b", "HEAD", "@{-1}"])
def test_a_name_that_no_branch_can_have_is_refused(committed, model, name):
    option = name if name.startswith("--") else f"--worktree={name}"
    assert "cannot name a git branch" in committed.mc("ask", option, "go", status=2).stderr


def test_the_branch_of_the_checkout_and_a_repository_with_no_commit_are_refused(repo, model):
    assert "Commit first" in repo.mc("ask", "--worktree", "task", "go", status=2).stderr
    repo.write("a.py", "x = 1\n")
    repo.commit()
    assert "another name" in repo.mc("ask", "--worktree", "main", "go", status=1).stderr


def test_a_worktree_that_mc_did_not_make_has_no_origin(committed, tmp_path):
    committed.git("worktree", "add", "-q", str(tmp_path / "other"))
    assert origin_root(tmp_path / "other") == tmp_path / "other"
