"""`--auto` as a whole: what still asks, the check, jobs, and where no sandbox starts."""

import json
import os
import shutil
import subprocess
import sys
import uuid

import psutil
import pytest

from agent.permissions.policy import Policy
from tests.support.agent import User
from tests.support.model import call
from tests.support.repo import MC, Repo, wait_until
from tests.support.secrets import PASSWORD
from tests.support.terminal import finish, plain, spawn

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it is about bubblewrap")


def arguments_of_execute_command(request):
    tools = {tool["function"]["name"]: tool["function"] for tool in request["tools"]}
    return tools["execute_command"]["parameters"]["properties"]


def test_leaving_the_sandbox_asks_every_time(needs_sandbox, start_agent):
    user = User(always="repository")
    auto = start_agent(policy=Policy(user, allow_risky=True, allowed_commands=["pwd"]), auto=True)
    for _ in range(2):
        auto.run("pwd", unsandboxed=True)
    assert [(proposal.sandbox, proposal.grants) for proposal in user.asked] == [("outside", ())] * 2


def test_high_risk_commands_and_notes_for_every_repository_ask(repo, auto, user):
    repo.write("build/a", "")
    outside = repo.write("../kept/a", "")
    auto.run("rm -r build ../kept")
    auto.use("remember", note="here")
    auto.use("remember", note="everywhere", scope="user")
    assert user.subjects == ["rm -r build ../kept", "everywhere"]
    assert outside.exists() and not (repo.root / "build").exists()


def test_a_turn_with_a_check_runs_with_no_terminal_and_can_be_undone(repo, model, needs_sandbox):
    model.says(
        call("write_file", path="a.py", content="x = 1\n"),
        call("execute_command", command="cp a.py b.py"),
        call("execute_command", command="touch ../out", unsandboxed=True),
        "Done.",
    )
    repo.mc("ask", "go", "--auto", "--check", "touch checked; touch ../out; true", status=1)
    assert "unsandboxed" in arguments_of_execute_command(model.requests[0])
    assert "Only the user can allow it outside" in model.results()[2]
    assert not (repo.root.parent / "out").exists()
    assert repo.json("undo")["removed"] == ["a.py", "b.py", "checked"]


def test_the_question_says_that_a_command_would_leave_the_sandbox(repo, model, needs_sandbox):
    model.says(call("execute_command", command="touch ../out", unsandboxed=True), "Done.")
    child = spawn(repo, "ask", "go", "--auto")
    child.expect("Run it")
    child.sendline("y")
    screen = plain(finish(child))
    assert "outside the sandbox" in screen and "always" not in screen
    assert (repo.root.parent / "out").exists()


def test_an_ordinary_failure_is_not_blamed_on_the_sandbox(auto):
    for command in ("cat nothing", "cat /nothing", "no-such-program", "echo Read-only file system", "exit 3"):
        assert "sandbox" not in auto.run(command).text, command
    assert "may have stopped" in auto.run("touch ../x 2>&1 | tail").text


def test_what_a_command_leaves_running_is_a_job(repo, auto, short_waits):
    assert "Job 1 is still running" in auto.run("(until [ -e go ]; do sleep 0.05; done; echo went) &").text
    repo.write("go", "")
    assert auto.use("manage_job", action="wait", job_id=1).text == "went\nExit code 0."


@on_linux
def test_kill_9_ends_all_in_the_sandbox_even_a_daemon(repo, model, needs_sandbox):
    mark = str(uuid.uuid4())
    model.says(
        call("execute_command", command=f"(setsid sh -c 'touch up; sleep 600; : {mark}' &); sleep 600")
    )
    mc = subprocess.Popen([*MC, "ask", "go", "--auto"], cwd=repo.root, stdin=subprocess.DEVNULL)

    def survivors():
        return [
            process for process in psutil.process_iter(["cmdline"]) if mark in str(process.info["cmdline"])
        ]

    wait_until((repo.root / "up").exists)
    assert survivors()
    mc.kill()
    mc.wait()
    wait_until(lambda: not survivors())


@on_linux
@pytest.mark.parametrize(
    ("bwrap", "why"),
    [
        (None, "`bwrap` was not found"),
        ("echo 'No permissions to create new namespace' >&2; exit 1", "No permissions"),
    ],
)
def test_with_no_sandbox_it_says_why_and_asks(repo, model, tmp_path, bwrap, why):
    programs = Repo(tmp_path / "bin")
    (programs.root / "git").symlink_to(shutil.which("git"))
    if bwrap:
        programs.write("bwrap", f"#!/bin/sh\n{bwrap}\n").chmod(0o755)
    repo.write("bin/bwrap", "#!/bin/sh\n").chmod(0o755)  # One in the root is never trusted.
    env = {"PATH": f"{repo.root}/bin{os.pathsep}{programs.root}"}
    model.says(call("execute_command", command="echo > b"), call("write_file", path="a", content=""), "No.")
    notice = json.loads(repo.mc("ask", "go", "--auto", "--json", env=env, status=1).stdout.splitlines()[0])
    assert why in notice["message"] and "apt install bubblewrap" in notice["message"]
    assert "unsandboxed" not in arguments_of_execute_command(model.requests[0])
    assert [result.startswith("Error: Declined") for result in model.results()] == [True, True]
    checks = {check["name"]: check for check in repo.json("doctor", env=env, status=None)["checks"]}
    assert checks["sandbox"]["status"] == "note" and why in checks["sandbox"]["detail"]


@pytest.mark.parametrize("below", ["", "users/ada"])
def test_a_root_that_holds_the_home_folder_has_no_sandbox(repo, start_agent, monkeypatch, below):
    monkeypatch.setenv("HOME", str(repo.root / below))
    agent = start_agent(auto=True)
    assert "cannot be sandboxed" in agent.agent.session.warnings[0]
    assert "Declined" in agent.run("true").text


def test_doctor_describes_the_sandbox(repo, needs_sandbox):
    assert f"With --auto, commands write only in {repo.root}" in repo.mc("doctor").stdout
    wrong = repo.mc("doctor", env={"MC_SANDBOX_READ": "shared"}, status=1)
    assert "takes paths that start with" in wrong.stdout


def test_auto_and_yes_exclude_each_other(repo):
    assert "either --auto" in repo.mc("ask", "go", "--auto", "--yes", status=2).stderr


def test_a_check_names_the_secrets_that_it_ran_without(repo, model, needs_sandbox):
    model.says(call("write_file", path="a.py", content=""), "Done.")
    repo.write("check.sh", '[ -z "$API_TOKEN" ]\n')
    result = repo.mc("ask", "go", "--auto", "--check", "sh check.sh", env={"API_TOKEN": PASSWORD})
    assert "without API_TOKEN" in result.stderr and PASSWORD not in result.stderr


@pytest.mark.parametrize(
    ("output", "named"),
    [
        ("3 passed, 1 skipped", ["API_TOKEN"]),
        ("--- SKIP: TestLogin", ["API_TOKEN"]),
        ("KeyError: OPENAI_API_KEY", ["OPENAI_API_KEY"]),
        ("3 passed; 0 ignored; Skipped: 0", []),
    ],
)
def test_a_command_names_the_secrets_that_it_may_have_missed(repo, auto, monkeypatch, output, named):
    names = ["API_TOKEN", "OPENAI_API_KEY"]
    for name in names:
        monkeypatch.setenv(name, PASSWORD)
    repo.write("output", output)
    note = auto.run("cat output").text.removeprefix(output)
    assert [name for name in names if name in note] == named


def test_clean_removes_the_temporary_folder_of_a_killed_mc_and_no_other(repo, model, needs_sandbox, tmp_path):
    temporary = Repo(tmp_path / "temporary").root
    env = {"TMPDIR": str(temporary)}
    command = "mkdir -p $TMPDIR/a/b && chmod 0 $TMPDIR/a && touch up && sleep 600"
    model.says(call("execute_command", command=command))
    mc = subprocess.Popen(
        [*MC, "ask", "go", "--auto"], cwd=repo.root, env=os.environ | env, stdin=subprocess.DEVNULL
    )
    wait_until((repo.root / "up").exists)
    repo.mc("clean", env=env)
    was_kept = any(temporary.glob("mc-sandbox-*/t/a"))
    mc.kill()
    mc.wait()
    repo.mc("clean", env=env)
    assert was_kept and not any(temporary.glob("mc-sandbox-*"))
