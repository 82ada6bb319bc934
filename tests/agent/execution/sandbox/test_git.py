"""A sandboxed command can read every kind of `.git`, and change none."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.agent import AgentDriver
from tests.support.repo import Repo, wait_until


@pytest.fixture
def history(repo):
    repo.write("web/a.py", "old\n")
    repo.write("b.py", "")
    repo.commit()
    return repo


def test_a_commit_is_stopped_and_asks_when_it_is_made_again(history, auto, user):
    history.write("web/a.py", "new\n")
    assert "+new" in auto.run("git status --short && git log --oneline && git diff").text
    assert ".git is read-only" in auto.run("git commit -am new").text
    for command in (
        "echo > .git/hooks/pre-commit",
        "git config core.pager x",
        "mv .git old",
        "ln .git/config c",
    ):
        assert auto.run(command).error, command
    assert user.asked == []
    assert not auto.run("git commit -am new", unsandboxed=True).error
    assert user.subjects == ["git commit -am new"] and history.git("status", "--short") == ""


@pytest.mark.parametrize(
    "how", ["worktree add -q", "clone -q --shared .", "clone -q --separate-git-dir ../store ."]
)
def test_git_works_where_the_history_is_outside_the_root(history, needs_sandbox, user_home, how):
    history.git(*how.split(), "../second")
    history.write(".env", "made-up-credential")
    second = Repo(history.root.parent / "second")
    second.write("web/a.py", "new\n")
    with closing(AgentDriver(second, auto=True)) as auto:
        assert "-old\n+new" in auto.run("git diff HEAD").text
        for command in ("git add -A", "echo > .git", "rm .git", "cat ../project/.env"):
            assert auto.run(command).error, command


def test_git_works_in_a_root_below_the_top_of_its_repository(history, needs_sandbox, user_home):
    history.write("web/a.py", "new\n")
    with closing(AgentDriver(Repo(history.root / "web"), auto=True)) as auto:
        assert auto.run("git status --short").text == " M a.py\nExit code 0."
        assert auto.run("echo > ../b.py").error


def test_a_repository_of_the_home_folder_is_not_shown(needs_sandbox, user_home):
    home = Repo(user_home)
    home.git("init", "-q")
    home.write(".netrc", "made-up-credential")
    home.commit()
    with closing(AgentDriver(Repo(user_home / "notes"), auto=True)) as auto:
        assert "made-up-credential" not in auto.run("cat ~/.netrc; git show HEAD:.netrc").text


def test_submodules_and_nested_repositories_are_protected(history, auto):
    history.git("clone", "-q", ".", "../library")
    history.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "a/b/library")
    history.write(".gitignore", "ignored/\n")
    for nested in ("a/b/nested", "ignored/nested"):
        history.git("init", "-q", nested)
    for file in ("a/b/library/.git", "a/b/nested/.git/config", "ignored/nested/.git/config"):
        assert auto.run(f"echo >> {file}").error, file
    assert "+new" in auto.run("cd a/b/library && echo new > b.py && git diff").text


@pytest.mark.parametrize(
    "command",
    [
        "git init -q a/b/c && touch a/b/c/.git/hooks/pre-commit",
        "git init -q a/b/c && git -C a/b/c config core.fsmonitor ./x",
        "mkdir -p a/b/c && git init -q --separate-git-dir store a/b/c",
    ],
)
def test_a_new_repository_that_could_run_code_is_quarantined(repo, auto, command):
    assert "was renamed" in auto.run(command).text
    assert "rename it back" in auto.of_type("notice")[0].message
    assert [path.name for path in (repo.root / "a/b/c").iterdir()] == [".git.sandboxed"]


@pytest.mark.parametrize("then", ["command", "stop", "exit"])
def test_a_repository_that_a_job_makes_between_calls_is_quarantined(repo, auto, monkeypatch, then):
    monkeypatch.setattr("agent.tools.builtin.shell._BACKGROUND_WAIT_SECONDS", 0)
    script = "until [ -e go ]; do sleep 0.02; done; git init -q a && touch a/.git/hooks/pre-commit made"
    auto.run(script, background=True)
    repo.write("go", "")
    wait_until((repo.root / "made").exists)
    if then == "command":
        assert "was renamed" in auto.run("true").text
    elif then == "stop":
        auto.use("manage_job", action="stop")
    else:
        asyncio.run(auto.agent.jobs.stop_all())
    assert [path.name for path in (repo.root / "a").iterdir()] == [".git.sandboxed"]


def test_a_plain_new_repository_stays_and_is_then_protected(folder, needs_sandbox, user_home):
    with closing(AgentDriver(folder, auto=True)) as auto:
        auto.run("true")
        assert list(folder.root.iterdir()) == []
        assert auto.run("git init -q -b main").text == "(no output)\nExit code 0."
        assert auto.run("touch .git/hooks/pre-commit").error


def test_the_users_own_repository_with_hooks_can_be_moved_or_made_outside(repo, auto):
    auto.run("git init -q a && touch a/.git/hooks/pre-commit", unsandboxed=True)
    assert not auto.run("mv a b").error
    assert (repo.root / "b/.git/hooks/pre-commit").exists()


def test_the_folder_that_git_dir_names_is_protected(history, start_auto, monkeypatch):
    history.git("clone", "-q", "--bare", ".", "store")
    monkeypatch.setenv("GIT_DIR", str(history.root / "store"))
    auto = start_auto()
    assert not auto.run("git log --oneline").error
    assert auto.run("touch store/hooks/pre-commit").error


@pytest.mark.parametrize(
    "arguments",
    [
        "worktree add -q .worktrees/fix",
        "-c protocol.file.allow=always submodule add -q ../library .worktrees/fix",
    ],
)
def test_what_the_user_adds_during_a_command_is_left_alone(history, auto, arguments):
    history.git("clone", "-q", ".", "../library")

    def work_in_another_terminal():
        wait_until((history.root / "started").exists)
        history.git(*arguments.split())
        history.write("finished", "")

    with ThreadPoolExecutor() as pool:
        user = pool.submit(work_in_another_terminal)
        result = auto.run("touch started; until [ -e finished ]; do sleep 0.02; done")
    user.result()
    assert "renamed" not in result.text and (history.root / ".worktrees/fix/.git").is_file()


def test_a_git_file_that_names_a_symlink_is_quarantined(history, auto):
    assert "was renamed" in auto.run("mkdir a && ln -s .git link && echo 'gitdir: ../link' > a/.git").text
